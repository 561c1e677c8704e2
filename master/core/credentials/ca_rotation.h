/* Replaces the cluster's CA, in three steps that are each stored before they take effect.
 *
 * After BEGIN there is a new CA, which every master must be given. After SWITCH it signs, both are
 * accepted, and agents move to it. After FINISH the old one is refused. */
#pragma once

#include "master/core/credentials/internal.h"
#include "master/core/interface/rotation_io.h"

/* Each CA is named as in `struct ca_names`. Both are empty in a core that has no rotation_io. */
const struct ca_names *rotation_cas(const struct master *master);
const char *rotation_signer(const struct master *master);
/* Returns false for NULL and an empty name, which stand for a CA that is not known. */
bool rotation_is_retired(const struct master *master, const char *ca);
void rotation_describe_cas(const struct master *master, Access *access, struct arena *arena);
/* Derives a run's secret, which stays the same for as long as the run lasts, however often the CA
 * changes. */
void rotation_run_secret(const struct master *master, int64_t launched_ms, const char *subject,
                         char secret[DIGEST_TEXT_SIZE]);

void rotation_destroy(struct master *master);
