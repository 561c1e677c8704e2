/* Gets a connected socket to a destination: looks its name up, and tries each address in turn. */
#pragma once

#include "common/client/destination.h"
#include "common/net/loop.h"

enum { DIAL_TIMEOUT_MS = 10 * SECOND_MS };

struct connector;

/* The handler takes over `fd`, which is -1 if there is `trouble`. It must not destroy the
 * connector.
 */
typedef void connector_fn(void *context, int fd, const char *trouble);

/* Borrows `destination`, and reads it again at each attempt. */
struct connector *connector_create(struct event_base *base, const struct destination *destination,
                                   connector_fn *on_done, void *context);
void connector_destroy(struct connector *connector); /* accepts NULL */
/* One attempt at a time. The handler may be called before this returns. */
void connector_start(struct connector *connector);
