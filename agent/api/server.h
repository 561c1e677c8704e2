/* The agent's HTTP server and its routes. callers.h says who may call them. */
#pragma once

#include "agent/api/context.h"

/* Copies `settings`. */
struct api_server *api_server_create(struct event_base *base,
                                     const struct api_server_settings *settings);
/* Destroy the listener first. Accepts NULL. */
void api_server_destroy(struct api_server *server);
/* Copies what the master says of the ways in, and forgets which passwords it has found right. */
void api_server_set_access(struct api_server *server, const Access *access);
/* Takes over a connection that the listener has accepted. */
void api_server_serve(struct api_server *server, struct connection *connection);
