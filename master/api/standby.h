/* What a master that does not lead tells its callers. */
#pragma once

#include "master/api/server.h"
#include "master/failover/election.h"

/* Part of a caller that is kept waiting for a leader, for a few seconds. That tells it of the next
 * one at once, and spares a standby the handshakes of a whole cluster that is trying again. */
struct waiter {
    void (*on_news)(struct waiter *waiter, bool is_last); /* it no longer waits */
    struct event *timer;
    struct link link;
};

void standby_set_leadership(struct server *server, const struct leadership *news);
void standby_free(struct server *server);

/* Whether a leader other than that one, which may be NULL, is to be expected and not yet known. */
bool standby_is_worth_a_wait(const struct server *server, const char *unreachable_leader);
/* The time counts from the first call. */
void standby_wait(struct server *server, struct waiter *waiter);
void standby_end_wait(struct waiter *waiter); /* harmless if it does not wait */

Refusal *standby_refusal(const struct server *server, struct arena *arena);
bool standby_diverts(struct http_request *request);
