/* Who an HTTP caller is to the master. These are the two hooks of its `struct http_service`. */
#pragma once

#include "common/http/server.h"

int http_identity_look_up_local(void *context, const struct http_client *client,
                                struct identity *identity, struct error *err);
/* The first that applies: a certificate, the Unix socket, a principal and secret, the owner of a
 * socket on this host, and --plain_http_from. */
bool http_identity_authenticate(struct http_request *request);
