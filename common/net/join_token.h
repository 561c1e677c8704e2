/* A join token: "mezzo1.", the SHA-256 of the cluster's CA certificate, ".", and a secret.
 * The first half lets a new agent recognise the master; the second lets the master admit it. */
#pragma once

#include "common/net/certificate.h"

char *join_token_create(const X509 *ca); /* the caller frees it */
/* Checks the token's form, and copies the CA's digest to `pin`. */
int join_token_read_pin(const char *token, char pin[DIGEST_TEXT_SIZE], struct error *err);
