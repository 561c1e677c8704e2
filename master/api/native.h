/* The native transport: finds out who a caller is, agrees on a version, and then passes frames
 * between the caller and the core. */
#pragma once

#include "master/api/server_state.h"

void native_serve(struct server *server, struct caller *connection);
void native_free_closed(struct server *server);
