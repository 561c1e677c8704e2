#include "agent/link/master_client.h"

#include <errno.h>
#include <strings.h>

#include "agent/link/server_certificate.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"
#include "common/net/join_token.h"

enum { SHORTEST_RENEWAL_MS = 200, RETRY_RENEWAL_MS = MINUTE_MS };

struct master_client {
    struct master_client_settings settings;
    const struct master_client_handlers *handlers;
    void *context;
    char *path;
    char token_pin[DIGEST_TEXT_SIZE];
    struct credential credential; /* empty until the agent has joined */
    EVP_PKEY *new_key;            /* set while joining */
    bool just_joined;             /* and not yet registered with that certificate */
    bool registered;
    /* The CA that the master has asked the agent to move to, until the agent has reported the
     * move. */
    X509 *new_ca;
    char *last_error;
    struct destination destination;
    struct master_connection *connection;
    struct worker *disk;
    struct event *renewal;
    struct server_certificate *server_certificate;
};

/* Writes `pem` to agent.pem or, without one, reads it from there. */
struct file_work {
    struct work_item work;
    struct master_client *client;
    char *pem;
    int result;
    struct error err;
};

static void give_up(struct master_client *client, const char *message)
{
    client->handlers->on_fatal(client->context, message);
}

/* Sets what later connections show the master. With no credential, they join with the token. */
static int dial_with(struct master_client *client, const struct credential *credential,
                     struct error *err)
{
    SSL_CTX *tls = tls_client_context(credential, err);
    if (!tls)
        return -1;
    SSL_CTX_free(client->destination.tls);
    client->destination.tls = tls;
    if (credential) {
        memset(client->destination.pin, 0, DIGEST_TEXT_SIZE);
    } else {
        tls_ask_for_ca(tls, client->token_pin);
        memcpy(client->destination.pin, client->token_pin, DIGEST_TEXT_SIZE);
    }
    EVP_PKEY_free(client->new_key);
    client->new_key = credential ? NULL : key_generate();
    return 0;
}

char *master_client_credential_path(const char *work_dir)
{
    return xasprintf("%s/tls/agent.pem", work_dir);
}

int master_client_check_credential(const struct credential *credential, const char *hostname,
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

static void announce_credential(void *argument)
{
    const struct master_client *client = argument;
    struct credential served =
        server_certificate_apply(client->server_certificate, &client->credential);
    client->handlers->on_credential(client->context, &served,
                                    certificate_expiry_ms(client->credential.certificate));
}

static int adopt(struct master_client *client, const char *pem, struct error *err)
{
    AUTO_CREDENTIAL struct credential credential = { 0 };
    struct identity identity;
    credential_read(&credential, pem);
    if (master_client_check_credential(&credential, client->settings.hostname, &identity, err) <
            0 ||
        dial_with(client, &credential, err) < 0)
        return -1;
    /* During a rotation, the agent's callers have certificates of both CAs. */
    struct credential *before = &client->credential;
    X509 **other_ca = is_same_ca(before->other_ca, credential.ca) ? &before->ca : &before->other_ca;
    credential.other_ca = *other_ca;
    *other_ca = NULL;
    credential_free(before);
    client->credential = credential;
    credential = (struct credential){ 0 };
    log_info("certificate in use certificate=%s expires=%s", identity.serial,
             format_time(identity.expires_ms).text);
    announce_credential(client);
    return 0;
}

static int64_t time_to_renewal(const struct master_client *client)
{
    if (client->new_ca)
        return 0;
    return certificate_renewal_ms(client->credential.certificate) - clock_now().wall_ms;
}

static void plan_renewal(struct master_client *client)
{
    int64_t due_ms = time_to_renewal(client);
    /* The timer fires within the hour, since the wall clock may be set meanwhile. */
    event_after(client->renewal, MIN(MAX(due_ms, SHORTEST_RENEWAL_MS), HOUR_MS));
}

static void reconnect(struct master_client *client)
{
    client->registered = false;
    client->handlers->on_down(client->context);
    master_connection_redial(client->connection);
}

static void use_file(struct work_item *work)
{
    struct file_work *file = CONTAINER_OF(work, struct file_work, work);
    const char *path = file->client->path;
    if (file->pem) {
        file->result = file_replace(path, file->pem, 0600, &file->err);
    } else {
        file->pem = file_read_text(path, &file->err);
        file->result = file->pem ? 0 : -1;
    }
}

static void start_file_work(struct master_client *client, char *pem,
                            void (*done)(struct work_item *work))
{
    struct file_work *file =
        NEW(struct file_work, .work = { .run = use_file, .done = done }, .client = client);
    file->pem = pem;
    worker_submit(client->disk, &file->work);
}

static void report_new_ca(struct master_client *client)
{
    if (!client->registered || !is_same_ca(client->new_ca, client->credential.ca))
        return;
    X509_free(client->new_ca);
    client->new_ca = NULL;
    master_connection_send(client->connection, FRAME(NEW_CA_STORED, .new_ca_stored = MSG(Empty)));
}

static void on_saved(struct work_item *work)
{
    AUTO_FREE struct file_work *file = CONTAINER_OF(work, struct file_work, work);
    AUTO_FREE char *pem = file->pem;
    struct master_client *client = file->client;
    if (!client->connection)
        return;
    bool joining = client->new_key != NULL;
    bool failed = file->result < 0 || adopt(client, pem, &file->err) < 0;
    if (!failed)
        report_new_ca(client);
    if (failed && joining) {
        give_up(client, file->err.text);
    } else if (failed) {
        log_error("certificate not renewed reason=%s", file->err.text);
    } else if (joining) {
        client->just_joined = true;
        reconnect(client);
    } else if (clock_now().wall_ms >=
               certificate_renewal_ms(client->credential.certificate) + MINUTE_MS) {
        log_warn("certificate is due for renewal already reason=this host's clock is far ahead of "
                 "the master's, or the CA is about to expire");
        event_after(client->renewal, HOUR_MS);
    } else {
        plan_renewal(client);
    }
}

static void on_reloaded(struct work_item *work)
{
    AUTO_FREE struct file_work *file = CONTAINER_OF(work, struct file_work, work);
    AUTO_FREE char *pem = file->pem;
    struct master_client *client = file->client;
    if (!client->connection)
        return;
    AUTO_FREE char *before = credential_to_pem(&client->credential);
    if (file->result < 0 || adopt(client, pem, &file->err) < 0) {
        log_error("certificate not reloaded path=%s reason=%s effect=the earlier one stays in use",
                  client->path, file->err.text);
        return;
    }
    AUTO_FREE char *after = credential_to_pem(&client->credential);
    if (!text_equal(before, after))
        reconnect(client);
}

void master_client_reload(struct master_client *client)
{
    start_file_work(client, NULL, on_reloaded);
    server_certificate_renew_soon(client->server_certificate);
}

static void on_certificate(void *argument, const Frame *answer)
{
    struct master_client *client = argument;
    EVP_PKEY *key = client->new_key ? client->new_key : client->credential.key;
    if (answer && answer->body_case == FRAME_BODY_CERTIFICATE) {
        AUTO_FREE char *key_pem = credential_to_pem(&(struct credential){ .key = key });
        start_file_work(
            client,
            xasprintf("%s%s%s", key_pem, answer->certificate->pem, answer->certificate->ca_pem),
            on_saved);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL && client->new_key) {
        master_connection_fail(client->connection, answer->refusal);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL) {
        log_error("certificate not renewed reason=%s", answer->refusal->message);
    }
}

static void on_renewal_due(CALLBACK_OF(argument))
{
    struct master_client *client = argument;
    if (!client->registered)
        return;
    if (time_to_renewal(client) > 0) {
        plan_renewal(client);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    Renewal *renewal = MSG(Renewal, .public_key = key_to_public_der(client->credential.key, &arena),
                           SET(from_new_ca, client->new_ca != NULL));
    master_connection_request(client->connection, FRAME(RENEWAL, .renewal = renewal),
                              on_certificate, client);
    event_after(client->renewal, RETRY_RENEWAL_MS);
}

static void on_up(void *argument, const Welcome *welcome)
{
    struct master_client *client = argument;
    const struct master_client_settings *settings = &client->settings;
    AUTO_ARENA struct arena arena = { 0 };
    struct address local = master_connection_local_address(client->connection);
    struct error err;
    /* This limit applies until the master says how long it may be silent. */
    master_connection_expect_traffic(client->connection, MINUTE_MS);
    if (client->new_key)
        master_connection_request(
            client->connection,
            FRAME(JOIN, .join = MSG(Join, .token = settings->join_token,
                                    .hostname = settings->hostname, .port = settings->port,
                                    .public_key = key_to_public_der(client->new_key, &arena))),
            on_certificate, client);
    else if (client->handlers->on_up(client->context, &local,
                                     welcome->term ? welcome->term->epoch : 0, &err) < 0)
        master_connection_try_others(client->connection, err.text);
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

static void note_rotation(struct master_client *client, const Access *access)
{
    struct credential *own = &client->credential;
    if (!access->new_ca_pem && !own->other_ca)
        return;
    X509_free(client->new_ca);
    X509_free(own->other_ca);
    client->new_ca = read_ca(access->new_ca_pem);
    bool has_moved = is_same_ca(client->new_ca, own->ca);
    own->other_ca = read_ca(has_moved ? access->old_ca_pem : access->new_ca_pem);
    announce_credential(client);
    if (!access->new_ca_pem)
        server_certificate_renew_soon(client->server_certificate);
    report_new_ca(client);
    plan_renewal(client);
}

static void on_frame(void *argument, const Frame *frame)
{
    struct master_client *client = argument;
    if (frame->body_case == FRAME_BODY_ACCESS)
        note_rotation(client, frame->access);
    if (frame->body_case == FRAME_BODY_REGISTERED) {
        client->registered = true;
        client->just_joined = false;
        replace_string(&client->last_error, NULL);
        master_connection_expect_traffic(
            client->connection, (int64_t)MIN(frame->registered->silence_ms, (uint64_t)DAY_MS));
        report_new_ca(client);
        plan_renewal(client);
        server_certificate_renew_soon(client->server_certificate);
    }
    client->handlers->on_frame(client->context, frame);
}

static bool token_names_another_ca(const struct master_client *client)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_certificate(client->credential.ca, digest);
    return client->settings.join_token && !text_equal(digest, client->token_pin);
}

/* Chooses what to show the master next time. Fails if nothing is left to try. */
static int recover(struct master_client *client, const struct master_connection_failure *failure,
                   struct error *err)
{
    bool joining = client->new_key != NULL;
    bool certificate_refused = !joining && failure->code == REFUSAL_CODE_UNAUTHENTICATED;
    if (certificate_refused && client->settings.join_token && !client->just_joined)
        return dial_with(client, NULL, err);
    if (refusal_is_final(failure->code) || (failure->untrusted && !client->credential.key))
        return error_set(err, "%s%s", failure->message,
                         certificate_refused ? "; start the agent with a new --join_token" : "");
    /* An agent that has joined never stops over an untrusted peer at the master's address, since
     * the master may come back. */
    if (failure->untrusted && joining)
        return dial_with(client, &client->credential, err);
    if (failure->untrusted && token_names_another_ca(client))
        return dial_with(client, NULL, err);
    return 0;
}

static void on_down(void *argument, const struct master_connection_failure *failure)
{
    struct master_client *client = argument;
    struct error err;
    client->registered = false;
    client->handlers->on_down(client->context);
    if (recover(client, failure, &err) < 0) {
        give_up(client, err.text);
    } else if (!text_equal(client->last_error, failure->message)) {
        replace_string(&client->last_error, failure->message);
        log_warn("no master reason=%s effect=tasks keep running; trying again", failure->message);
    }
}

static int choose_first_credential(struct master_client *client, struct error *err)
{
    const char *token = client->settings.join_token;
    AUTO_FREE char *directory = xasprintf("%s/tls", client->settings.work_dir);
    if (token && join_token_read_pin(token, client->token_pin, err) < 0)
        return error_in_flag(err, "join_token");
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    AUTO_FREE char *pem = file_read_text(client->path, err);
    if (pem && adopt(client, pem, err) == 0)
        return 0;
    if (token)
        return dial_with(client, NULL, err);
    if (!pem && err->sys == ENOENT)
        return error_set(err, "this agent has not joined a cluster yet: run `masterctl token "
                              "create` on the master's host, and pass the result as --join_token");
    return error_wrap(err, "pass a --join_token to replace %s", client->path);
}

bool master_client_ask(struct master_client *client, const Frame *frame,
                       master_connection_answer_fn *on_answer, void *context)
{
    if (!client->registered || !master_connection_is_up(client->connection))
        return false;
    master_connection_request(client->connection, frame, on_answer, context);
    return true;
}

static bool ask_master(void *client, const Frame *frame, master_connection_answer_fn *on_answer,
                       void *argument)
{
    return master_client_ask(client, frame, on_answer, argument);
}

struct master_client *master_client_create(struct event_base *base,
                                           const struct master_client_settings *settings,
                                           const struct master_client_handlers *handlers,
                                           void *context, struct error *err)
{
    static const struct master_connection_handlers connection_handlers = { .on_up = on_up,
                                                                           .on_frame = on_frame,
                                                                           .on_down = on_down };
    struct master_client *client =
        NEW(struct master_client, .settings = *settings, .handlers = handlers, .context = context,
            .path = master_client_credential_path(settings->work_dir), .disk = worker_create(base));
    client->renewal = evtimer_new(base, on_renewal_due, client);
    client->server_certificate = server_certificate_create(
        base, (struct server_certificate_owner){
                  .context = client, .ask_master = ask_master, .on_change = announce_credential });
    if (destination_parse(&client->destination, settings->master, err) < 0 ||
        choose_first_credential(client, err) < 0) {
        master_client_destroy(client);
        return NULL;
    }
    client->connection = master_connection_create(
        base, &client->destination, settings->max_backoff_ms, &connection_handlers, client);
    return client;
}

void master_client_destroy(struct master_client *client)
{
    if (!client)
        return;
    master_connection_destroy(client->connection);
    client->connection = NULL;
    worker_destroy(client->disk);
    event_free(client->renewal);
    server_certificate_destroy(client->server_certificate);
    destination_free(&client->destination);
    credential_free(&client->credential);
    EVP_PKEY_free(client->new_key);
    X509_free(client->new_ca);
    free(client->last_error);
    free(client->path);
    free(client);
}

void master_client_send(struct master_client *client, const Frame *frame)
{
    master_connection_send(client->connection, frame);
}

size_t master_client_backlog(const struct master_client *client)
{
    return client->connection ? master_connection_backlog(client->connection) : 0;
}

void master_client_flush(struct master_client *client)
{
    master_connection_flush(client->connection);
}
