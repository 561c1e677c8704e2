#include "master/api/standby_proxy.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/connector.h"
#include "common/loop/worker.h"
#include "master/api/standby.h"
#include "master/auth/local_users.h"
#include "master/auth/signing.h"

enum { MAX_UNSENT = MIB };

struct proxy_session {
    struct server *server;
    struct caller *connection; /* NULL once closed */
    struct leader_waiter waiter;
    MasterInfo *leader; /* the last that was dialled */
    char *error;        /* with that one */
    struct connector *connector;
    struct stream *upstream;
    bool is_open;
    struct event *timer; /* for the handshake, and then for the end */
    struct link link;

    /* The worker's while `is_identifying`. */
    bool is_identifying;
    struct work_item lookup;
    uid_t uid;
    struct identity identity;
    int lookup_result;
    struct error lookup_error;
};

static void destroy(struct proxy_session *session)
{
    list_remove(&session->link);
    connector_destroy(session->connector);
    stream_destroy(session->upstream);
    event_free(session->timer);
    pb_free(session->leader);
    free(session->error);
    free(session);
}

static void hang_up(struct proxy_session *session)
{
    event_del(session->timer);
    connector_stop(session->connector);
    stream_destroy(session->upstream);
    session->upstream = NULL;
}

/* The caller has been closed, or handed on. */
static void retire(struct proxy_session *session)
{
    hang_up(session);
    standby_end_wait(&session->waiter);
    session->connection = NULL;
    if (!session->is_identifying)
        event_soon(session->timer);
}

static void refuse(struct proxy_session *session, RefusalCode code, const char *message)
{
    caller_refuse(session->connection, code, message);
    retire(session);
}

static void route_session(struct leader_waiter *waiter, bool timed_out)
{
    struct proxy_session *session = CONTAINER_OF(waiter, struct proxy_session, waiter);
    struct server *server = session->server;
    const MasterInfo *leader = server->leader;
    const char *failed = session->error ? session->leader->id : NULL;
    AUTO_ARENA struct arena arena = { 0 };
    if (server_leads(server)) {
        struct caller *connection = session->connection;
        retire(session);
        connection_set_paused(connection, false);
        server_on_arrival(server, connection);
    } else if (leader && !text_equal(leader->id, failed)) {
        standby_end_wait(waiter);
        pb_free(session->leader);
        session->leader = pb_clone(leader, NULL);
        replace_string(&session->error, NULL);
        connector_start(session->connector,
                        &(struct target){ NULL, leader->address->ip, (uint16_t)leader->port,
                                          .is_one_of_several = true });
    } else if (!timed_out && standby_expects_leader(server, failed)) {
        standby_wait(server, waiter);
    } else {
        refuse(session, REFUSAL_CODE_UNAVAILABLE,
               leader ? session->error : standby_refusal(server, &arena)->message);
    }
}

static void fail(struct proxy_session *session, const char *cause)
{
    hang_up(session);
    session->error = xasprintf("this master stands by, and cannot reach the leader at %s:%u: %s",
                               session->leader->hostname, session->leader->port, cause);
    route_session(&session->waiter, false);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct proxy_session *session = argument;
    if (session->connection)
        fail(session, "it did not finish the TLS handshake");
    else
        destroy(session);
}

static void on_secure(void *argument)
{
    struct proxy_session *session = argument;
    struct error err;
    if (tls_check_master(stream_tls(session->upstream), session->leader->hostname, "", &err) < 0) {
        fail(session, err.text);
        return;
    }
    event_del(session->timer);
    session->is_open = true;
    connection_set_paused(session->connection, false);
}

static void on_upstream_input(void *argument)
{
    struct proxy_session *session = argument;
    evbuffer_add_buffer(stream_output(caller_facts(session->connection)->stream),
                        stream_input(session->upstream));
    connection_wrote(session->connection);
    /* on_input is called when the caller has caught up. */
    stream_set_reading(session->upstream, !connection_is_backed_up(session->connection));
}

static void on_upstream_sent(void *argument)
{
    struct proxy_session *session = argument;
    if (session->is_open && stream_backlog(session->upstream) < MAX_UNSENT)
        connection_set_paused(session->connection, false);
}

static void on_upstream_end(void *argument, const char *error)
{
    struct proxy_session *session = argument;
    if (!session->is_open) {
        fail(session, text_or(error, "it closed the connection"));
        return;
    }
    connection_close(session->connection);
    retire(session);
}

static SSL *create_tls_for_user(const struct proxy_session *session, struct error *err)
{
    const struct credential *ca = signing_ca(session->server->keyring);
    struct identity subject = session->identity;
    subject.is_vouched_for = true;
    subject.expires_ms = clock_now().wall_ms + HOUR_MS; /* for a leader whose clock is ahead */
    AUTO_CREDENTIAL struct credential made = { key_generate() };
    made.certificate = certificate_issue(ca, made.key, &subject, err);
    SSL_CTX *context =
        made.certificate
            ? tls_client_context(
                  &(struct credential){ made.key, made.certificate, ca->certificate }, err)
            : NULL;
    bool is_http = caller_facts(session->connection)->protocol == CALLER_HTTP;
    SSL *tls = context ? tls_call(context, is_http ? HTTP_ALPN : FRAMES_ALPN) : NULL;
    SSL_CTX_free(context);
    return tls;
}

static void on_connected(void *argument, int fd, const char *error)
{
    static const struct stream_handlers handlers = { on_secure, on_upstream_input, on_upstream_sent,
                                                     on_upstream_end };
    struct proxy_session *session = argument;
    struct error err;
    SSL *tls = fd < 0 ? NULL : create_tls_for_user(session, &err);
    if (!tls) {
        close_if_open(&fd);
        fail(session, error ? error : err.text);
        return;
    }
    session->upstream = stream_create(session->server->base, fd, tls, &handlers, session);
    event_after(session->timer, DIAL_TIMEOUT_MS);
}

static void on_input(void *argument)
{
    struct proxy_session *session = argument;
    stream_set_reading(session->upstream, true);
    evbuffer_add_buffer(stream_output(session->upstream),
                        stream_input(caller_facts(session->connection)->stream));
    connection_set_paused(session->connection, stream_backlog(session->upstream) >= MAX_UNSENT);
}

static void on_gone(void *argument, enum departure reason)
{
    struct proxy_session *session = argument;
    /* Only this end can tell that the process has left, rather than its connection broken. */
    if (session->is_open && reason == CONNECTION_CLOSED_BY_PEER &&
        caller_facts(session->connection)->protocol == CONNECTION_FRAMES)
        frame_send(session->upstream, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    if (session->is_open)
        stream_flush(session->upstream);
    retire(session);
}

static void look_up_user(struct work_item *work)
{
    struct proxy_session *session = CONTAINER_OF(work, struct proxy_session, lookup);
    session->lookup_result = local_users_identify(&session->server->options, session->uid,
                                                  &session->identity, &session->lookup_error);
}

static void on_user_known(struct work_item *work)
{
    struct proxy_session *session = CONTAINER_OF(work, struct proxy_session, lookup);
    session->is_identifying = false;
    if (!session->connection) {
        retire(session);
    } else if (session->lookup_result < 0) {
        refuse(session, REFUSAL_CODE_UNAUTHENTICATED, session->lookup_error.text);
    } else if (connection_charge(session->connection, &session->identity, &session->lookup_error) <
               0) {
        refuse(session, REFUSAL_CODE_LIMIT, session->lookup_error.text);
    } else {
        connection_admit(session->connection);
        route_session(&session->waiter, false);
    }
}

void standby_proxy_serve(struct server *server, struct caller *connection)
{
    static const struct connection_handlers handlers = { on_input, on_gone };
    struct proxy_session *session =
        NEW(struct proxy_session, server, connection, { route_session }, .is_identifying = true,
            .lookup = { look_up_user, on_user_known }, .uid = caller_facts(connection)->uid);
    session->connector = connector_create(server->base, on_connected, session);
    session->timer = evtimer_new(server->base, on_timer, session);
    list_append(&server->proxy_sessions, &session->link);
    connection_attach(connection, &handlers, session);
    connection_set_paused(connection, true);
    worker_submit(server->lookups, &session->lookup);
}

void standby_proxy_drop_stale(struct server *server)
{
    const MasterInfo *leader = server->leader;
    if (!leader && !server_leads(server))
        return;
    LIST_EACH (session, &server->proxy_sessions, struct proxy_session, link) {
        if (session->connection && session->leader && !session->error &&
            !(leader && text_equal(leader->id, session->leader->id)))
            on_upstream_end(session, "another master leads now");
    }
}

void standby_proxy_free(struct server *server)
{
    LIST_DRAIN (session, &server->proxy_sessions, struct proxy_session, link)
        destroy(session);
}
