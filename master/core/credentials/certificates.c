#include "master/core/credentials/certificates.h"

#include <stdio.h>

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/sessions.h"
#include "master/core/credentials/ca_rotation.h"
#include "master/core/credentials/credentials.h"
#include "master/core/credentials/expiry.h"
#include "master/core/credentials/join_tokens.h"
#include "master/core/credentials/task_credentials.h"

bool certificate_is_of_agent(const CertificateRow *row)
{
    return text_equal(row->kind, identity_kind_name(IDENTITY_AGENT));
}

static void write_certificate(struct master *master, const CertificateRow *row, bool erase)
{
    JOURNAL_ROW(master, CERTIFICATES, erase, .certificates = BORROW(row));
}

static void note_if_revoked(struct master *master, struct certificate *certificate)
{
    if (certificate->row.revoked && !certificate_is_of_agent(&certificate->row))
        list_append(&master->credentials->revoked_certificates, &certificate->revoked_link);
}

void credentials_send_access(struct master *master, const struct agent *agent)
{
    AUTO_ARENA struct arena arena = { 0 };
    Access *access = MSG(Access, SET(is_private, master->config.is_private),
                         SET(takes_passwords, master->config.takes_passwords),
                         .plain_http_from = master->config.plain_http_from);
    LIST_EACH (certificate, &master->credentials->revoked_certificates, struct certificate,
               revoked_link)
        PB_APPEND(&arena, access, revoked_serials, certificate->row.serial);
    rotation_describe_cas(master, access, &arena);
    peer_send(master, agent->peer, FRAME(ACCESS, .access = access));
}

static void add_certificate(struct master *master, const CertificateRow *row)
{
    struct certificate *certificate = NEW(struct certificate, .row = *row);
    /* An agent renews at half the lifetime, by its own clock. */
    certificate->good_until_ms =
        master->timers.now_ms + MAX(row->expires_ms - master->timers.wall_ms,
                                    master->config.agent_certificate_lifetime_ms / 2);
    certificate->kept_until_ms = expiry_kept_until(master, row->expires_ms);
    pb_own_strings(&certificate->row);
    certificate->serial = ordered_set_add(&master->credentials->certificates, certificate);
    map_put(&master->credentials->certificates_by_serial, certificate->row.serial, certificate);
    multimap_add(&master->credentials->certificates_by_name, row->name, &certificate->name_link);
    note_if_revoked(master, certificate);
}

int credentials_restore_certificate(struct master *master, const MasterRecord *record,
                                    struct error *err)
{
    const CertificateRow *row = record->certificates;
    if (!row->kind || !row->name || !row->key_digest)
        return error_set(err, "its kind, name or key is missing");
    add_certificate(master, row);
    return 0;
}

static void destroy_certificate(struct master *master, struct certificate *certificate)
{
    map_remove(&master->credentials->certificates_by_serial, certificate->row.serial);
    ordered_set_remove(&master->credentials->certificates, certificate->serial);
    multimap_remove(&master->credentials->certificates_by_name, &certificate->name_link);
    list_remove(&certificate->revoked_link);
    pb_free_strings(&certificate->row);
    free(certificate);
}

/* A revocation is kept for good, since no clock is certain enough to let its holder back in. */
void certificates_sweep(struct master *master)
{
    ORDERED_SET_EACH (certificate, &master->credentials->certificates, struct certificate) {
        if (!certificate->row.revoked &&
            expiry_is_long_past(master, certificate->row.expires_ms, certificate->kept_until_ms)) {
            write_certificate(master, &certificate->row, true);
            destroy_certificate(master, certificate);
        }
    }
}

void certificates_destroy(struct master *master)
{
    ORDERED_SET_EACH (certificate, &master->credentials->certificates, struct certificate)
        destroy_certificate(master, certificate);
    map_free(&master->credentials->certificates_by_serial);
    ordered_set_free(&master->credentials->certificates);
    multimap_free(&master->credentials->certificates_by_name);
}

static void record_certificate(struct master *master, const struct identity *subject, uint32_t port)
{
    const CertificateRow *row =
        MSG(CertificateRow, .serial = subject->serial, .kind = identity_kind_name(subject->kind),
            .name = subject->name, MAYBE(port, port != 0, port), .key_digest = subject->key_digest,
            SET(expires_ms, subject->expires_ms), .issuer = text_or(subject->issuer, NULL));
    add_certificate(master, row);
    write_certificate(master, row, false);
}

void certificates_note_issuer(struct master *master, const char *ca)
{
    ORDERED_SET_EACH (certificate, &master->credentials->certificates, struct certificate) {
        if (certificate->row.issuer)
            continue;
        certificate->row.issuer = xstrdup(ca);
        write_certificate(master, &certificate->row, false);
    }
}

/* A certificate that was sent may not have reached the agent's disk. */
static void note_stored(struct master *master, const struct identity *holder)
{
    struct certificate *known =
        map_get(&master->credentials->certificates_by_serial, holder->serial);
    if (!known || holder->kind != IDENTITY_AGENT || known->row.is_stored)
        return;
    known->row.has_is_stored = known->row.is_stored = true;
    write_certificate(master, &known->row, false);
}

void on_new_ca_stored(const struct request *request)
{
    struct peer *peer = request->peer;
    /* If another CA issued this connection's certificate, the agent renewed over an earlier
     * connection, and this one would not outlast the old CA. */
    if (text_equal(peer->identity.issuer, rotation_signer(request->master)))
        note_stored(request->master, &peer->identity);
    else
        session_close(request->master, peer,
                      REFUSAL(UNAVAILABLE, "connect again, with the new certificate"));
}

int credentials_check(struct master *master, const struct identity *identity, struct error *err)
{
    if (rotation_is_retired(master, identity->issuer))
        return error_set(err, "the certificate of %s is from a CA that has been retired",
                         identity->name);
    const struct certificate *known =
        map_get(&master->credentials->certificates_by_serial, identity->serial);
    if (known && known->row.revoked)
        return error_set(err, "the certificate %s of %s was revoked %s", identity->serial,
                         identity->name, known->row.revoked);
    if (!known && *identity->serial)
        record_certificate(master, identity, 0);
    if (master->credentials->rotation_count &&
        text_equal(identity->issuer, rotation_signer(master)))
        note_stored(master, identity);
    return 0;
}

static uint32_t port_of(const struct master *master, const struct identity *agent)
{
    const struct certificate *known =
        map_get(&master->credentials->certificates_by_serial, agent->serial);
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

void credentials_revoke_key(struct master *master, const char *hostname, const char *key_digest)
{
    LIST_EACH (certificate, multimap_get(&master->credentials->certificates_by_name, hostname),
               struct certificate, name_link) {
        if (text_equal(certificate->row.key_digest, key_digest))
            revoke(master, certificate, "when an agent with a new key took its place");
    }
}

CertificateView *credentials_certificate_view(const struct master *master, const void *item,
                                              const struct identity *reader, struct arena *arena)
{
    const CertificateRow *row = &((const struct certificate *)item)->row;
    bool is_own = text_equal(row->kind, identity_kind_name(IDENTITY_USER)) &&
                  identity_may_act_for(reader, row->name);
    if (reader->kind != IDENTITY_OPERATOR && !is_own)
        return NULL;
    const char *next_ca = rotation_cas(master)->next;
    const char *revoked = row->revoked;
    const char *ca = NULL;
    if (rotation_is_retired(master, row->issuer)) {
        ca = "retired";
        revoked = text_or(revoked, "when its CA was retired");
    } else if (*next_ca) {
        ca = text_equal(row->issuer, next_ca) ? "new" : "old";
    }
    return ARENA_MSG(arena, CertificateView, .serial = row->serial, .kind = row->kind,
                     .name = row->name, .expires_time = in_seconds(row->expires_ms),
                     .revoked = revoked, .ca = ca);
}

static Certificate *sign(const struct request *request, ProtobufCBinaryData key,
                         struct identity *subject, const char *ca, int64_t lifetime_ms,
                         struct arena *arena)
{
    const struct authority *authority = &request->master->io.authority;
    struct error err;
    snprintf(subject->issuer, sizeof(subject->issuer), "%s", ca);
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

void on_join(const struct request *request)
{
    struct master *master = request->master;
    const Join *join = request->frame->join;
    struct error err;
    if (check_hostname(join->hostname, &err) < 0) {
        session_close(master, request->peer, REFUSAL(INVALID, err.text));
        return;
    }
    const TokenRow *token = token_check(master, join, &err);
    if (!token) {
        AUTO_FREE char *message =
            xasprintf("%s; make a new one with `masterctl token create`", err.text);
        session_close(master, request->peer, REFUSAL(UNAUTHENTICATED, message));
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *address = agent_address(join->hostname, join->port);
    const struct agent *occupant = map_get(&master->agents_by_address, address);
    struct identity subject = agent_identity(join->hostname);
    subject.is_named_by_token = token->hostname != NULL;
    const char *ca = text_or(token->issuer, rotation_cas(master)->current);
    Certificate *certificate = sign(request, join->public_key, &subject, ca,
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
    const Renewal *renewal = request->frame->renewal;
    /* An agent of 0.1.0 cannot ask for the new CA, and with a certificate from it would not trust
     * the master. */
    const char *ca = renewal->from_new_ca ? rotation_signer(master) : holder->issuer;
    Certificate *certificate = sign(request, renewal->public_key, &subject, ca,
                                    master->config.agent_certificate_lifetime_ms, &arena);
    if (certificate && !text_equal(subject.key_digest, holder->key_digest)) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "a renewal must be for the key that the connection was made with");
    } else if (certificate) {
        hand_over(request, certificate, &subject, port_of(master, holder));
        session_renew(master, request->peer, &subject);
    }
}

void on_issue_certificate(const struct request *request)
{
    const IssueCertificate *issue = request->frame->issue_certificate;
    struct error err;
    if (check_user_name(issue->user, &err) < 0 ||
        expiry_check_lifetime(issue->lifetime_ms, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    struct identity subject =
        identity_of(issue->is_operator ? IDENTITY_OPERATOR : IDENTITY_USER, issue->user);
    Certificate *certificate =
        sign(request, issue->public_key, &subject, rotation_signer(request->master),
             (int64_t)issue->lifetime_ms, &arena);
    if (certificate)
        hand_over(request, certificate, &subject, 0);
}

static void disconnect_refused(struct master *master, const struct peer *spared)
{
    ORDERED_SET_EACH (peer, &master->peers, struct peer) {
        struct error err;
        if (peer != spared && credentials_check(master, &peer->identity, &err) < 0)
            session_close(master, peer, REFUSAL(UNAUTHENTICATED, err.text));
    }
}

void credentials_send_access_to_all(struct master *master)
{
    ORDERED_SET_EACH (agent, &master->agents, const struct agent)
        credentials_send_access(master, agent);
}

void certificates_review_peers(struct master *master)
{
    disconnect_refused(master, NULL);
    credentials_send_access_to_all(master);
}

void on_revoke_certificate(const struct request *request)
{
    struct master *master = request->master;
    const char *wanted = request->frame->revoke_certificate->name_or_serial;
    struct identity folded = agent_identity(wanted);
    const struct certificate *one =
        map_get(&master->credentials->certificates_by_serial, folded.name);
    const struct list *named =
        multimap_get(&master->credentials->certificates_by_name, one ? one->row.name : wanted);
    AUTO_ARENA struct arena arena = { 0 };
    Listing *revoked = MSG(Listing);
    LIST_EACH (certificate,
               named->count ? named
                            : multimap_get(&master->credentials->certificates_by_name, folded.name),
               struct certificate, name_link) {
        /* A serial number stands for its key, or a renewed copy would live on. */
        if (one && !text_equal(one->row.key_digest, certificate->row.key_digest))
            continue;
        certificate->row.has_barred_ms = certificate_is_of_agent(&certificate->row);
        certificate->row.barred_ms =
            certificate->row.has_barred_ms ? tokens_time_to_bar_all(master) : 0;
        revoke(master, certificate, arena_printf(&arena, "by %s", request->peer->identity.name));
        if (!certificate->row.has_barred_ms)
            task_credentials_revoke(master, certificate->row.name);
        log_warn("certificate revoked certificate=%s %s=%s by=%s", certificate->row.serial,
                 certificate->row.kind, certificate->row.name, request->peer->identity.name);
        PB_APPEND(
            &arena, revoked, certificates,
            credentials_certificate_view(master, certificate, &request->peer->identity, &arena));
    }
    if (!revoked->n_certificates) {
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "no certificate has the name or serial number '%.255s'; `masterctl cert "
                       "list` shows them",
                       wanted);
        return;
    }
    request_confirm(request, FRAME(LISTING, .listing = revoked));
    disconnect_refused(master, request->peer);
    if (text_equal(revoked->certificates[0]->kind, identity_kind_name(IDENTITY_AGENT)) &&
        revoked->n_certificates == 1)
        return;
    credentials_send_access_to_all(master);
}
