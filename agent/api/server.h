/* The agent's HTTP server: its routes, and who may call them. A local caller is known by the owner
 * of its socket, and any other by its certificate. */
#pragma once

#include "agent/api/context.h"

/* Copies `settings`. */
struct api_server *api_server_create(struct event_base *base,
                                     const struct api_server_settings *settings);
/* Destroy the listener first. Accepts NULL. */
void api_server_destroy(struct api_server *server);
/* Copies the master's list of revoked certificates and its rule on who is admitted. */
void api_server_set_access(struct api_server *server, const Access *access);
/* Takes over a connection that the listener has accepted. */
void api_server_serve(struct api_server *server, struct connection *connection);
