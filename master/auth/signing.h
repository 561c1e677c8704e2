/* What a master does with its keyring: TLS, certificates, join tokens and derived keys. None of it
 * touches the disk. */
#pragma once

#include "master/auth/keyring.h"
#include "master/auth/shared_keys.h"
#include "master/core/master.h"

/* Returns the CA that signs new certificates, which late in a rotation is the next one. */
const struct credential *signing_ca(const struct keyring *keyring);
SSL_CTX *signing_tls_context(const struct keyring *keyring, struct error *err);
struct shared_keys signing_shared_keys(const struct keyring *keyring);
/* Borrows `keyring`, whose content may be replaced later. */
struct authority signing_authority(struct keyring *keyring);

/* Encrypts the current CA's key for runs, so that only the next CA's can decrypt it. */
void signing_wrap_run_key(const struct keyring *keyring, char wrapped[DIGEST_TEXT_SIZE]);
/* Implements `earlier_run_secret` of `struct rotation_io`. `count` must not be 0. */
void signing_earlier_run_secret(const struct keyring *keyring, RotationRow *const *rotations,
                                size_t count, const char *subject, char secret[DIGEST_TEXT_SIZE]);
