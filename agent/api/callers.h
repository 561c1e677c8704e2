/* Decides who has sent an HTTP request to the agent. It takes the ways in that the master takes, in
 * the same order. These are two hooks of the agent's `struct http_service`. */
#pragma once

#include "common/http/server.h"

int callers_look_up_local(void *context, const struct http_client *client,
                          struct identity *identity, struct error *err);
/* Uses the first of these that applies: a certificate, a principal and secret, the owner of a
 * socket on this host, and the master's --plain_http_from. An executor is known only by its socket.
 */
bool callers_authenticate(struct http_request *request);
