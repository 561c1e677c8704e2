/* Keeps the join tokens, with which a host gets its first certificate. Of a token's secret only the
 * digest is kept. */
#pragma once

#include "master/core/credentials/internal.h"

/* Returns the token's record, or NULL unless that host may join. */
const TokenRow *token_check(const struct master *master, const Join *join, struct error *err);
/* Returns the time to give an agent's revocation, so that it bars every token made so far. */
int64_t tokens_time_to_bar_all(const struct master *master);
/* Records `ca` as the issuer of the tokens that were stored without one. */
void tokens_note_issuer(struct master *master, const char *ca);

/* Erases the tokens that expired long ago. */
void tokens_sweep(struct master *master);
void tokens_destroy(struct master *master);
