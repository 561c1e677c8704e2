/* One HTTP connection: who is calling, and each request until it reaches its handler. */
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

static void release_request(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    budget_release(&server->budget, &connection->reservation);
    connection->timed_bytes = 0;
    buf_free(&connection->request.body);
    arena_free(&connection->request.arena);
    connection->request = (struct http_request){ server->context, &connection->client,
                                                 http_reader_head(connection->reader) };
}

static void destroy(struct http_connection *connection)
{
    release_request(connection);
    list_remove(&connection->link);
    event_free(connection->timer);
    http_reader_destroy(connection->reader);
    buf_free(&connection->headers);
    free(connection->client.objection);
    free(connection);
}

/* Not freed at once: a handler or a worker may still be using the request. */
static void retire(struct http_connection *connection)
{
    connection->caller = NULL;
    event_del(connection->timer);
    if (!connection->run)
        event_soon(connection->timer);
}

void http_close(struct http_connection *connection)
{
    caller_close(connection->caller);
    retire(connection);
}

static void admit(struct http_connection *connection)
{
    connection->admitted = true;
    caller_admit(connection->caller);
}

static void refuse_slow_request(struct http_connection *connection)
{
    const struct listener_limits *limits = connection->server->limits;
    if (connection->state == HTTP_IN_BODY)
        http_refuse(&connection->request, HTTP_REQUEST_TIMEOUT,
                    "the request's body has stalled for %s (--stall_timeout)",
                    format_duration(limits->stall_timeout_ms).text);
    else
        http_refuse(&connection->request, HTTP_REQUEST_TIMEOUT,
                    "the request's headers did not arrive within %s (--handshake_timeout)",
                    format_duration(limits->handshake_timeout_ms).text);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct http_connection *connection = argument;
    if (connection->caller)
        refuse_slow_request(connection);
    else
        destroy(connection);
}

static void take_head(struct http_connection *connection)
{
    const struct http_server *server = connection->server;
    struct http_request *request = &connection->request;
    struct error err;
    event_del(connection->timer);
    connection->state = HTTP_IN_BODY;
    connection->request.route = http_find_route(request, server->service);
    if (!request->route || (!request->route->is_about_self && server->service->diverts &&
                            server->service->diverts(request)))
        return;
    request->max_body = MAX_PUBLIC_BODY;
    if (!connection->request.route->is_public) {
        if (browser_check_origin(request->head, &err) < 0) {
            http_refuse(request, HTTP_FORBIDDEN, "%s", err.text);
            return;
        }
        if (!server->service->authenticate(request))
            return;
        if (caller_charge(connection->caller, &request->identity, &err) < 0) {
            http_refuse(request, HTTP_UNAVAILABLE, "%s", err.text);
            return;
        }
        admit(connection);
        request->max_body = (size_t)server->limits->max_request_size;
    }
    if (!http_check_size(request, request->head->content_length))
        return;
    if (strcasecmp(text_or(http_header(request->head, "Expect"), ""), "100-continue") == 0)
        evbuffer_add_printf(stream_output(caller_facts(connection->caller)->stream),
                            "HTTP/1.1 100 Continue\r\n\r\n");
    event_after(connection->timer, server->limits->stall_timeout_ms);
}

static bool take_body_so_far(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    size_t size = connection->request.body.length;
    if (!http_check_size(&connection->request, size))
        return false;
    if (size >= connection->timed_bytes + LEAST_PROGRESS) {
        connection->timed_bytes = size;
        event_after(connection->timer, server->limits->stall_timeout_ms);
    }
    return http_reserve(&connection->request, size);
}

static void take_end(struct http_connection *connection)
{
    /* One that had no body may have been refused at its head. */
    if (connection->state != HTTP_IN_BODY) {
        connection->state = HTTP_ANSWERED;
        return;
    }
    if (!take_body_so_far(connection))
        return;
    event_del(connection->timer);
    connection->state = HTTP_HANDLING;
    connection->request.route->handle(&connection->request);
    if (connection->caller && connection->state == HTTP_HANDLING)
        caller_set_paused(connection->caller, true);
}

/* Returns false when there is nothing more to read. */
static bool read_some(struct http_connection *connection, struct evbuffer *input)
{
    if (connection->state == HTTP_ANSWERED) {
        release_request(connection);
        connection->state = HTTP_IDLE;
    }
    size_t length = evbuffer_get_contiguous_space(input);
    caller_set_idle(connection->caller, !length && connection->state == HTTP_IDLE);
    if (!length)
        return false;
    struct error err;
    const char *data = (const char *)evbuffer_pullup(input, (ssize_t)length);
    if (connection->state == HTTP_IN_BODY)
        http_grow_body(&connection->request, length);
    enum http_step step =
        http_reader_read(connection->reader, data, &length, &connection->request.body, &err);
    /* Some clients end a body with a line break that belongs to nothing. */
    bool begins = connection->state == HTTP_IDLE && step != HTTP_GOT_END &&
                  !(length <= 2 && (*data == '\r' || *data == '\n'));
    evbuffer_drain(input, length);
    if (begins) {
        connection->state = HTTP_IN_HEAD;
        event_after(connection->timer, connection->server->limits->handshake_timeout_ms);
    }
    if (step == HTTP_GOT_HEAD) {
        take_head(connection);
    } else if (step == HTTP_GOT_END) {
        take_end(connection);
    } else if (step != HTTP_NEEDS_MORE) {
        connection->state = HTTP_IN_HEAD;
        http_refuse(&connection->request,
                    step == HTTP_MALFORMED ? HTTP_BAD_REQUEST : HTTP_HEADERS_TOO_LARGE, "%s",
                    err.text);
    } else if (connection->state == HTTP_IN_BODY) {
        take_body_so_far(connection);
    }
    return true;
}

static void on_input(void *argument)
{
    struct http_connection *connection = argument;
    struct evbuffer *input = stream_input(caller_facts(connection->caller)->stream);
    for (int steps = 0; connection->state != HTTP_STREAMING; steps++) {
        if (steps == STEPS_PER_TURN)
            caller_yield(connection->caller);
        if (!caller_may_read(connection->caller) || !read_some(connection, input) ||
            !connection->caller)
            return;
    }
    /* A stream's input is read only to notice its end. */
    release_request(connection);
    evbuffer_drain(input, evbuffer_get_length(input));
    if (connection->watcher->on_room)
        connection->watcher->on_room(connection->watcher_context);
}

static void on_gone(void *argument, enum departure how)
{
    struct http_connection *connection = argument;
    retire(connection);
    if (connection->watcher)
        connection->watcher->on_gone(connection->watcher_context, how);
}

static void on_dropping(void *argument, const char *why)
{
    struct http_connection *connection = argument;
    if (!connection->admitted && connection->state <= HTTP_IN_BODY) {
        connection->state = HTTP_IN_HEAD;
        refuse_slow_request(connection);
        return;
    }
    caller_log_refusal(connection->caller, why);
    if (connection->state == HTTP_STREAMING && connection->watcher->on_dropping)
        connection->watcher->on_dropping(connection->watcher_context, why);
    caller_close(connection->caller);
    on_gone(connection, CALLER_DROPPED);
}

static void run_job(struct work_item *job)
{
    struct http_connection *connection = CONTAINER_OF(job, struct http_connection, job);
    connection->run(connection->job_state);
}

static void finish_job(struct work_item *job)
{
    struct http_connection *connection = CONTAINER_OF(job, struct http_connection, job);
    struct http_queue *queue = connection->queue;
    list_remove(&connection->queue_link);
    queue->is_busy = false;
    connection->run = NULL;
    if (connection->caller)
        connection->done(connection->job_state);
    else
        retire(connection);
    LIST_DRAIN (waiter, &queue->waiters, struct http_waiter, link) {
        list_remove(&waiter->link);
        caller_set_paused(waiter->caller, false);
    }
    event_after(queue->next_turn, 0);
}

static void start_next_job(CALLBACK_OF(argument))
{
    struct http_queue *queue = argument;
    struct http_connection *next =
        LIST_HEAD_OF(&queue->connections, struct http_connection, queue_link);
    if (!next || queue->is_busy)
        return;
    queue->is_busy = true;
    worker_submit(queue->worker, &next->job);
}

void http_offload(struct http_request *request, enum http_work kind, void (*run)(void *state),
                  void (*done)(void *state), void *state)
{
    struct http_connection *connection = CONNECTION_OF(request);
    connection->job = (struct work_item){ .run = run_job, .done = finish_job };
    connection->run = run;
    connection->done = done;
    connection->job_state = state;
    caller_set_paused(connection->caller, true);
    connection->queue = &connection->server->queues[kind];
    list_append(&connection->queue->connections, &connection->queue_link);
    if (!evtimer_pending(connection->queue->next_turn, NULL))
        start_next_job(-1, 0, connection->queue);
}

void http_watch(struct http_request *request, const struct http_watcher *watcher, void *context)
{
    CONNECTION_OF(request)->watcher = watcher;
    CONNECTION_OF(request)->watcher_context = context;
}

static void identify_local(void *state)
{
    struct http_connection *connection = state;
    struct http_client *client = &connection->client;
    const struct http_server *server = connection->server;
    struct error err;
    if (server->service->identify_local(server->context, client, &client->identity, &err) < 0)
        client->objection = xstrdup(err.text);
}

static void on_identified(void *state)
{
    const struct http_connection *connection = state;
    struct error full;
    /* Without room it stays among the unidentified, and a request that needs a user is refused. */
    caller_charge(connection->caller, &connection->client.identity, &full);
    caller_set_paused(connection->caller, false);
}

static void identify(struct http_connection *connection)
{
    const struct caller_facts *facts = caller_facts(connection->caller);
    struct http_client *client = &connection->client;
    SSL *tls = stream_tls(facts->stream);
    struct error err;
    *client = (struct http_client){ .on_unix_socket = facts->on_unix_socket,
                                    .is_secure = tls != NULL,
                                    .showed_certificate = tls && SSL_get0_peer_certificate(tls),
                                    .uid = facts->uid };
    if (!facts->on_unix_socket)
        client->address = address_of_peer(stream_fd(facts->stream));
    client->is_local =
        facts->on_unix_socket || socket_owner(stream_fd(facts->stream), &client->uid);
    if (tls && tls_identify_client(tls, &client->identity, &err) < 0) {
        client->identity = (struct identity){ 0 };
        client->objection = xstrdup(err.text);
        return;
    }
    if (client->identity.kind || client->is_local)
        admit(connection);
    if (!client->identity.kind && client->is_local)
        http_offload(&connection->request, HTTP_LOOKUP, identify_local, on_identified, connection);
}

void http_serve(struct http_server *server, struct caller *caller)
{
    static const struct caller_handlers handlers = { on_input, on_gone, on_dropping };
    struct http_connection *connection = NEW(struct http_connection, .server = server,
                                             .caller = caller, .reader = http_reader_create());
    connection->timer = evtimer_new(server->base, on_timer, connection);
    list_append(&server->connections, &connection->link);
    release_request(connection);
    caller_attach(caller, &handlers, connection);
    identify(connection);
}

struct http_server *http_server_create(struct event_base *base,
                                       const struct listener_limits *limits,
                                       const struct http_service *service, void *context)
{
    struct http_server *server = NEW(struct http_server, base, limits, service, context);
    for (size_t i = 0; i < HTTP_WORK_KINDS; i++) {
        server->queues[i].worker = worker_create(base);
        server->queues[i].next_turn = evtimer_new(base, start_next_job, &server->queues[i]);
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
    LIST_DRAIN (connection, &server->connections, struct http_connection, link)
        destroy(connection);
    budget_free(&server->budget);
    free(server);
}
