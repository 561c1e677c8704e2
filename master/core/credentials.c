#include "master/core/credentials.h"

#include <strings.h>

#include "master/core/agents.h"
#include "master/core/expiry.h"
#include "master/core/peers.h"
#include "master/core/run_logins.h"

#define MAX_LIFETIME_MS (3650LL * DAY_MS)

/* An expired token is kept for a while, to be able to say that it has expired. */
enum { SWEEP_MS = HOUR_MS, KEEP_EXPIRED_MS = 7 * DAY_MS };

static const char AGENT_KIND[] = "agent";

struct token {
    TokenRow *row;
    /* Both on the timers' clock: see expiry.h. */
    int64_t good_until_ms;
    int64_t kept_until_ms;
};

static int64_t kept_until(const struct master *master, int64_t expires_ms)
{
    int64_t if_doubtful_ms = KEEP_EXPIRED_MS + master->config.agent_certificate_lifetime_ms;
    return master->timers.now_ms +
           expiry_wait_ms(master, expires_ms + KEEP_EXPIRED_MS, if_doubtful_ms);
}

static void write_token(struct master *master, const TokenRow *row, bool erase)
{
    JOURNAL_ROW(master, TOKENS, erase, .tokens = BORROW(row));
}

static void write_certificate(struct master *master, const CertificateRow *row, bool erase)
{
    JOURNAL_ROW(master, CERTIFICATES, erase, .certificates = BORROW(row));
}

static void add_token(struct master *master, const TokenRow *row, int64_t lifetime_ms)
{
    struct token *token = NEW(struct token, .row = pb_clone(row, NULL),
                              .good_until_ms = master->timers.now_ms + lifetime_ms,
                              .kept_until_ms = kept_until(master, row->expires_ms));
    map_put(&master->tokens, token->row->digest, token);
    roster_add(&master->token_roster, token);
}

static void free_token(struct token *token)
{
    pb_free(token->row);
    free(token);
}

int token_restore(struct master *master, const TokenRow *row, struct error *err UNUSED)
{
    /* `created_ms` may have been moved past the expiry, to follow a revocation. */
    int64_t lifetime_ms = row->expires_ms - row->created_ms;
    add_token(master, row, lifetime_ms > 0 ? lifetime_ms : MAX_LIFETIME_MS);
    return 0;
}

static void note_if_revoked(struct master *master, struct certificate *certificate)
{
    if (certificate->row.revoked && !text_equal(certificate->row.kind, AGENT_KIND))
        list_append(&master->revoked_certificates, &certificate->revoked_link);
}

void credentials_brief_agent(struct master *master, const struct agent *agent)
{
    AUTO_ARENA struct arena arena = { 0 };
    Access *access = MSG(Access, SET(is_private, master->config.is_private));
    LIST_EACH (certificate, &master->revoked_certificates, struct certificate, revoked_link)
        PB_APPEND(&arena, access, revoked_serials, certificate->row.serial);
    peer_send(master, agent->peer, FRAME(ACCESS, .access = access));
}

int certificate_restore(struct master *master, const CertificateRow *row, struct error *err)
{
    if (!row->kind || !row->name || !row->key_digest)
        return error_set(err, "its kind, name or key is missing");
    struct certificate *certificate = NEW(struct certificate, .row = *row);
    /* An agent renews at half the lifetime, by its own clock. */
    certificate->good_until_ms =
        master->timers.now_ms + MAX(row->expires_ms - master->timers.wall_ms,
                                    master->config.agent_certificate_lifetime_ms / 2);
    certificate->kept_until_ms = kept_until(master, row->expires_ms);
    pb_own_strings(&certificate->row);
    certificate->serial = roster_add(&master->certificate_roster, certificate);
    map_put(&master->certificates, certificate->row.serial, certificate);
    groups_add(&master->certificates_by_name, row->name, &certificate->name_link);
    note_if_revoked(master, certificate);
    return 0;
}

static void destroy_certificate(struct master *master, struct certificate *certificate)
{
    map_remove(&master->certificates, certificate->row.serial);
    roster_remove(&master->certificate_roster, certificate->serial);
    groups_remove(&master->certificates_by_name, &certificate->name_link);
    list_remove(&certificate->revoked_link);
    pb_free_strings(&certificate->row);
    free(certificate);
}

static bool is_long_expired(const struct master *master, int64_t expires_ms, int64_t kept_until_ms)
{
    return expires_ms < master->timers.wall_ms - KEEP_EXPIRED_MS &&
           kept_until_ms < master->timers.now_ms;
}

/* A revocation is kept for good, since no clock is certain enough to let its holder back in. */
static void sweep(void *core, struct timer *timer)
{
    struct master *master = core;
    ROSTER_EACH (token, &master->token_roster, struct token) {
        if (!is_long_expired(master, token->row->expires_ms, token->kept_until_ms))
            continue;
        write_token(master, token->row, true);
        map_remove(&master->tokens, token->row->digest);
        roster_remove(&master->token_roster, token_cursor);
        free_token(token);
    }
    ROSTER_EACH (certificate, &master->certificate_roster, struct certificate) {
        if (!certificate->row.revoked &&
            is_long_expired(master, certificate->row.expires_ms, certificate->kept_until_ms)) {
            write_certificate(master, &certificate->row, true);
            destroy_certificate(master, certificate);
        }
    }
    timer_start(&master->timers, timer, SWEEP_MS, sweep);
}

void credentials_start(struct master *master)
{
    timer_start(&master->timers, &master->credential_sweep, SWEEP_MS, sweep);
}

void credentials_destroy(struct master *master)
{
    ROSTER_EACH (token, &master->token_roster, struct token)
        free_token(token);
    ROSTER_EACH (certificate, &master->certificate_roster, struct certificate)
        destroy_certificate(master, certificate);
    map_free(&master->tokens);
    map_free(&master->certificates);
    roster_free(&master->token_roster);
    roster_free(&master->certificate_roster);
    groups_free(&master->certificates_by_name);
}

static void record_certificate(struct master *master, const struct identity *subject, uint32_t port)
{
    const CertificateRow *row =
        MSG(CertificateRow, .serial = subject->serial, .kind = identity_kind_name(subject->kind),
            .name = subject->name, MAYBE(port, port != 0, port), .key_digest = subject->key_digest,
            SET(expires_ms, subject->expires_ms));
    struct error impossible;
    certificate_restore(master, row, &impossible);
    write_certificate(master, row, false);
}

int credentials_check(struct master *master, const struct identity *identity, struct error *err)
{
    const struct certificate *known = map_get(&master->certificates, identity->serial);
    if (known && known->row.revoked)
        return error_set(err, "the certificate %s of %s was revoked %s", identity->serial,
                         identity->name, known->row.revoked);
    if (!known && *identity->serial)
        record_certificate(master, identity, 0);
    return 0;
}

static uint32_t port_of(const struct master *master, const struct identity *agent)
{
    const struct certificate *known = map_get(&master->certificates, agent->serial);
    return known ? known->row.port : 0;
}

bool credentials_issued_for_port(const struct master *master, const struct identity *agent,
                                 int64_t port)
{
    return port_of(master, agent) == port;
}

static void revoke(struct master *master, struct certificate *certificate, const char *how)
{
    if (!certificate->row.revoked)
        certificate->row.revoked =
            xasprintf("%s at %s", how, format_time(master->timers.wall_ms).text);
    certificate->row.has_revoked_ms = true;
    certificate->row.revoked_ms = master->timers.wall_ms;
    note_if_revoked(master, certificate);
    write_certificate(master, &certificate->row, false);
}

void credentials_retire_key(struct master *master, const char *hostname, const char *key_digest)
{
    LIST_EACH (certificate, groups_get(&master->certificates_by_name, hostname), struct certificate,
               name_link) {
        if (text_equal(certificate->row.key_digest, key_digest))
            revoke(master, certificate, "when an agent with a new key took its place");
    }
}

CertificateView *certificate_view(const struct certificate *certificate, struct arena *arena)
{
    const CertificateRow *row = &certificate->row;
    return ARENA_MSG(arena, CertificateView, .serial = row->serial, .kind = row->kind,
                     .name = row->name, .expires_time = in_seconds(row->expires_ms),
                     .revoked = row->revoked);
}

static int check_lifetime(uint64_t lifetime_ms, struct error *err)
{
    if (lifetime_ms < SECOND_MS || lifetime_ms > MAX_LIFETIME_MS)
        return error_set(err, "the lifetime must be between 1s and %s",
                         format_duration(MAX_LIFETIME_MS).text);
    return 0;
}

/* Whether a token or an agent's revocation came first is told by their times. So each gets a time
 * after all of the other kind, even if the clock has been set back since. */
static int64_t time_after_revocations(const struct master *master)
{
    int64_t time_ms = master->timers.wall_ms;
    ROSTER_EACH (certificate, &master->certificate_roster, const struct certificate)
        time_ms = MAX(time_ms, certificate->row.barred_ms + 1);
    return time_ms;
}

static int64_t time_after_tokens(const struct master *master)
{
    int64_t time_ms = master->timers.wall_ms;
    ROSTER_EACH (token, &master->token_roster, const struct token)
        time_ms = MAX(time_ms, token->row->created_ms);
    return time_ms;
}

void on_create_token(const struct request *request)
{
    struct master *master = request->master;
    const CreateToken *create = request->frame->create_token;
    struct error err;
    if (check_lifetime(create->lifetime_ms, &err) < 0 ||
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
            .creator = request->peer->identity.name, SET(created_ms, created_ms),
            SET(expires_ms, master->timers.wall_ms + (int64_t)create->lifetime_ms));
    add_token(master, row, (int64_t)create->lifetime_ms);
    write_token(master, row, false);
    log_info("join token created by=%s for=%s expires=%s", row->creator,
             text_or(row->hostname, "any host"), format_time(row->expires_ms).text);
    request_confirm(request, FRAME(TOKEN, .token = MSG(Token, .token = token)));
}

static Certificate *sign(const struct request *request, ProtobufCBinaryData key,
                         struct identity *subject, int64_t lifetime_ms, struct arena *arena)
{
    const struct authority *authority = &request->master->io.authority;
    struct error err;
    subject->expires_ms = request->master->timers.wall_ms + lifetime_ms;
    Certificate *certificate = authority->issue(authority->context, key, subject, arena, &err);
    if (!certificate)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    return certificate;
}

static void hand_over(const struct request *request, Certificate *certificate,
                      const struct identity *subject, uint32_t port)
{
    record_certificate(request->master, subject, port);
    log_info("certificate issued certificate=%s %s=%s by=%s expires=%s", subject->serial,
             identity_kind_name(subject->kind), subject->name,
             text_or(request->peer->identity.name, "a join token"),
             format_time(subject->expires_ms).text);
    request_confirm(request, FRAME(CERTIFICATE, .certificate = certificate));
}

static struct identity agent_identity(const char *hostname)
{
    AUTO_FREE char *name = text_lower(hostname);
    return identity_of(IDENTITY_AGENT, name);
}

static int check_token(const struct master *master, const Join *join, struct error *err)
{
    char digest[DIGEST_TEXT_SIZE];
    master->io.authority.digest_token(join->token, digest);
    const struct token *known = map_get(&master->tokens, digest);
    if (!known)
        return error_set(err, "the join token is not known to this master");
    const TokenRow *token = known->row;
    if (token->expires_ms <= master->timers.wall_ms)
        return error_set(err, "the join token expired at %s, and the master's clock reads %s",
                         format_time(token->expires_ms).text,
                         format_time(master->timers.wall_ms).text);
    if (known->good_until_ms <= master->timers.now_ms)
        return error_set(err, "the join token expired; it was made while the clock was ahead");
    if (token->hostname && strcasecmp(token->hostname, join->hostname) != 0)
        return error_set(err, "the join token is for the host %s, not for %s", token->hostname,
                         join->hostname);
    LIST_EACH (certificate,
               groups_get(&master->certificates_by_name, agent_identity(join->hostname).name),
               struct certificate, name_link) {
        if (certificate->row.barred_ms >= token->created_ms)
            return error_set(
                err,
                "the certificate of %s was revoked %s, which is after this join token was made",
                join->hostname, certificate->row.revoked);
    }
    return 0;
}

void on_join(const struct request *request)
{
    struct master *master = request->master;
    const Join *join = request->frame->join;
    struct error err;
    if (check_hostname(join->hostname, &err) < 0) {
        peer_close(master, request->peer, REFUSAL(INVALID, err.text));
        return;
    }
    if (check_token(master, join, &err) < 0) {
        AUTO_FREE char *message =
            xasprintf("%s; make a new one with `masterctl token create`", err.text);
        peer_close(master, request->peer, REFUSAL(UNAUTHENTICATED, message));
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *address = agent_address(join->hostname, join->port);
    const struct agent *occupant = map_get(&master->agents_by_address, address);
    struct identity subject = agent_identity(join->hostname);
    Certificate *certificate = sign(request, join->public_key, &subject,
                                    master->config.agent_certificate_lifetime_ms, &arena);
    if (certificate && occupant && occupant->peer &&
        !text_equal(occupant->key_digest, subject.key_digest))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "an agent with another key is connected as %s; stop it first, or choose "
                       "another --hostname or --port",
                       address);
    else if (certificate)
        hand_over(request, certificate, &subject, join->port);
}

void on_renewal(const struct request *request)
{
    struct master *master = request->master;
    const struct identity *holder = &request->peer->identity;
    AUTO_ARENA struct arena arena = { 0 };
    struct identity subject = *holder;
    Certificate *certificate = sign(request, request->frame->renewal->public_key, &subject,
                                    master->config.agent_certificate_lifetime_ms, &arena);
    if (certificate && !text_equal(subject.key_digest, holder->key_digest)) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "a renewal must be for the key that the connection was made with");
    } else if (certificate) {
        hand_over(request, certificate, &subject, port_of(master, holder));
        peer_set_identity(master, request->peer, &subject);
    }
}

void on_issue_certificate(const struct request *request)
{
    const IssueCertificate *issue = request->frame->issue_certificate;
    struct error err;
    if (check_user_name(issue->user, &err) < 0 || check_lifetime(issue->lifetime_ms, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    struct identity subject =
        identity_of(issue->is_operator ? IDENTITY_OPERATOR : IDENTITY_USER, issue->user);
    Certificate *certificate =
        sign(request, issue->public_key, &subject, (int64_t)issue->lifetime_ms, &arena);
    if (certificate)
        hand_over(request, certificate, &subject, 0);
}

static void disconnect_revoked(const struct request *request)
{
    ROSTER_EACH (peer, &request->master->peers, struct peer) {
        struct error err;
        if (peer != request->peer && credentials_check(request->master, &peer->identity, &err) < 0)
            peer_close(request->master, peer, REFUSAL(UNAUTHENTICATED, err.text));
    }
}

void on_revoke_certificate(const struct request *request)
{
    struct master *master = request->master;
    const char *wanted = request->frame->revoke_certificate->name_or_serial;
    struct identity folded = agent_identity(wanted);
    const struct certificate *one = map_get(&master->certificates, folded.name);
    const struct list *named =
        groups_get(&master->certificates_by_name, one ? one->row.name : wanted);
    AUTO_ARENA struct arena arena = { 0 };
    Listing *revoked = MSG(Listing);
    LIST_EACH (certificate,
               named->count ? named : groups_get(&master->certificates_by_name, folded.name),
               struct certificate, name_link) {
        /* A serial number stands for its key, or a renewed copy would live on. */
        if (one && !text_equal(one->row.key_digest, certificate->row.key_digest))
            continue;
        certificate->row.has_barred_ms = text_equal(certificate->row.kind, AGENT_KIND);
        certificate->row.barred_ms = certificate->row.has_barred_ms ? time_after_tokens(master) : 0;
        revoke(master, certificate, arena_printf(&arena, "by %s", request->peer->identity.name));
        if (!certificate->row.has_barred_ms)
            run_logins_revoke(master, certificate->row.name);
        log_warn("certificate revoked certificate=%s %s=%s by=%s", certificate->row.serial,
                 certificate->row.kind, certificate->row.name, request->peer->identity.name);
        PB_APPEND(&arena, revoked, certificates, certificate_view(certificate, &arena));
    }
    if (!revoked->n_certificates) {
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "no certificate has the name or serial number '%.255s'; `masterctl cert "
                       "list` shows them",
                       wanted);
        return;
    }
    request_confirm(request, FRAME(LISTING, .listing = revoked));
    disconnect_revoked(request);
    if (text_equal(revoked->certificates[0]->kind, AGENT_KIND) && revoked->n_certificates == 1)
        return;
    ROSTER_EACH (agent, &master->agents, const struct agent)
        credentials_brief_agent(master, agent);
}
