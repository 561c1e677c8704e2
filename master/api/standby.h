/* What a master that does not lead tells its callers. */
#pragma once

#include "master/api/server.h"
#include "master/failover/election.h"

/* Part of a caller that is kept waiting for a leader, for a few seconds. That tells it of the next
 * one at once, and spares a standby the handshakes of a whole cluster that is trying again. */
struct leader_waiter {
    void (*on_change)(struct leader_waiter *waiter, bool timed_out); /* it no longer waits */
    struct event *timer;
    struct link link;
};

void standby_set_leadership(struct server *server, const struct leadership *leadership);
void standby_free(struct server *server);

/* Whether a leader other than that one, which may be NULL, is to be expected and not yet known. */
bool standby_expects_leader(const struct server *server, const char *unreachable_leader);
/* The time counts from the first call. */
void standby_wait(struct server *server, struct leader_waiter *waiter);
void standby_end_wait(struct leader_waiter *waiter); /* harmless if it does not wait */

Refusal *standby_refusal(const struct server *server, struct arena *arena);
bool standby_redirects(struct http_request *request);
