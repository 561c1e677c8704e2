/* Serves a standby's Unix socket. Each connection's bytes, frames or HTTP, pass unchanged to the
 * leader, through a tunnel whose client certificate the standby issues on the spot for the local
 * user. */
#pragma once

#include "master/api/server_state.h"

void standby_proxy_serve(struct server *server, struct connection *connection);
/* Closes the tunnels to a master that is known to lead no longer. */
void standby_proxy_drop_stale(struct server *server);
/* Call it after the listener and the look-up thread are destroyed. */
void standby_proxy_free(struct server *server);
