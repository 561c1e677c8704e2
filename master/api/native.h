/* The native transport. It authenticates a connection's peer, agrees on a protocol version, and
 * then passes frames between the connection and the core. */
#pragma once

#include "master/api/server_state.h"

void native_serve(struct server *server, struct connection *connection);
/* Returns the stream of a peer's connection, which must be of this transport, as an agent's is. */
struct stream *native_stream(void *connection);
/* Frees the sessions that have ended. It must not be called from within the core. */
void native_free_closed(struct server *server);
