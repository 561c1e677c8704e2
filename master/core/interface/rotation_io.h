/* What the core needs of its driver in order to rotate the CA. Keys stay with the driver. */
#pragma once

#include "common/model/identity.h"
#include "common/model/journal.h"

/* The CAs that this master accepts, each named by the digest of its public key. */
struct ca_names {
    char current[DIGEST_TEXT_SIZE];
    char next[DIGEST_TEXT_SIZE]; /* empty unless a rotation has made one */
    bool next_signs;
};

struct rotation_io {
    void *context;
    const struct ca_names *cas; /* always up to date */
    /* Makes the next CA, unless there is one. Returns RotationRow's `old_run_key`, or NULL. */
    const char *(*prepare)(void *context, struct arena *arena, struct error *err);
    /* Returns why the other masters are not ready for a step, or NULL. */
    const char *(*obstacle)(void *context, bool needs_next_ca, struct arena *arena);
    /* Applies a step of the rotation, which has been committed. */
    void (*follow)(void *context, const RotationRow *rotation);
    void (*describe_cas)(void *context, Access *access, struct arena *arena);
    /* Gives what the authority's run_secret gave before `rotations`, which are oldest first. */
    void (*earlier_run_secret)(void *context, RotationRow *const *rotations, size_t count,
                               const char *subject, char secret[DIGEST_TEXT_SIZE]);
};
