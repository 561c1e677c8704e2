/* The two ways in that rest on neither a certificate nor the owner of a socket: a password, and a
 * network that --plain_http_from lists. Masters and agents apply the same rules to them. */
#pragma once

#include "common/http/server.h"
#include "common/net/cidr.h"

/* The texts are in the request's arena. */
struct http_password {
    const char *principal;
    const char *secret;
};

/* Reads Basic authentication. Returns false if the request has none. */
bool ways_in_read_password(struct http_request *request, struct http_password *password);
/* Fails if a password from this client has crossed an unlisted network in clear text. */
int ways_in_check_secrecy(const struct http_client *client, const struct cidr_list *listed,
                          struct error *err);
/* Makes the caller anonymous, and returns true, if its network is listed. */
bool ways_in_admit_listed(struct http_request *request, const struct cidr_list *listed);
/* Refuses with 401, and asks for a password. */
void ways_in_challenge(struct http_request *request, const char *realm, const char *why);
