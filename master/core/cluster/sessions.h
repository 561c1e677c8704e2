/* The life of a peer's connection: when it expires, and what its end means for its agent or
 * framework. Every peer is opened and closed through this module. */
#pragma once

#include "master/core/base/state.h"

/* Fails if the identity has expired by the master's wall clock. */
int session_check_expiry(const struct master *master, const struct identity *identity,
                         struct error *err);

/* The connection is closed when the identity's certificate expires. */
struct peer *session_open(struct master *master, const struct identity *identity, void *connection,
                          bool over_http);
/* Gives the peer the identity of its renewed certificate. */
void session_renew(struct master *master, struct peer *peer, const struct identity *identity);

/* Call this when the connection has ended. */
void session_forget(struct master *master, struct peer *peer, bool deliberate);
/* Ends the connection, after sending `refusal` if that is not NULL. Accepts a NULL peer. */
void session_close(struct master *master, struct peer *peer, const Refusal *refusal);
/* Closes the connection as unauthenticated when timers next fire. `reason` must be a constant. */
void session_close_soon(struct master *master, struct peer *peer, const char *reason);
/* Sends an ERROR event, and ends the connection. */
void session_end_with_error(struct master *master, struct peer *peer, const char *message);

void sessions_destroy(struct master *master);
