/* Proves knowledge of a secret to a peer who knows it too. A proof is tied to one TLS connection,
 * so nobody in between can pass it on, and neither side needs a certificate. */
#pragma once

#include <openssl/types.h>

#include "common/model/identity.h"

enum prover { PROOF_OF_CALLER, PROOF_OF_MASTER };

/* `secret_digest` is from digest_bytes. */
void secret_proof_make(SSL *tls, const char *secret_digest, enum prover prover,
                       char proof[DIGEST_TEXT_SIZE]);
bool secret_proof_is_right(SSL *tls, const char *secret_digest, enum prover prover,
                           const char *proof); /* accepts a NULL proof */
/* Writes an HMAC-SHA-256, in hexadecimal. */
void keyed_digest(const char *key, const void *data, size_t length, char digest[DIGEST_TEXT_SIZE]);
