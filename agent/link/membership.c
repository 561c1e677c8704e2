#include "agent/link/membership.h"

#include <errno.h>
#include <strings.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"
#include "common/net/join_token.h"

enum { SHORTEST_RENEWAL_MS = 200, RETRY_RENEWAL_MS = MINUTE_MS };

struct membership {
    struct membership_settings settings;
    const struct membership_handlers *handlers;
    void *context;
    char *path;
    char token_pin[DIGEST_TEXT_SIZE];
    struct credential credential; /* empty until it has joined */
    EVP_PKEY *new_key;            /* set while joining */
    bool just_joined;             /* and not yet registered with that certificate */
    bool registered;
    X509 *new_ca; /* that the master has asked it to move to, until it has said that it has */
    char *last_trouble;
    struct destination destination;
    struct master_connection *uplink;
    struct worker *disk;
    struct event *renewal;
};

/* Writes `pem` to agent.pem or, without one, reads it from there. */
struct file_job {
    struct work_item job;
    struct membership *membership;
    char *pem;
    int result;
    struct error err;
};

static void give_up(struct membership *membership, const char *message)
{
    membership->handlers->on_fatal(membership->context, message);
}

static int dial_with(struct membership *membership, const struct credential *credential,
                     struct error *err)
{
    SSL_CTX *tls = tls_client_context(credential, err);
    if (!tls)
        return -1;
    SSL_CTX_free(membership->destination.tls);
    membership->destination.tls = tls;
    if (!credential)
        tls_ask_for_ca(tls, membership->token_pin);
    memcpy(membership->destination.pin,
           credential ? (char[DIGEST_TEXT_SIZE]){ 0 } : membership->token_pin, DIGEST_TEXT_SIZE);
    EVP_PKEY_free(membership->new_key);
    membership->new_key = credential ? NULL : key_generate();
    return 0;
}

char *membership_credential_path(const char *work_dir)
{
    return xasprintf("%s/tls/agent.pem", work_dir);
}

int membership_check_credential(const struct credential *credential, const char *hostname,
                                struct identity *identity, struct error *err)
{
    if (credential_check(credential, err) < 0 ||
        certificate_identity(credential->certificate, identity, err) < 0)
        return -1;
    if (identity->kind != IDENTITY_AGENT || strcasecmp(identity->name, hostname) != 0)
        return error_set(err, "it is for the %s %s, not for the agent %s",
                         identity_kind_name(identity->kind), identity->name, hostname);
    return 0;
}

static bool is_same_ca(const X509 *a, const X509 *b)
{
    return a && b && EVP_PKEY_eq(X509_get0_pubkey(a), X509_get0_pubkey(b)) == 1;
}

static int adopt(struct membership *membership, const char *pem, struct error *err)
{
    AUTO_CREDENTIAL struct credential credential = { 0 };
    struct identity identity;
    credential_read(&credential, pem);
    if (membership_check_credential(&credential, membership->settings.hostname, &identity, err) <
            0 ||
        dial_with(membership, &credential, err) < 0)
        return -1;
    /* During a rotation its callers have certificates of both CAs. */
    struct credential *before = &membership->credential;
    X509 **other_ca = is_same_ca(before->other_ca, credential.ca) ? &before->ca : &before->other_ca;
    credential.other_ca = *other_ca;
    *other_ca = NULL;
    credential_free(before);
    membership->credential = credential;
    credential = (struct credential){ 0 };
    log_info("certificate in use certificate=%s expires=%s", identity.serial,
             format_time(identity.expires_ms).text);
    membership->handlers->on_credential(membership->context, &membership->credential);
    return 0;
}

static int64_t time_to_renewal(const struct membership *membership)
{
    if (membership->new_ca)
        return 0;
    return certificate_renewal_ms(membership->credential.certificate) - clock_now().wall_ms;
}

static void plan_renewal(struct membership *membership)
{
    int64_t due_ms = time_to_renewal(membership);
    /* Looks again within the hour, since the wall clock may be set meanwhile. */
    event_after(membership->renewal, MIN(MAX(due_ms, SHORTEST_RENEWAL_MS), HOUR_MS));
}

static void reconnect(struct membership *membership)
{
    membership->registered = false;
    membership->handlers->on_down(membership->context);
    master_connection_redial(membership->uplink);
}

static void use_file(struct work_item *job)
{
    struct file_job *file = CONTAINER_OF(job, struct file_job, job);
    const char *path = file->membership->path;
    if (file->pem) {
        file->result = file_replace(path, file->pem, 0600, &file->err);
    } else {
        file->pem = file_read_text(path, &file->err);
        file->result = file->pem ? 0 : -1;
    }
}

static void start_file_job(struct membership *membership, char *pem,
                           void (*done)(struct work_item *job))
{
    struct file_job *file =
        NEW(struct file_job, .job = { .run = use_file, .done = done }, .membership = membership);
    file->pem = pem;
    worker_submit(membership->disk, &file->job);
}

static void report_new_ca(struct membership *membership)
{
    if (!membership->registered || !is_same_ca(membership->new_ca, membership->credential.ca))
        return;
    X509_free(membership->new_ca);
    membership->new_ca = NULL;
    master_connection_send(membership->uplink, FRAME(NEW_CA_STORED, .new_ca_stored = MSG(Empty)));
}

static void on_saved(struct work_item *job)
{
    AUTO_FREE struct file_job *file = CONTAINER_OF(job, struct file_job, job);
    AUTO_FREE char *pem = file->pem;
    struct membership *membership = file->membership;
    if (!membership->uplink)
        return;
    bool joining = membership->new_key != NULL;
    bool failed = file->result < 0 || adopt(membership, pem, &file->err) < 0;
    if (!failed)
        report_new_ca(membership);
    if (failed && joining) {
        give_up(membership, file->err.text);
    } else if (failed) {
        log_error("certificate not renewed reason=%s", file->err.text);
    } else if (joining) {
        membership->just_joined = true;
        reconnect(membership);
    } else if (clock_now().wall_ms >=
               certificate_renewal_ms(membership->credential.certificate) + MINUTE_MS) {
        log_warn("certificate is due for renewal already reason=this host's clock is far ahead of "
                 "the master's, or the CA is about to expire");
        event_after(membership->renewal, HOUR_MS);
    } else {
        plan_renewal(membership);
    }
}

static void on_reloaded(struct work_item *job)
{
    AUTO_FREE struct file_job *file = CONTAINER_OF(job, struct file_job, job);
    AUTO_FREE char *pem = file->pem;
    struct membership *membership = file->membership;
    if (!membership->uplink)
        return;
    AUTO_FREE char *before = credential_to_pem(&membership->credential);
    if (file->result < 0 || adopt(membership, pem, &file->err) < 0) {
        log_error("certificate not reloaded path=%s reason=%s effect=the earlier one stays in use",
                  membership->path, file->err.text);
        return;
    }
    AUTO_FREE char *after = credential_to_pem(&membership->credential);
    if (!text_equal(before, after))
        reconnect(membership);
}

void membership_reload(struct membership *membership)
{
    start_file_job(membership, NULL, on_reloaded);
}

static void on_certificate(void *argument, const Frame *answer)
{
    struct membership *membership = argument;
    EVP_PKEY *key = membership->new_key ? membership->new_key : membership->credential.key;
    if (answer && answer->body_case == FRAME_BODY_CERTIFICATE) {
        AUTO_FREE char *key_pem = credential_to_pem(&(struct credential){ .key = key });
        start_file_job(
            membership,
            xasprintf("%s%s%s", key_pem, answer->certificate->pem, answer->certificate->ca_pem),
            on_saved);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL && membership->new_key) {
        master_connection_fail(membership->uplink, answer->refusal);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL) {
        log_error("certificate not renewed reason=%s", answer->refusal->message);
    }
}

static void on_renewal_due(CALLBACK_OF(argument))
{
    struct membership *membership = argument;
    if (!membership->registered)
        return;
    if (time_to_renewal(membership) > 0) {
        plan_renewal(membership);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    Renewal *renewal =
        MSG(Renewal, .public_key = key_to_public_der(membership->credential.key, &arena),
            SET(from_new_ca, membership->new_ca != NULL));
    master_connection_request(membership->uplink, FRAME(RENEWAL, .renewal = renewal),
                              on_certificate, membership);
    event_after(membership->renewal, RETRY_RENEWAL_MS);
}

static void on_up(void *argument, const Welcome *welcome)
{
    struct membership *membership = argument;
    const struct membership_settings *settings = &membership->settings;
    AUTO_ARENA struct arena arena = { 0 };
    struct address local = master_connection_local_address(membership->uplink);
    struct error err;
    /* Until the master says how long it may be silent. */
    master_connection_expect_traffic(membership->uplink, MINUTE_MS);
    if (membership->new_key)
        master_connection_request(
            membership->uplink,
            FRAME(JOIN, .join = MSG(Join, .token = settings->join_token,
                                    .hostname = settings->hostname, .port = settings->port,
                                    .public_key = key_to_public_der(membership->new_key, &arena))),
            on_certificate, membership);
    else if (membership->handlers->on_up(membership->context, &local,
                                         welcome->term ? welcome->term->epoch : 0, &err) < 0)
        master_connection_shun(membership->uplink, err.text);
}

static X509 *read_ca(const char *pem)
{
    struct credential read = { 0 };
    credential_read(&read, text_or(pem, ""));
    X509 *ca = read.certificate;
    read.certificate = NULL;
    credential_free(&read);
    return ca;
}

static void note_rotation(struct membership *membership, const Access *access)
{
    struct credential *own = &membership->credential;
    if (!access->new_ca_pem && !own->other_ca)
        return;
    X509_free(membership->new_ca);
    X509_free(own->other_ca);
    membership->new_ca = read_ca(access->new_ca_pem);
    bool has_moved = is_same_ca(membership->new_ca, own->ca);
    own->other_ca = read_ca(has_moved ? access->old_ca_pem : access->new_ca_pem);
    membership->handlers->on_credential(membership->context, own);
    report_new_ca(membership);
    plan_renewal(membership);
}

static void on_frame(void *argument, const Frame *frame)
{
    struct membership *membership = argument;
    if (frame->body_case == FRAME_BODY_ACCESS)
        note_rotation(membership, frame->access);
    if (frame->body_case == FRAME_BODY_REGISTERED) {
        membership->registered = true;
        membership->just_joined = false;
        replace_string(&membership->last_trouble, NULL);
        master_connection_expect_traffic(
            membership->uplink, (int64_t)MIN(frame->registered->silence_ms, (uint64_t)DAY_MS));
        report_new_ca(membership);
        plan_renewal(membership);
    }
    membership->handlers->on_frame(membership->context, frame);
}

static bool token_names_another_ca(const struct membership *membership)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_certificate(membership->credential.ca, digest);
    return membership->settings.join_token && !text_equal(digest, membership->token_pin);
}

/* Chooses what to show the master next time. Fails if nothing is left to try. */
static int recover(struct membership *membership, const struct master_connection_failure *failure,
                   struct error *err)
{
    bool joining = membership->new_key != NULL;
    bool certificate_refused = !joining && failure->code == REFUSAL_CODE_UNAUTHENTICATED;
    if (certificate_refused && membership->settings.join_token && !membership->just_joined)
        return dial_with(membership, NULL, err);
    if (refusal_is_final(failure->code) || (failure->untrusted && !membership->credential.key))
        return error_set(err, "%s%s", failure->message,
                         certificate_refused ? "; start the agent with a new --join_token" : "");
    /* A member never stops over a stranger at the master's address: the master may come back. */
    if (failure->untrusted && joining)
        return dial_with(membership, &membership->credential, err);
    return failure->untrusted && token_names_another_ca(membership)
               ? dial_with(membership, NULL, err)
               : 0;
}

static void on_down(void *argument, const struct master_connection_failure *failure)
{
    struct membership *membership = argument;
    struct error err;
    membership->registered = false;
    membership->handlers->on_down(membership->context);
    if (recover(membership, failure, &err) < 0) {
        give_up(membership, err.text);
    } else if (!text_equal(membership->last_trouble, failure->message)) {
        replace_string(&membership->last_trouble, failure->message);
        log_warn("no master reason=%s effect=tasks keep running; trying again", failure->message);
    }
}

static int choose_first_credential(struct membership *membership, struct error *err)
{
    const char *token = membership->settings.join_token;
    AUTO_FREE char *directory = xasprintf("%s/tls", membership->settings.work_dir);
    if (token && token_read_pin(token, membership->token_pin, err) < 0)
        return error_wrap(err, "--join_token");
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    AUTO_FREE char *pem = file_read_text(membership->path, err);
    if (pem && adopt(membership, pem, err) == 0)
        return 0;
    if (token)
        return dial_with(membership, NULL, err);
    if (!pem && err->sys == ENOENT)
        return error_set(err, "this agent has not joined a cluster yet: run `masterctl token "
                              "create` on the master's host, and pass the result as --join_token");
    return error_wrap(err, "pass a --join_token to replace %s", membership->path);
}

struct membership *membership_create(struct event_base *base,
                                     const struct membership_settings *settings,
                                     const struct membership_handlers *handlers, void *context,
                                     struct error *err)
{
    static const struct master_connection_handlers master_connection_handlers = { on_up, on_frame,
                                                                                  on_down };
    struct membership *membership =
        NEW(struct membership, .settings = *settings, .handlers = handlers, .context = context,
            .path = membership_credential_path(settings->work_dir), .disk = worker_create(base));
    membership->renewal = evtimer_new(base, on_renewal_due, membership);
    if (destination_parse(&membership->destination, settings->master, err) < 0 ||
        choose_first_credential(membership, err) < 0) {
        membership_destroy(membership);
        return NULL;
    }
    membership->uplink =
        master_connection_create(base, &membership->destination, settings->max_backoff_ms,
                                 &master_connection_handlers, membership);
    return membership;
}

void membership_destroy(struct membership *membership)
{
    if (!membership)
        return;
    master_connection_destroy(membership->uplink);
    membership->uplink = NULL;
    worker_destroy(membership->disk);
    event_free(membership->renewal);
    destination_free(&membership->destination);
    credential_free(&membership->credential);
    EVP_PKEY_free(membership->new_key);
    X509_free(membership->new_ca);
    free(membership->last_trouble);
    free(membership->path);
    free(membership);
}

void membership_send(struct membership *membership, const Frame *frame)
{
    master_connection_send(membership->uplink, frame);
}

size_t membership_backlog(const struct membership *membership)
{
    return membership->uplink ? master_connection_backlog(membership->uplink) : 0;
}

void membership_flush(struct membership *membership)
{
    master_connection_flush(membership->uplink);
}
