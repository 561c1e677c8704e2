#include "master/api/native.h"

#include <arpa/inet.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/loop/worker.h"
#include "common/net/socket_owner.h"
#include "common/net/tls.h"
#include "master/api/logins.h"
#include "master/api/standby.h"
#include "master/auth/local_users.h"

enum { STRANGER_FRAME_SIZE = 16 * KIB, TURN_MS = 5 };
/* An agent wraps what executors send, and its registration adds up all that it runs. */
enum { AGENT_FRAME_FIELDS = 16 * PB_MAX_FIELDS };

struct connection {
    struct transport transport;
    struct server *server;
    struct caller *caller; /* NULL once closed */
    struct peer *peer;     /* once it has been welcomed */
    struct link closed_link;
    struct waiter waiter; /* for a leader, with the next */
    Frame *hello;
    struct reservation reservation; /* for a frame that has arrived in part */
    struct http_waiter large_frame;

    /* The worker's while `identifying`. */
    bool identifying;
    struct work_item lookup;
    uid_t uid;
    struct identity identity;
    int verdict;
    struct error *objection;
};

/* Not freed at once: the core or a look-up may still be at work on its behalf. */
static void retire(struct connection *connection)
{
    connection->caller = NULL;
    connection->peer = NULL;
    standby_end_wait(&connection->waiter);
    list_remove(&connection->large_frame.link);
    budget_release(http_budget(connection->server->http), &connection->reservation);
    if (!connection->identifying)
        list_append(&connection->server->closed_connections, &connection->closed_link);
    server_settle_soon(connection->server);
}

void native_free_closed(struct server *server)
{
    LIST_DRAIN (connection, &server->closed_connections, struct connection, closed_link) {
        list_remove(&connection->closed_link);
        pb_free(connection->hello);
        free(connection);
    }
}

static void send_frame(struct transport *transport, const Frame *frame)
{
    struct connection *connection = CONTAINER_OF(transport, struct connection, transport);
    frame_send(caller_facts(connection->caller)->stream, frame);
    caller_wrote(connection->caller);
}

static size_t backlog(struct transport *transport)
{
    struct connection *connection = CONTAINER_OF(transport, struct connection, transport);
    return stream_backlog(caller_facts(connection->caller)->stream);
}

static void close_connection(struct transport *transport, const Refusal *refusal)
{
    struct connection *connection = CONTAINER_OF(transport, struct connection, transport);
    if (refusal)
        caller_refuse(connection->caller, refusal->code, refusal->message);
    else
        caller_close(connection->caller);
    retire(connection);
}

static void refuse(struct connection *connection, RefusalCode code, const char *message)
{
    if (connection->peer)
        master_disconnect(connection->server->master, connection->peer, false, clock_now());
    caller_refuse(connection->caller, code, message);
    retire(connection);
}

static uint32_t version_for(const Hello *hello)
{
    return MIN(hello->max_version, (uint32_t)PROTOCOL_MAX);
}

/* For a caller on this host that has shown nothing; otherwise NULL. */
static const char *socket_for(const struct connection *connection)
{
    uid_t owner;
    return connection->identity.kind == IDENTITY_STRANGER &&
                   socket_owner(stream_fd(caller_facts(connection->caller)->stream), &owner)
               ? connection->server->socket_path
               : NULL;
}

static void welcome(struct connection *connection, const Frame *hello)
{
    struct server *server = connection->server;
    struct identity *identity = &connection->identity;
    struct stream *stream = caller_facts(connection->caller)->stream;
    char proof[DIGEST_TEXT_SIZE] = "";
    struct error err;
    RefusalCode code =
        hello->hello->login && identity->kind == IDENTITY_STRANGER && stream_tls(stream)
            ? login_check(server, stream_tls(stream), hello->hello->login, identity, proof, &err)
            : 0;
    if (identity->kind == IDENTITY_AGENT &&
        master_check_agent_expiry(server->master, identity, clock_now(), &err) < 0)
        code = REFUSAL_CODE_UNAUTHENTICATED;
    connection->peer =
        code ? NULL
             : master_connect(server->master, identity, &connection->transport, clock_now(), &err);
    if (!connection->peer) {
        refuse(connection, code ? code : REFUSAL_CODE_UNAUTHENTICATED, err.text);
        return;
    }
    if (caller_charge(connection->caller, identity, &err) < 0) {
        refuse(connection, REFUSAL_CODE_LIMIT, err.text);
        return;
    }
    /* A stranger stays under the handshake's limits: all that it may do is join. */
    bool is_stranger = identity->kind == IDENTITY_STRANGER;
    if (!is_stranger)
        caller_admit(connection->caller);
    /* Many users share an agent. The core bounds what waits for it, and pings find a dead one. */
    if (identity->kind == IDENTITY_AGENT)
        caller_allow_stalls(connection->caller);
    send_frame(
        &connection->transport,
        FRAME(WELCOME, COPY(request, hello),
              .welcome = MSG(Welcome, .version = version_for(hello->hello),
                             .software = MEZZO_SOFTWARE, .caller = text_or(identity->name, NULL),
                             .master = BORROW(master_info(server->master)),
                             .proof = text_or(proof, NULL), .socket_path = socket_for(connection),
                             .term = BORROW(master_term(server->master)))));
}

static void turn_away(struct connection *connection)
{
    AUTO_ARENA struct arena arena = { 0 };
    Refusal *refusal = standby_refusal(connection->server, &arena);
    refusal->socket_path = socket_for(connection);
    send_frame(&connection->transport, FRAME(REFUSAL, .refusal = refusal));
    close_connection(&connection->transport, NULL);
}

static void on_leader_news(struct waiter *waiter, bool is_last)
{
    struct connection *connection = CONTAINER_OF(waiter, struct connection, waiter);
    if (server_leads(connection->server)) {
        standby_end_wait(waiter);
        caller_set_paused(connection->caller, false);
        welcome(connection, connection->hello);
    } else if (!is_last && standby_is_worth_a_wait(connection->server,
                                                   connection->hello->hello->unreachable_leader)) {
        standby_wait(connection->server, waiter);
    } else {
        turn_away(connection);
    }
}

static void greet(struct connection *connection, const Frame *frame)
{
    struct error err;
    if (frame->body_case != FRAME_BODY_HELLO) {
        refuse(connection, REFUSAL_CODE_MALFORMED, "the first frame must be `hello`");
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
        refuse(connection, REFUSAL_CODE_VERSION, err.text);
        return;
    }
    if (server_leads(connection->server)) {
        welcome(connection, frame);
        return;
    }
    connection->hello = pb_clone(frame, NULL);
    connection->waiter.on_news = on_leader_news;
    caller_set_paused(connection->caller, true);
    on_leader_news(&connection->waiter, false);
}

static void account_for_input(struct connection *connection, size_t size)
{
    const struct server *server = connection->server;
    struct error err;
    if (budget_check_size(size, FRAMES_IN_THE_MEMORY_LIMIT, &err) < 0) {
        error_wrap(&err, "a frame is refused");
        refuse(connection,
               connection->identity.kind == IDENTITY_AGENT ? REFUSAL_CODE_LIMIT
                                                           : REFUSAL_CODE_MALFORMED,
               err.text);
    } else if (!budget_reserve(http_budget(server->http), &connection->reservation,
                               connection->identity.name, size, server->options.max_frame_size)) {
        refuse(connection, REFUSAL_CODE_LIMIT,
               "too many large frames are arriving at once (--max_frame_size); try again");
    }
}

static bool holds_large_frame(struct evbuffer *input)
{
    uint32_t header;
    return evbuffer_get_length(input) > HTTP_SMALL_BODY &&
           evbuffer_copyout(input, &header, sizeof(header)) > 0 &&
           ntohl(header) > HTTP_SMALL_BODY &&
           evbuffer_get_length(input) >= sizeof(header) + ntohl(header);
}

static bool serve_one_frame(struct connection *connection, struct instant now)
{
    struct server *server = connection->server;
    bool known = connection->peer && connection->identity.kind != IDENTITY_STRANGER;
    bool is_agent = known && connection->identity.kind == IDENTITY_AGENT;
    struct frame_limits limits = { known ? (size_t)server->options.max_frame_size
                                         : STRANGER_FRAME_SIZE,
                                   is_agent ? AGENT_FRAME_FIELDS : PB_MAX_FIELDS };
    AUTO_ARENA struct arena arena = { 0 };
    Frame *frame = NULL;
    struct error err;
    struct evbuffer *input = stream_input(caller_facts(connection->caller)->stream);
    /* An agent never waits for what users send. */
    if (known && !is_agent && holds_large_frame(input) &&
        http_wait_for_bulk_decoding(server->http, &connection->large_frame))
        return false;
    enum frame_result result = frame_receive(input, limits, &arena, &frame, &err);
    if (result == FRAME_READY)
        budget_release(http_budget(server->http), &connection->reservation);
    /* The user of `masterctl run` may suspend it. */
    if (result == FRAME_READY && known && frame->body_case == FRAME_BODY_CALL &&
        frame->call->attachment)
        caller_allow_pauses(connection->caller);
    if (result == FRAME_READY && connection->peer)
        master_receive(server->master, connection->peer, frame, now);
    else if (result == FRAME_READY)
        greet(connection, frame);
    else if (result == FRAME_INCOMPLETE)
        account_for_input(connection, evbuffer_get_length(input));
    else
        /* An agent tries again after LIMIT; any other code would stop it. */
        refuse(connection, is_agent ? REFUSAL_CODE_LIMIT : REFUSAL_CODE_MALFORMED, err.text);
    return result == FRAME_READY;
}

static void on_input(void *argument)
{
    struct connection *connection = argument;
    struct instant now = clock_now();
    int64_t turn_ends_ms = now.monotonic_ms + TURN_MS;
    server_settle_soon(connection->server);
    while (serve_one_frame(connection, now) && connection->caller &&
           caller_may_read(connection->caller)) {
        now = clock_now();
        if (now.monotonic_ms >= turn_ends_ms) {
            caller_yield(connection->caller);
            return;
        }
    }
}

static void on_gone(void *argument, enum departure how)
{
    struct connection *connection = argument;
    /* Nothing lies between the two ends of a Unix socket that could break. */
    bool deliberate = how == CALLER_LEFT && caller_facts(connection->caller)->on_unix_socket;
    if (connection->peer && how != CALLER_SHUT_OUT)
        master_disconnect(connection->server->master, connection->peer, deliberate, clock_now());
    retire(connection);
}

static void look_up_user(struct work_item *job)
{
    struct connection *connection = CONTAINER_OF(job, struct connection, lookup);
    connection->verdict = identify_local_user(&connection->server->options, connection->uid,
                                              &connection->identity, connection->objection);
}

static void on_user_known(struct work_item *job)
{
    struct connection *connection = CONTAINER_OF(job, struct connection, lookup);
    AUTO_FREE struct error *objection = connection->objection;
    connection->identifying = false;
    if (!connection->caller)
        retire(connection);
    else if (connection->verdict < 0)
        refuse(connection, REFUSAL_CODE_UNAUTHENTICATED, objection->text);
    else
        caller_set_paused(connection->caller, false);
}

void native_serve(struct server *server, struct caller *caller)
{
    static const struct caller_handlers handlers = { on_input, on_gone };
    const struct caller_facts *facts = caller_facts(caller);
    struct connection *connection =
        NEW(struct connection, .transport = { send_frame, close_connection, backlog },
            .server = server, .caller = caller, .large_frame.caller = caller, .uid = facts->uid,
            .lookup = { .run = look_up_user, .done = on_user_known });
    struct error err;
    caller_attach(caller, &handlers, connection);
    if (facts->on_unix_socket) {
        connection->identifying = true;
        connection->objection = xmalloc(sizeof(*connection->objection));
        caller_set_paused(caller, true);
        worker_submit(server->lookups, &connection->lookup);
    } else if (tls_identify_client_or_expired_agent(stream_tls(facts->stream),
                                                    &connection->identity, &err) < 0) {
        refuse(connection, REFUSAL_CODE_UNAUTHENTICATED, err.text);
    }
}
