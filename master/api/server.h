/* Drives the master's core from the event loop, and joins the parts of master/api to it.
 *
 * The listener passes each connection to server_on_arrival, which picks its transport (see
 * transport.h). Transports feed the core as input arrives, and ask for a settle. The server settles
 * once for all the inputs of a turn, and again at the deadline that master_settle returns: the core
 * fires its timers, makes offers and ends its batch of writes, and the transports do the work that
 * they have queued. The store reports each commit through server_on_committed, upon which the core
 * sends the frames that waited for it. A tick each second gives the core the daemon's health. */
#pragma once

#include "master/api/server_state.h"

struct election_status;

/* Leaves `master` unset, because creating the core needs the port. Borrows `limits`. */
void server_init(struct server *server, struct event_base *base,
                 const struct server_options *options, const struct listener_limits *limits);
/* Starts the tick and the first settle. Call it once `master` is set. */
void server_start(struct server *server, struct flag_values flags);
/* Call it after the listener is destroyed. */
void server_free(struct server *server);

/* Ends the core's lease and every connection to it, so that the core can be destroyed. */
void server_drop_core(struct server *server, struct listener *listener, const char *why);
/* Records who leads. If that has changed, connections that wait for a leader go on, and tunnels to
 * an earlier leader are closed. */
void server_set_leadership(struct server *server, const struct election_status *leadership);
/* Closes the connections of principals that have left --credentials, and of their tasks. */
void server_review_principals(const struct server *server);

/* These are callbacks for the listener and the store. Their context is the server. */
void server_on_arrival(void *context, struct connection *connection);
void server_on_committed(void *context, uint64_t batch);
void server_on_store_error(void *context, const char *error);
