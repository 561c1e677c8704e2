/* The agent's HTTP server: its routes, and who may call them. A local caller is known by the owner
 * of its socket, and any other by its certificate. */
#pragma once

#include "agent/api/context.h"

/* Copies `settings`. */
struct web *web_create(struct event_base *base, const struct web_settings *settings);
/* Destroy the listener first. Accepts NULL. */
void web_destroy(struct web *server);
/* Copies the master's list of revoked certificates and its rule on who is admitted. */
void web_set_access(struct web *server, const Access *access);
/* Takes over a connection that the listener has accepted. */
void web_serve(struct web *server, struct caller *connection);
