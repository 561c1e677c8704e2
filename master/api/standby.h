/* What a master that does not lead tells its callers: who leads, or why nobody does. */
#pragma once

#include "master/api/server_state.h"
#include "master/failover/election.h"

/* A member of a session that waits a few seconds for a leader. Waiting tells the peer of the next
 * leader at once, and spares a standby the handshakes of a whole cluster that is trying again. */
struct leader_waiter {
    /* Is called when the leadership has changed or the time is up. The waiter has left the list,
     * and may call standby_wait again. */
    void (*on_change)(struct leader_waiter *waiter, bool timed_out);
    struct event *timer;
    struct link link;
};

/* Returns whether the leadership has changed in a way that waiters should hear of. */
bool standby_record_leadership(struct server *server, const struct election_status *leadership);
void standby_wake_waiters(struct server *server);
void standby_free(struct server *server);

/* Returns whether a leader that is not yet known is to be expected soon. `unreachable_leader` is
 * the id of one that the caller has failed to reach, or NULL. */
bool standby_expects_leader(const struct server *server, const char *unreachable_leader);
/* The timeout counts from the first call since standby_end_wait. */
void standby_wait(struct server *server, struct leader_waiter *waiter);
/* Does nothing if the waiter is not waiting. */
void standby_end_wait(struct leader_waiter *waiter);

Refusal *standby_refusal(const struct server *server, struct arena *arena);
/* Unless this master leads, redirects the request to the leader or refuses it, and returns true. */
bool standby_redirects(struct http_request *request);
