/* Decides who has sent an HTTP request to the master. These are two hooks of its `struct
 * http_service`. */
#pragma once

#include "common/http/server.h"

int http_identity_look_up_local(void *context, const struct http_client *client,
                                struct identity *identity, struct error *err);
/* Uses the first of these that applies: a certificate, the Unix socket, a principal and secret, the
 * owner of a socket on this host, and --plain_http_from. Returns false if it has refused the
 * request. */
bool http_identity_authenticate(struct http_request *request);
