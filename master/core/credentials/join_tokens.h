/* Join tokens. Of each only the digest is kept. */
#pragma once

#include "master/core/credentials/internal.h"

/* Whether that host may join. *ca is then the one that the token names, as in rotation.h. */
int token_check(const struct master *master, const Join *join, const char **ca, struct error *err);
/* The time to give an agent's revocation, so that it bars every token made so far. */
int64_t time_after_tokens(const struct master *master);
/* For those that were stored without their CA. */
void tokens_note_issuer(struct master *master, const char *ca);

void tokens_sweep(struct master *master);
void tokens_destroy(struct master *master);
