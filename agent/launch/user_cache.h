/* Users' accounts, remembered for a moment, so that a burst of tasks does not ask the directory
 * service once for each. Nothing waits for this: a shim that is told nothing asks for itself. */
#pragma once

#include "common/base/buf.h"

struct accounts;
struct event_base;

struct accounts *accounts_create(struct event_base *base);
void accounts_destroy(struct accounts *accounts);
/* Adds uid, gid, home and each group to a packet, if they are known and fresh. */
void accounts_describe(struct accounts *accounts, const char *user, struct buf *packet);
