/* Remembers users' accounts for a moment, so that a burst of tasks does not ask the directory
 * service once for each. Nothing waits for this: a shim that is told nothing asks for itself. */
#pragma once

#include "common/base/buf.h"

struct user_cache;
struct event_base;

struct user_cache *user_cache_create(struct event_base *base);
void user_cache_destroy(struct user_cache *cache);
/* Adds uid, gid, home and each group to a packet, if they are known and fresh. */
void user_cache_describe(struct user_cache *cache, const char *user, struct buf *packet);
