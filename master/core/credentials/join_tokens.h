/* Join tokens. Of each only the digest is kept. */
#pragma once

#include "master/core/base/state.h"

struct token;

void on_create_token(const struct request *request);
void on_revoke_token(const struct request *request);

/* Whether that host may join. *ca is then the one that the token names, as in rotation.h. */
int token_check(const struct master *master, const Join *join, const char **ca, struct error *err);
TokenView *token_view(const struct master *master, const struct token *token, struct arena *arena);
/* The time to give an agent's revocation, so that it bars every token made so far. */
int64_t time_after_tokens(const struct master *master);
/* For those that were stored without their CA. */
void tokens_note_issuer(struct master *master, const char *ca);

int token_restore(struct master *master, const TokenRow *row, struct error *err);
void tokens_sweep(struct master *master);
void tokens_destroy(struct master *master);
