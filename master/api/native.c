#include "master/api/native.h"

#include <arpa/inet.h>
#include <assert.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/loop/worker.h"
#include "common/net/socket_owner.h"
#include "common/net/tls.h"
#include "master/api/standby.h"
#include "master/auth/local_users.h"
#include "master/auth/logins.h"

enum { UNAUTHENTICATED_FRAME_SIZE = 16 * KIB, TURN_MS = 5 };
/* An agent wraps what executors send, and its registration adds up all that it runs. */
enum { AGENT_FRAME_FIELDS = 16 * PB_MAX_FIELDS };

struct native_session {
    struct transport transport;
    struct server *server;
    struct connection *connection; /* NULL once closed */
    struct peer *peer;             /* once it has been welcomed */
    struct link closed_link;
    struct leader_waiter waiter; /* is on the server's list while no leader is known */
    Frame *hello;                /* is kept during that wait */
    struct budget_charge charge; /* for a frame that has arrived in part */
    struct http_waiter large_frame;

    /* The worker thread owns these members while `identifying` is set. */
    bool identifying;
    struct work_item lookup;
    uid_t uid;
    struct identity identity;
    int lookup_result;
    struct error *lookup_error;
};

/* Ends the session. It is freed later, because the core or a look-up may still be using it. */
static void retire(struct native_session *session)
{
    session->connection = NULL;
    session->peer = NULL;
    standby_end_wait(&session->waiter);
    list_remove(&session->large_frame.link);
    memory_budget_release(http_budget(session->server->http), &session->charge);
    if (!session->identifying)
        list_append(&session->server->closed_sessions, &session->closed_link);
    server_settle_soon(session->server);
}

void native_free_closed(struct server *server)
{
    LIST_DRAIN (session, &server->closed_sessions, struct native_session, closed_link) {
        list_remove(&session->closed_link);
        pb_free(session->hello);
        free(session);
    }
}

struct stream *native_stream(void *connection)
{
    const struct native_session *session =
        CONTAINER_OF((struct transport *)connection, struct native_session, transport);
    return connection_info(session->connection)->stream;
}

static void send_frame(struct transport *transport, const Frame *frame)
{
    struct native_session *session = CONTAINER_OF(transport, struct native_session, transport);
    frame_send(connection_info(session->connection)->stream, frame);
    connection_wrote(session->connection);
}

static size_t backlog(struct transport *transport)
{
    struct native_session *session = CONTAINER_OF(transport, struct native_session, transport);
    return stream_backlog(connection_info(session->connection)->stream);
}

static void close_connection(struct transport *transport, const Refusal *refusal)
{
    struct native_session *session = CONTAINER_OF(transport, struct native_session, transport);
    if (refusal)
        connection_refuse(session->connection, refusal->code, refusal->message);
    else
        connection_close(session->connection);
    retire(session);
}

static void refuse(struct native_session *session, RefusalCode code, const char *message)
{
    if (session->peer)
        master_disconnect(session->server->master, session->peer, false, clock_now());
    connection_refuse(session->connection, code, message);
    retire(session);
}

static uint32_t version_for(const Hello *hello)
{
    return MIN(hello->max_version, (uint32_t)PROTOCOL_MAX);
}

/* Returns the Unix socket's path for an unauthenticated peer on this host, and otherwise NULL. */
static const char *socket_for(const struct native_session *session)
{
    uid_t owner;
    return session->identity.kind == IDENTITY_UNAUTHENTICATED &&
                   socket_owner(stream_fd(connection_info(session->connection)->stream), &owner)
               ? session->server->socket_path
               : NULL;
}

static void welcome(struct native_session *session, const Frame *hello)
{
    assert(!session->peer);
    struct server *server = session->server;
    struct identity *identity = &session->identity;
    struct stream *stream = connection_info(session->connection)->stream;
    char proof[DIGEST_TEXT_SIZE] = "";
    struct error err;
    RefusalCode code = 0;
    if (hello->hello->login && identity->kind == IDENTITY_UNAUTHENTICATED && stream_tls(stream))
        code = logins_check(server->master, server->passwords, stream_tls(stream),
                            hello->hello->login, identity, proof, &err);
    if (identity->kind == IDENTITY_AGENT &&
        master_check_agent_expiry(server->master, identity, clock_now(), &err) < 0)
        code = REFUSAL_CODE_UNAUTHENTICATED;
    if (code) {
        refuse(session, code, err.text);
        return;
    }
    session->peer =
        master_connect(server->master, identity, &session->transport, clock_now(), &err);
    if (!session->peer) {
        refuse(session, REFUSAL_CODE_UNAUTHENTICATED, err.text);
        return;
    }
    if (connection_charge(session->connection, identity, &err) < 0) {
        refuse(session, REFUSAL_CODE_LIMIT, err.text);
        return;
    }
    /* An unauthenticated peer stays under the handshake's limits: all that it may do is join. */
    bool is_unauthenticated = identity->kind == IDENTITY_UNAUTHENTICATED;
    if (!is_unauthenticated)
        connection_admit(session->connection);
    /* Many users share an agent. The core bounds what waits for it, and pings find a dead one. */
    if (identity->kind == IDENTITY_AGENT)
        connection_allow_stalls(session->connection);
    send_frame(
        &session->transport,
        FRAME(WELCOME, COPY(request, hello),
              .welcome = MSG(Welcome, .version = version_for(hello->hello),
                             .software = MEZZO_SOFTWARE, .caller = text_or(identity->name, NULL),
                             .master = BORROW(master_info(server->master)),
                             .proof = text_or(proof, NULL), .socket_path = socket_for(session),
                             .term = BORROW(master_term(server->master)))));
}

static void refuse_as_standby(struct native_session *session)
{
    AUTO_ARENA struct arena arena = { 0 };
    Refusal *refusal = standby_refusal(session->server, &arena);
    refusal->socket_path = socket_for(session);
    send_frame(&session->transport, FRAME(REFUSAL, .refusal = refusal));
    close_connection(&session->transport, NULL);
}

static void on_leader_change(struct leader_waiter *waiter, bool timed_out)
{
    struct native_session *session = CONTAINER_OF(waiter, struct native_session, waiter);
    if (server_leads(session->server)) {
        standby_end_wait(waiter);
        connection_set_paused(session->connection, false);
        welcome(session, session->hello);
    } else if (!timed_out &&
               standby_expects_leader(session->server, session->hello->hello->unreachable_leader)) {
        standby_wait(session->server, waiter);
    } else {
        refuse_as_standby(session);
    }
}

static void handle_hello(struct native_session *session, const Frame *frame)
{
    struct error err;
    if (frame->body_case != FRAME_BODY_HELLO) {
        refuse(session, REFUSAL_CODE_MALFORMED, "the first frame must be `hello`");
        return;
    }
    const Hello *hello = frame->hello;
    uint32_t version = version_for(hello);
    if (version < PROTOCOL_MIN || version < hello->min_version) {
        error_set(&err,
                  "no protocol version in common: the caller (%.100s) speaks %u to %u, and the "
                  "master (%s) speaks %d to %d; upgrade the older one",
                  text_or(hello->software, "unnamed"), hello->min_version, hello->max_version,
                  MEZZO_SOFTWARE, PROTOCOL_MIN, PROTOCOL_MAX);
        refuse(session, REFUSAL_CODE_VERSION, err.text);
        return;
    }
    if (server_leads(session->server)) {
        welcome(session, frame);
        return;
    }
    session->hello = pb_clone(frame, NULL);
    session->waiter.on_change = on_leader_change;
    connection_set_paused(session->connection, true);
    on_leader_change(&session->waiter, false);
}

static void account_for_input(struct native_session *session, size_t size)
{
    const struct server *server = session->server;
    struct error err;
    if (memory_budget_check_size(size, FRAMES_IN_THE_MEMORY_LIMIT, &err) < 0) {
        error_wrap(&err, "a frame is refused");
        refuse(session,
               session->identity.kind == IDENTITY_AGENT ? REFUSAL_CODE_LIMIT
                                                        : REFUSAL_CODE_MALFORMED,
               err.text);
    } else if (!memory_budget_charge(http_budget(server->http), &session->charge,
                                     session->identity.name, size,
                                     server->options.max_frame_size)) {
        refuse(session, REFUSAL_CODE_LIMIT,
               "too many large frames are arriving at once (--max_frame_size); try again");
    }
}

static bool has_large_frame(struct evbuffer *input)
{
    uint32_t header;
    return evbuffer_get_length(input) > HTTP_SMALL_BODY &&
           evbuffer_copyout(input, &header, sizeof(header)) > 0 &&
           ntohl(header) > HTTP_SMALL_BODY &&
           evbuffer_get_length(input) >= sizeof(header) + ntohl(header);
}

static bool serve_one_frame(struct native_session *session, struct instant now)
{
    struct server *server = session->server;
    bool known = session->peer && session->identity.kind != IDENTITY_UNAUTHENTICATED;
    bool is_agent = known && session->identity.kind == IDENTITY_AGENT;
    struct frame_limits limits = {
        .max_bytes = known ? (size_t)server->options.max_frame_size : UNAUTHENTICATED_FRAME_SIZE,
        .max_fields = is_agent ? AGENT_FRAME_FIELDS : PB_MAX_FIELDS,
    };
    AUTO_ARENA struct arena arena = { 0 };
    Frame *frame = NULL;
    struct error err;
    struct evbuffer *input = stream_input(connection_info(session->connection)->stream);
    /* An agent never waits for what users send. */
    if (known && !is_agent && has_large_frame(input) &&
        http_wait_for_bulk_decoding(server->http, &session->large_frame))
        return false;
    enum frame_result result = frame_receive(input, limits, &arena, &frame, &err);
    if (result == FRAME_READY)
        memory_budget_release(http_budget(server->http), &session->charge);
    /* The user of `masterctl run` may suspend it. */
    if (result == FRAME_READY && known && frame->body_case == FRAME_BODY_CALL &&
        frame->call->attachment)
        connection_allow_pauses(session->connection);
    if (result == FRAME_READY && session->peer)
        master_receive(server->master, session->peer, frame, now);
    else if (result == FRAME_READY)
        handle_hello(session, frame);
    else if (result == FRAME_INCOMPLETE)
        account_for_input(session, evbuffer_get_length(input));
    else
        /* An agent tries again after LIMIT; any other code would stop it. */
        refuse(session, is_agent ? REFUSAL_CODE_LIMIT : REFUSAL_CODE_MALFORMED, err.text);
    return result == FRAME_READY;
}

static void on_input(void *argument)
{
    struct native_session *session = argument;
    struct instant now = clock_now();
    int64_t turn_ends_ms = now.monotonic_ms + TURN_MS;
    server_settle_soon(session->server);
    while (serve_one_frame(session, now) && session->connection &&
           connection_may_read(session->connection)) {
        now = clock_now();
        if (now.monotonic_ms >= turn_ends_ms) {
            connection_yield(session->connection);
            return;
        }
    }
}

static void on_gone(void *argument, enum close_reason reason)
{
    struct native_session *session = argument;
    /* Nothing lies between the two ends of a Unix socket that could break. */
    bool deliberate =
        reason == CONNECTION_CLOSED_BY_PEER && connection_info(session->connection)->on_unix_socket;
    if (session->peer && reason != CONNECTION_CLOSED_BY_DAEMON)
        master_disconnect(session->server->master, session->peer, deliberate, clock_now());
    retire(session);
}

static void look_up_user(struct work_item *work)
{
    struct native_session *session = CONTAINER_OF(work, struct native_session, lookup);
    session->lookup_result = local_users_identify(&session->server->local_users, session->uid,
                                                  &session->identity, session->lookup_error);
}

static void on_user_known(struct work_item *work)
{
    struct native_session *session = CONTAINER_OF(work, struct native_session, lookup);
    AUTO_FREE struct error *lookup_error = session->lookup_error;
    session->identifying = false;
    if (!session->connection)
        retire(session);
    else if (session->lookup_result < 0)
        refuse(session, REFUSAL_CODE_UNAUTHENTICATED, lookup_error->text);
    else
        connection_set_paused(session->connection, false);
}

void native_serve(struct server *server, struct connection *connection)
{
    static const struct connection_handlers handlers = { .on_input = on_input, .on_gone = on_gone };
    const struct connection_info *info = connection_info(connection);
    struct native_session *session =
        NEW(struct native_session,
            .transport = { .send = send_frame, .close = close_connection, .backlog = backlog },
            .server = server, .connection = connection, .large_frame.connection = connection,
            .uid = info->uid, .lookup = { .run = look_up_user, .done = on_user_known });
    struct error err;
    connection_attach(connection, &handlers, session);
    if (info->on_unix_socket) {
        session->identifying = true;
        session->lookup_error = xmalloc(sizeof(*session->lookup_error));
        connection_set_paused(connection, true);
        worker_submit(server->lookups, &session->lookup);
    } else if (tls_identify_client_or_expired_agent(stream_tls(info->stream), &session->identity,
                                                    &err) < 0) {
        refuse(session, REFUSAL_CODE_UNAUTHENTICATED, err.text);
    }
}
