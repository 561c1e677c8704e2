/* What a master does with its keyring. None of it touches the disk. */
#pragma once

#include "master/auth/keyring.h"
#include "master/core/master.h"
#include "master/failover/shared_keys.h"

const struct credential *signing_ca(const struct keyring *keyring);
SSL_CTX *keyring_tls_context(const struct keyring *keyring, struct error *err);
struct shared_keys keyring_shared_keys(const struct keyring *keyring);
/* Borrows `keyring`, whose content may be replaced later. */
struct authority keyring_authority(struct keyring *keyring);

/* The current CA's key for runs, which only the next CA's can decrypt. */
void keyring_wrap_run_key(const struct keyring *keyring, char wrapped[DIGEST_TEXT_SIZE]);
/* As in `struct rotation_io`. */
void keyring_earlier_run_secret(const struct keyring *keyring, RotationRow *const *rotations,
                                size_t count, const char *subject, char secret[DIGEST_TEXT_SIZE]);
