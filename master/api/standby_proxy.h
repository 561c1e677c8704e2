/* A standby's Unix socket. Each caller's bytes, frames or HTTP, pass unchanged to the leader, over
 * a connection whose certificate the standby makes on the spot for the local user. */
#pragma once

#include "master/api/server.h"

void vouching_serve(struct server *server, struct caller *caller);
void vouching_note_leader(struct server *server); /* ends what leads to an earlier one */
void vouching_free(struct server *server);        /* after the gate and the look-ups */
