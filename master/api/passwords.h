/* The principals and secrets of --credentials. */
#pragma once

#include "common/wire/identity.h"

struct passwords;

/* Blocks on the disk and on user look-ups. The file is Mesos's JSON, whose entries may also have a
 * `user`; or lines of "principal secret [user]". */
struct passwords *passwords_load(const char *path, struct error *err);
void passwords_destroy(struct passwords *passwords); /* accepts NULL */

enum password_verdict { PASSWORD_RIGHT, PASSWORD_WRONG, PASSWORD_OF_SYSTEM_ACCOUNT };

enum password_verdict passwords_check(const struct passwords *passwords, const char *principal,
                                      const char *secret, struct identity *identity);
/* Of the principal's secret, as digest_bytes gives it; NULL if there is no such principal. */
const char *passwords_digest(const struct passwords *passwords, const char *principal);
enum password_verdict passwords_check_digest(const struct passwords *passwords,
                                             const char *principal,
                                             const char digest[DIGEST_TEXT_SIZE],
                                             struct identity *identity);
