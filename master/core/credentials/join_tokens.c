#include "master/core/credentials/join_tokens.h"

#include <strings.h>

#include "master/core/base/peers.h"
#include "master/core/credentials/ca_rotation.h"
#include "master/core/credentials/credentials.h"
#include "master/core/credentials/expiry.h"

struct token {
    TokenRow *row;
    /* These two are on the timers' clock: see expiry.h. */
    int64_t good_until_ms;
    int64_t kept_until_ms;
};

static void write_token(struct master *master, const TokenRow *row, bool erase)
{
    JOURNAL_ROW(master, TOKENS, erase, .tokens = BORROW(row));
}

static void add_token(struct master *master, const TokenRow *row, int64_t lifetime_ms)
{
    struct token *token = NEW(struct token, .row = pb_clone(row, NULL),
                              .good_until_ms = master->timers.now_ms + lifetime_ms,
                              .kept_until_ms = expiry_kept_until(master, row->expires_ms));
    map_put(&master->credentials->tokens_by_digest, token->row->digest, token);
    ordered_set_add(&master->credentials->tokens, token);
}

static void free_token(struct token *token)
{
    pb_free(token->row);
    free(token);
}

int credentials_restore_token(struct master *master, const MasterRecord *record,
                              struct error *err UNUSED)
{
    const TokenRow *row = record->tokens;
    /* `created_ms` may have been moved past the expiry, to follow a revocation. */
    int64_t lifetime_ms = row->expires_ms - row->created_ms;
    add_token(master, row, lifetime_ms > 0 ? lifetime_ms : MAX_LIFETIME_MS);
    return 0;
}

static void erase_token(struct master *master, struct token *token, uint64_t serial)
{
    write_token(master, token->row, true);
    map_remove(&master->credentials->tokens_by_digest, token->row->digest);
    ordered_set_remove(&master->credentials->tokens, serial);
    free_token(token);
}

void tokens_sweep(struct master *master)
{
    ORDERED_SET_EACH (token, &master->credentials->tokens, struct token) {
        if (expiry_is_long_past(master, token->row->expires_ms, token->kept_until_ms))
            erase_token(master, token, token_cursor);
    }
}

void tokens_destroy(struct master *master)
{
    ORDERED_SET_EACH (token, &master->credentials->tokens, struct token)
        free_token(token);
    map_free(&master->credentials->tokens_by_digest);
    ordered_set_free(&master->credentials->tokens);
}

void tokens_note_issuer(struct master *master, const char *ca)
{
    ORDERED_SET_EACH (token, &master->credentials->tokens, struct token) {
        if (token->row->issuer)
            continue;
        TokenRow *before = token->row;
        TokenRow changed = *before;
        changed.issuer = ca;
        map_remove(&master->credentials->tokens_by_digest, before->digest);
        token->row = pb_clone(&changed, NULL);
        map_put(&master->credentials->tokens_by_digest, token->row->digest, token);
        pb_free(before);
        write_token(master, token->row, false);
    }
}

/* Whether a token or an agent's revocation came first is told by their times. So each gets a time
 * after all of the other kind, even if the clock has been set back since. */
static int64_t time_after_revocations(const struct master *master)
{
    int64_t time_ms = master->timers.wall_ms;
    ORDERED_SET_EACH (certificate, &master->credentials->certificates, const struct certificate)
        time_ms = MAX(time_ms, certificate->row.barred_ms + 1);
    return time_ms;
}

int64_t tokens_time_to_bar_all(const struct master *master)
{
    int64_t time_ms = master->timers.wall_ms;
    ORDERED_SET_EACH (token, &master->credentials->tokens, const struct token)
        time_ms = MAX(time_ms, token->row->created_ms);
    return time_ms;
}

void on_create_token(const struct request *request)
{
    struct master *master = request->master;
    const CreateToken *create = request->frame->create_token;
    struct error err;
    if (expiry_check_lifetime(create->lifetime_ms, &err) < 0 ||
        (create->hostname && check_hostname(create->hostname, &err) < 0)) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    const char *token = master->io.authority.create_token(master->io.authority.context, &arena);
    char digest[DIGEST_TEXT_SIZE];
    master->io.authority.digest_token(token, digest);
    int64_t created_ms = time_after_revocations(master);
    const TokenRow *row =
        MSG(TokenRow, .digest = digest, .hostname = create->hostname,
            .creator = request->peer->identity.name,
            .issuer = text_or(rotation_signer(master), NULL), SET(created_ms, created_ms),
            SET(expires_ms, master->timers.wall_ms + (int64_t)create->lifetime_ms));
    add_token(master, row, (int64_t)create->lifetime_ms);
    write_token(master, row, false);
    log_info("join token created by=%s for=%s expires=%s token=%.*s", row->creator,
             text_or(row->hostname, "any host"), format_time(row->expires_ms).text, TOKEN_ID_LENGTH,
             digest);
    request_confirm(request, FRAME(TOKEN, .token = MSG(Token, .token = token)));
}

static int check_use(const struct master *master, const struct token *known, const Join *join,
                     struct error *err)
{
    if (!known)
        return error_set(err, "the join token is not known to this master, or was revoked");
    const TokenRow *token = known->row;
    if (token->expires_ms <= master->timers.wall_ms)
        return error_set(err, "the join token expired at %s, and the master's clock reads %s",
                         format_time(token->expires_ms).text,
                         format_time(master->timers.wall_ms).text);
    if (known->good_until_ms <= master->timers.now_ms)
        return error_set(err, "the join token expired; it was made while the clock was ahead");
    if (rotation_is_retired(master, token->issuer))
        return error_set(err, "the join token names a CA that has been retired");
    AUTO_FREE char *name = text_lower(join->hostname);
    if (token->hostname && strcasecmp(token->hostname, join->hostname) != 0)
        return error_set(err, "the join token is for the host %s, not for %s", token->hostname,
                         join->hostname);
    LIST_EACH (certificate, multimap_get(&master->credentials->certificates_by_name, name),
               struct certificate, name_link) {
        if (certificate->row.barred_ms >= token->created_ms)
            return error_set(
                err,
                "the certificate of %s was revoked %s, which is after this join token was made",
                join->hostname, certificate->row.revoked);
    }
    return 0;
}

const TokenRow *token_check(const struct master *master, const Join *join, struct error *err)
{
    char digest[DIGEST_TEXT_SIZE];
    master->io.authority.digest_token(join->token, digest);
    const struct token *known = map_get(&master->credentials->tokens_by_digest, digest);
    return check_use(master, known, join, err) == 0 && known ? known->row : NULL;
}

TokenView *credentials_token_view(const struct master *master, const void *item,
                                  struct arena *arena)
{
    const struct token *token = item;
    const TokenRow *row = token->row;
    const char *state = "valid";
    if (row->expires_ms <= master->timers.wall_ms || token->good_until_ms <= master->timers.now_ms)
        state = "expired";
    else if (rotation_is_retired(master, row->issuer))
        state = "CA retired";
    return ARENA_MSG(arena, TokenView,
                     .id = arena_printf(arena, "%.*s", TOKEN_ID_LENGTH, row->digest),
                     .hostname = row->hostname, .creator = text_or(row->creator, ""),
                     .created_time = in_seconds(row->created_ms),
                     .expires_time = in_seconds(row->expires_ms), .state = state);
}

/* The row is erased rather than marked, so that a master of 0.1.0 that takes over agrees. The
 * refusal does not quote the id, which may be a token that was pasted in part. */
void on_revoke_token(const struct request *request)
{
    struct master *master = request->master;
    const char *id = request->frame->revoke_token->id;
    ORDERED_SET_EACH (token, &master->credentials->tokens, struct token) {
        if (strlen(id) != TOKEN_ID_LENGTH || !text_starts_with(token->row->digest, id))
            continue;
        erase_token(master, token, token_cursor);
        log_warn("join token revoked token=%s by=%s", id, request->peer->identity.name);
        request_done(request);
        return;
    }
    request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                   "there is no such join token; `masterctl token list` shows their ids");
}
