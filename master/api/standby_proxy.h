/* A standby's Unix socket. Each caller's bytes, frames or HTTP, pass unchanged to the leader, over
 * a connection whose certificate the standby makes on the spot for the local user. */
#pragma once

#include "master/api/server_state.h"

void standby_proxy_serve(struct server *server, struct caller *connection);
void standby_proxy_drop_stale(struct server *server); /* ends what leads to an earlier one */
void standby_proxy_free(struct server *server);       /* after the gate and the look-ups */
