#include "master/api/standby_proxy.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/connector.h"
#include "common/loop/worker.h"
#include "common/net/tunnel.h"
#include "master/api/standby.h"
#include "master/auth/local_users.h"
#include "master/auth/signing.h"

struct proxy_session {
    struct server *server;
    struct connection *connection; /* NULL once closed */
    struct leader_waiter waiter;
    MasterInfo *leader; /* the last that was dialled */
    char *error;        /* why that leader could not be reached; or NULL */
    struct connector *connector;
    struct tunnel *tunnel;
    struct event *cleanup; /* frees the session in a later callback */
    struct link link;

    /* The worker thread owns these members while `is_identifying` is set. */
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
    tunnel_destroy(session->tunnel);
    event_free(session->cleanup);
    pb_free(session->leader);
    free(session->error);
    free(session);
}

static void disconnect_leader(struct proxy_session *session)
{
    connector_stop(session->connector);
    tunnel_stop(session->tunnel);
}

/* Ends a session whose connection has been closed, or passed on. */
static void retire(struct proxy_session *session)
{
    disconnect_leader(session);
    standby_end_wait(&session->waiter);
    session->connection = NULL;
    if (!session->is_identifying)
        event_soon(session->cleanup);
}

static void refuse(struct proxy_session *session, RefusalCode code, const char *message)
{
    connection_refuse(session->connection, code, message);
    retire(session);
}

/* Serves the connection here if this master now leads. Otherwise it dials the leader, waits for
 * one, or refuses. */
static void route_session(struct leader_waiter *waiter, bool timed_out)
{
    struct proxy_session *session = CONTAINER_OF(waiter, struct proxy_session, waiter);
    struct server *server = session->server;
    const MasterInfo *leader = server->leader;
    const char *failed = session->error ? session->leader->id : NULL;
    AUTO_ARENA struct arena arena = { 0 };
    if (server_leads(server)) {
        struct connection *connection = session->connection;
        retire(session);
        connection_set_paused(connection, false);
        connection_redispatch(connection);
    } else if (leader && !text_equal(leader->id, failed)) {
        standby_end_wait(waiter);
        pb_free(session->leader);
        session->leader = pb_clone(leader, NULL);
        replace_string(&session->error, NULL);
        connector_start(session->connector, &(struct target){ .host = leader->address->ip,
                                                              .port = (uint16_t)leader->port,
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
    disconnect_leader(session);
    session->error = xasprintf("this master stands by, and cannot reach the leader at %s:%u: %s",
                               session->leader->hostname, session->leader->port, cause);
    route_session(&session->waiter, false);
}

static void on_cleanup(CALLBACK_OF(session))
{
    destroy(session);
}

static int verify_leader(void *argument, SSL *tls, struct error *err)
{
    const struct proxy_session *session = argument;
    return tls_check_master(tls, session->leader->hostname, "", err);
}

static void on_tunnel_end(void *argument, const char *cause)
{
    struct proxy_session *session = argument;
    if (!tunnel_is_open(session->tunnel)) {
        fail(session, cause);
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
    AUTO_CREDENTIAL struct credential made = { .key = key_generate() };
    made.certificate = certificate_issue(ca, made.key, &subject, err);
    if (!made.certificate)
        return NULL;
    SSL_CTX *context = tls_client_context(&(struct credential){ .key = made.key,
                                                                .certificate = made.certificate,
                                                                .ca = ca->certificate },
                                          err);
    if (!context)
        return NULL;
    bool is_http = connection_info(session->connection)->protocol == CONNECTION_HTTP;
    SSL *tls = tls_new_client(context, is_http ? HTTP_ALPN : FRAMES_ALPN);
    SSL_CTX_free(context);
    return tls;
}

static void on_connected(void *argument, int fd, const char *error)
{
    struct proxy_session *session = argument;
    struct error err;
    SSL *tls = fd < 0 ? NULL : create_tls_for_user(session, &err);
    if (!tls) {
        close_if_open(&fd);
        fail(session, error ? error : err.text);
        return;
    }
    tunnel_start(session->tunnel, fd, tls, DIAL_TIMEOUT_MS);
}

static void on_input(void *argument)
{
    struct proxy_session *session = argument;
    tunnel_resume_upstream(session->tunnel);
    evbuffer_add_buffer(stream_output(tunnel_upstream(session->tunnel)),
                        stream_input(connection_info(session->connection)->stream));
    tunnel_throttle_client(session->tunnel);
}

static void on_gone(void *argument, enum close_reason reason)
{
    struct proxy_session *session = argument;
    /* Only this end can tell that the process has left, rather than its connection broken. */
    if (tunnel_is_open(session->tunnel) && reason == CONNECTION_CLOSED_BY_PEER &&
        connection_info(session->connection)->protocol == CONNECTION_FRAMES)
        frame_send(tunnel_upstream(session->tunnel), FRAME(GOODBYE, .goodbye = MSG(Empty)));
    tunnel_flush(session->tunnel);
    retire(session);
}

static void look_up_user(struct work_item *work)
{
    struct proxy_session *session = CONTAINER_OF(work, struct proxy_session, lookup);
    session->lookup_result = local_users_identify(&session->server->local_users, session->uid,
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

void standby_proxy_serve(struct server *server, struct connection *connection)
{
    static const struct connection_handlers handlers = { .on_input = on_input, .on_gone = on_gone };
    static const struct tunnel_handlers tunnel_handlers = { .verify = verify_leader,
                                                            .on_end = on_tunnel_end };
    struct proxy_session *session =
        NEW(struct proxy_session, .server = server, .connection = connection,
            .waiter.on_change = route_session, .is_identifying = true,
            .lookup = { .run = look_up_user, .done = on_user_known },
            .uid = connection_info(connection)->uid);
    session->connector = connector_create(server->base, on_connected, session);
    session->tunnel = tunnel_create(server->base, connection, &tunnel_handlers, session);
    session->cleanup = evtimer_new(server->base, on_cleanup, session);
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
            on_tunnel_end(session, "another master leads now");
    }
}

void standby_proxy_free(struct server *server)
{
    LIST_DRAIN (session, &server->proxy_sessions, struct proxy_session, link)
        destroy(session);
}
