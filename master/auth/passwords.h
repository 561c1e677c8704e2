/* The principals and secrets of --credentials. The table owns its entries and never changes once it
 * is loaded. It keeps only a digest of each secret, and no error quotes one. */
#pragma once

#include "common/model/identity.h"

struct passwords;

/* Blocks on the disk and on user look-ups. The file is Mesos's JSON, whose entries may also have a
 * `user` and `agents_only`; or lines of "principal secret [user]". */
struct passwords *passwords_load(const char *path, struct error *err);
void passwords_destroy(struct passwords *passwords); /* accepts NULL */

/* Returns the digest of the principal's secret, as digest_bytes gives it; or NULL if there is no
 * such principal. */
const char *passwords_digest(const struct passwords *passwords, const char *principal);

enum password_place { PASSWORD_AT_MASTER, PASSWORD_AT_AGENT };

/* Returns 0 and fills in `identity`, or says why the peer is refused. */
RefusalCode passwords_check(const struct passwords *passwords, const char *principal,
                            const char *secret, enum password_place place,
                            struct identity *identity, struct error *err);
/* Works as passwords_check, for a peer that has proved in another way that it knows the secret, or
 * has failed to. */
RefusalCode passwords_admit(const struct passwords *passwords, const char *principal,
                            bool knows_secret, enum password_place place, struct identity *identity,
                            struct error *err);
