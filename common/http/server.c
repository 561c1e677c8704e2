/* Identifies each connection's client, and reads each request until it reaches its handler. */
#include <assert.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/internal.h"
#include "common/http/origin_check.h"
#include "common/net/socket_owner.h"
#include "common/net/tls.h"

enum {
    MAX_PUBLIC_BODY = 16 * KIB,
    LEAST_PROGRESS = 64 * KIB, /* of a body, within each --stall_timeout */
    STEPS_PER_TURN = 64
};

static void release_request(struct http_session *session)
{
    struct http_server *server = session->server;
    memory_budget_release(&server->budget, &session->charge);
    session->timed_bytes = 0;
    buf_free(&session->request.body);
    arena_free(&session->request.arena);
    session->request = (struct http_request){ .context = server->context,
                                              .client = &session->client,
                                              .head = http_reader_head(session->reader) };
}

static void destroy(struct http_session *session)
{
    release_request(session);
    list_remove(&session->link);
    event_free(session->timer);
    http_reader_destroy(session->reader);
    buf_free(&session->headers);
    free(session->client.identity_error);
    free(session);
}

/* Ends the session. It is freed later, because a handler or a worker may still be using the
 * request. */
static void retire(struct http_session *session)
{
    session->connection = NULL;
    list_remove(&session->deferred_link);
    event_del(session->timer);
    if (!session->run)
        event_soon(session->timer);
}

void http_close(struct http_session *session)
{
    connection_close(session->connection);
    retire(session);
}

static void admit(struct http_session *session)
{
    session->admitted = true;
    connection_admit(session->connection);
}

static void refuse_slow_request(struct http_session *session)
{
    const struct listener_limits *limits = session->server->limits;
    bool was_deferred = session->deferred_link.list != NULL;
    list_remove(&session->deferred_link);
    if (was_deferred)
        http_refuse(&session->request, HTTP_UNAVAILABLE,
                    "the caller's password could not be checked within %s (--handshake_timeout); "
                    "try again",
                    format_duration(limits->handshake_timeout_ms).text);
    else if (session->state == HTTP_IN_BODY)
        http_refuse(&session->request, HTTP_REQUEST_TIMEOUT,
                    "the request's body has stalled for %s (--stall_timeout)",
                    format_duration(limits->stall_timeout_ms).text);
    else
        http_refuse(&session->request, HTTP_REQUEST_TIMEOUT,
                    "the request's headers did not arrive within %s (--handshake_timeout)",
                    format_duration(limits->handshake_timeout_ms).text);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct http_session *session = argument;
    if (session->connection)
        refuse_slow_request(session);
    else
        destroy(session);
}

/* Authenticates the caller of a route that needs it, and lets the body come. */
static void admit_request(struct http_session *session)
{
    const struct http_server *server = session->server;
    struct http_request *request = &session->request;
    struct error err;
    request->max_body = MAX_PUBLIC_BODY;
    if (!session->request.route->is_public) {
        if (origin_check_same_origin(request->head, &err) < 0) {
            http_refuse(request, HTTP_FORBIDDEN, "%s", err.text);
            return;
        }
        if (!server->service->authenticate(request))
            return;
        if (connection_charge(session->connection, &request->identity, &err) < 0) {
            http_refuse(request, HTTP_UNAVAILABLE, "%s", err.text);
            return;
        }
        admit(session);
        request->max_body = (size_t)server->limits->max_request_size;
    }
    if (!http_check_size(request, request->head->content_length))
        return;
    if (strcasecmp(text_or(http_header(request->head, "Expect"), ""), "100-continue") == 0)
        evbuffer_add_printf(stream_output(connection_info(session->connection)->stream),
                            "HTTP/1.1 100 Continue\r\n\r\n");
    event_after(session->timer, server->limits->stall_timeout_ms);
    connection_set_paused(session->connection, false);
}

static void handle_head(struct http_session *session)
{
    const struct http_service *service = session->server->service;
    struct http_request *request = &session->request;
    event_del(session->timer);
    session->state = HTTP_IN_BODY;
    request->route = http_find_route(request, service);
    if (!request->route ||
        (!request->route->is_about_self && service->redirects && service->redirects(request)))
        return;
    admit_request(session);
}

void http_defer_authentication(struct http_request *request)
{
    struct http_session *session = SESSION_OF(request);
    request->was_deferred = true;
    list_append(&session->server->deferred_sessions, &session->deferred_link);
    connection_set_paused(session->connection, true);
    if (!evtimer_pending(session->timer, NULL))
        event_after(session->timer, session->server->limits->handshake_timeout_ms);
}

void http_retry_authentication(struct http_server *server)
{
    struct list deferred = { 0 };
    list_append_all(&deferred, &server->deferred_sessions);
    LIST_DRAIN (session, &deferred, struct http_session, deferred_link) {
        list_remove(&session->deferred_link);
        admit_request(session);
    }
}

static bool account_for_body(struct http_session *session)
{
    struct http_server *server = session->server;
    size_t size = session->request.body.length;
    if (!http_check_size(&session->request, size))
        return false;
    if (size >= session->timed_bytes + LEAST_PROGRESS) {
        session->timed_bytes = size;
        event_after(session->timer, server->limits->stall_timeout_ms);
    }
    return http_charge_memory(&session->request, size);
}

static void handle_end(struct http_session *session)
{
    /* A request without a body may have been refused at its head. */
    if (session->state != HTTP_IN_BODY) {
        session->state = HTTP_ANSWERED;
        return;
    }
    if (!account_for_body(session))
        return;
    event_del(session->timer);
    session->state = HTTP_HANDLING;
    session->request.route->handle(&session->request);
    if (session->connection && session->state == HTTP_HANDLING)
        connection_set_paused(session->connection, true);
}

/* Returns false when there is nothing more to read. */
static bool read_some(struct http_session *session, struct evbuffer *input)
{
    if (session->state == HTTP_ANSWERED) {
        release_request(session);
        session->state = HTTP_IDLE;
    }
    size_t length = evbuffer_get_contiguous_space(input);
    connection_set_idle(session->connection, !length && session->state == HTTP_IDLE);
    if (!length)
        return false;
    struct error err;
    const char *data = (const char *)evbuffer_pullup(input, (ssize_t)length);
    if (session->state == HTTP_IN_BODY)
        http_grow_body(&session->request, length);
    enum http_step step =
        http_reader_read(session->reader, data, &length, &session->request.body, &err);
    /* Some clients end a body with a line break that belongs to nothing. */
    bool begins = session->state == HTTP_IDLE && step != HTTP_GOT_END &&
                  !(length <= 2 && (*data == '\r' || *data == '\n'));
    evbuffer_drain(input, length);
    if (begins) {
        session->state = HTTP_IN_HEAD;
        event_after(session->timer, session->server->limits->handshake_timeout_ms);
    }
    if (step == HTTP_GOT_HEAD) {
        handle_head(session);
    } else if (step == HTTP_GOT_END) {
        handle_end(session);
    } else if (step != HTTP_NEEDS_MORE) {
        session->state = HTTP_IN_HEAD;
        http_refuse(&session->request,
                    step == HTTP_MALFORMED ? HTTP_BAD_REQUEST : HTTP_HEADERS_TOO_LARGE, "%s",
                    err.text);
    } else if (session->state == HTTP_IN_BODY) {
        account_for_body(session);
    }
    return true;
}

static void on_input(void *argument)
{
    struct http_session *session = argument;
    struct evbuffer *input = stream_input(connection_info(session->connection)->stream);
    for (int steps = 0; session->state != HTTP_STREAMING; steps++) {
        if (steps == STEPS_PER_TURN)
            connection_yield(session->connection);
        if (!connection_may_read(session->connection) || !read_some(session, input) ||
            !session->connection)
            return;
    }
    /* A stream's input is read only to notice its end. */
    release_request(session);
    evbuffer_drain(input, evbuffer_get_length(input));
    if (session->watcher->on_room)
        session->watcher->on_room(session->watcher_context);
}

static void on_gone(void *argument, enum close_reason reason)
{
    struct http_session *session = argument;
    retire(session);
    if (session->watcher)
        session->watcher->on_gone(session->watcher_context, reason);
}

static void on_dropping(void *argument, const char *why)
{
    struct http_session *session = argument;
    if (!session->admitted && session->state <= HTTP_IN_BODY) {
        session->state = HTTP_IN_HEAD;
        refuse_slow_request(session);
        return;
    }
    connection_log_refusal(session->connection, why);
    if (session->state == HTTP_STREAMING && session->watcher->on_dropping)
        session->watcher->on_dropping(session->watcher_context, why);
    connection_close(session->connection);
    on_gone(session, CONNECTION_DROPPED);
}

static void run_work(struct work_item *work)
{
    struct http_session *session = CONTAINER_OF(work, struct http_session, work);
    session->run(session->work_state);
}

static void finish_work(struct work_item *work)
{
    struct http_session *session = CONTAINER_OF(work, struct http_session, work);
    struct http_queue *queue = session->queue;
    list_remove(&session->queue_link);
    queue->is_busy = false;
    session->run = NULL;
    if (session->connection)
        session->done(session->work_state);
    else
        retire(session);
    LIST_DRAIN (waiter, &queue->waiters, struct http_waiter, link) {
        list_remove(&waiter->link);
        connection_set_paused(waiter->connection, false);
    }
    event_after(queue->next_turn, 0);
}

static void start_next_work(CALLBACK_OF(argument))
{
    struct http_queue *queue = argument;
    struct http_session *next = LIST_HEAD_OF(&queue->sessions, struct http_session, queue_link);
    if (!next || queue->is_busy)
        return;
    queue->is_busy = true;
    worker_submit(queue->worker, &next->work);
}

void http_offload(struct http_request *request, enum http_work kind, void (*run)(void *state),
                  void (*done)(void *state), void *state)
{
    struct http_session *session = SESSION_OF(request);
    assert(!session->run);
    session->work = (struct work_item){ .run = run_work, .done = finish_work };
    session->run = run;
    session->done = done;
    session->work_state = state;
    connection_set_paused(session->connection, true);
    session->queue = &session->server->queues[kind];
    list_append(&session->queue->sessions, &session->queue_link);
    if (!evtimer_pending(session->queue->next_turn, NULL))
        start_next_work(-1, 0, session->queue);
}

void http_watch(struct http_request *request, const struct http_watcher *watcher, void *context)
{
    SESSION_OF(request)->watcher = watcher;
    SESSION_OF(request)->watcher_context = context;
}

static void identify_local(void *state)
{
    struct http_session *session = state;
    struct http_client *client = &session->client;
    const struct http_server *server = session->server;
    struct error err;
    if (server->service->identify_local(server->context, client, &client->identity, &err) < 0)
        client->identity_error = xstrdup(err.text);
}

static void on_identified(void *state)
{
    const struct http_session *session = state;
    struct error full;
    /* Without room the connection stays among the unidentified, and a request that needs a user is
     * refused. */
    connection_charge(session->connection, &session->client.identity, &full);
    connection_set_paused(session->connection, false);
}

static void identify(struct http_session *session)
{
    const struct connection_info *info = connection_info(session->connection);
    struct http_client *client = &session->client;
    SSL *tls = stream_tls(info->stream);
    struct error err;
    *client = (struct http_client){ .on_unix_socket = info->on_unix_socket,
                                    .is_secure = tls != NULL,
                                    .showed_certificate = tls && SSL_get0_peer_certificate(tls),
                                    .uid = info->uid };
    if (!info->on_unix_socket)
        client->address = address_of_peer(stream_fd(info->stream));
    client->is_local = info->on_unix_socket || socket_owner(stream_fd(info->stream), &client->uid);
    if (tls && tls_identify_client(tls, &client->identity, &err) < 0) {
        client->identity = (struct identity){ 0 };
        client->identity_error = xstrdup(err.text);
        return;
    }
    if (client->identity.kind || client->is_local)
        admit(session);
    if (!client->identity.kind && client->is_local)
        http_offload(&session->request, HTTP_LOOKUP, identify_local, on_identified, session);
}

void http_serve(struct http_server *server, struct connection *connection)
{
    static const struct connection_handlers handlers = { .on_input = on_input,
                                                         .on_gone = on_gone,
                                                         .on_dropping = on_dropping };
    struct http_session *session = NEW(struct http_session, .server = server,
                                       .connection = connection, .reader = http_reader_create());
    session->timer = evtimer_new(server->base, on_timer, session);
    list_append(&server->sessions, &session->link);
    release_request(session);
    connection_attach(connection, &handlers, session);
    identify(session);
}

struct http_server *http_server_create(struct event_base *base,
                                       const struct listener_limits *limits,
                                       const struct http_service *service, void *context)
{
    struct http_server *server = NEW(struct http_server, .base = base, .limits = limits,
                                     .service = service, .context = context);
    for (size_t i = 0; i < HTTP_WORK_KINDS; i++) {
        server->queues[i].worker = worker_create(base);
        server->queues[i].next_turn = evtimer_new(base, start_next_work, &server->queues[i]);
    }
    return server;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < HTTP_WORK_KINDS; i++) {
        worker_destroy(server->queues[i].worker);
        event_free(server->queues[i].next_turn);
    }
    LIST_DRAIN (session, &server->sessions, struct http_session, link)
        destroy(session);
    memory_budget_free(&server->budget);
    free(server);
}
