#include "master/api/http_call.h"

#include "common/http/mesos_api.h"
#include "common/resources/plain_json.h"

enum { REQUEST_NUMBER = 1 };

struct http_call {
    struct transport transport;
    struct server *server;
    struct http_request *request; /* NULL once answered or gone */
    struct peer *peer;            /* NULL once closed */
    http_call_answer_fn *on_answer;
    struct link link;
};

/* The core may be in the middle of a call, so http_call_free_finished disconnects the peer
 * later. */
static void finish(struct http_call *call, const Frame *answer)
{
    if (call->request && answer)
        call->on_answer(call->request, answer);
    call->request = NULL;
    list_append(&call->server->finished_calls, &call->link);
    server_settle_soon(call->server);
}

static void on_notice(struct http_call *call, const char *message)
{
    if (!call->server->store_is_failing) {
        if (call->request)
            http_add_header(call->request, "Mezzo-Notice", message);
        return;
    }
    /* An HTTP response cannot explain a wait and then go on waiting, so the request is refused. */
    AUTO_FREE char *why = xasprintf(
        "%s. The change is in force, but is lost if the master stops before it can write", message);
    finish(call, FRAME(REFUSAL, .refusal = REFUSAL(UNAVAILABLE, why)));
}

static void on_frame(struct transport *transport, const Frame *frame)
{
    struct http_call *call = CONTAINER_OF(transport, struct http_call, transport);
    if (frame->body_case == FRAME_BODY_NOTICE)
        on_notice(call, frame->notice->message);
    else if (frame->request == REQUEST_NUMBER)
        finish(call, frame);
}

static void on_close(struct transport *transport, const Refusal *refusal)
{
    struct http_call *call = CONTAINER_OF(transport, struct http_call, transport);
    Refusal *unconfirmed =
        REFUSAL(UNAVAILABLE, "the master let go of the request before it was done");
    call->peer = NULL;
    finish(call, FRAME(REFUSAL, .refusal = refusal ? BORROW(refusal) : unconfirmed));
}

static void on_gone(void *argument, enum close_reason reason)
{
    struct http_call *call = argument;
    if (reason == CONNECTION_CLOSED_BY_DAEMON)
        call->peer = NULL;
    finish(call, NULL);
}

void http_call_run(struct http_request *request, const Frame *frame, http_call_answer_fn *on_answer)
{
    static const struct http_watcher watcher = { .on_gone = on_gone };
    struct server *server = request->context;
    struct http_call *call =
        NEW(struct http_call, .transport = { .send = on_frame, .close = on_close },
            .server = server, .request = request, .on_answer = on_answer);
    struct error err;
    Frame numbered = *frame;
    numbered.has_request = true;
    numbered.request = REQUEST_NUMBER;
    http_watch(request, &watcher, call);
    call->peer = master_connect_http(server->master, &request->identity, &call->transport,
                                     clock_now(), &err);
    if (call->peer)
        master_receive(server->master, call->peer, &numbered, clock_now());
    else
        on_close(&call->transport, REFUSAL(UNAUTHENTICATED, err.text));
    server_settle_soon(server);
}

void http_call_free_finished(struct server *server)
{
    LIST_DRAIN (call, &server->finished_calls, struct http_call, link) {
        if (call->peer)
            master_disconnect(server->master, call->peer, true, clock_now());
        list_remove(&call->link);
        free(call);
    }
}

static bool respond_if_refusal(struct http_request *request, const Frame *answer)
{
    if (answer->body_case == FRAME_BODY_REFUSAL)
        http_refuse(request, mesos_api_status_of(answer->refusal->code), "%s",
                    answer->refusal->message);
    return answer->body_case == FRAME_BODY_REFUSAL;
}

void http_call_respond_ok(struct http_request *request, const Frame *answer)
{
    if (!respond_if_refusal(request, answer))
        http_respond(request, HTTP_OK, NULL, NULL);
}

void http_call_respond_accepted(struct http_request *request, const Frame *answer)
{
    if (!respond_if_refusal(request, answer))
        http_respond(request, HTTP_ACCEPTED, NULL, NULL);
}

static void answer_with_frame(struct http_request *request, const Frame *answer)
{
    AUTO_BUF struct buf body = { 0 };
    Frame unnumbered = *answer;
    unnumbered.has_request = false;
    if (respond_if_refusal(request, answer))
        return;
    json_write_message(&body, &unnumbered, &plain_json);
    http_add_header(request, "Cache-Control", "no-store");
    http_respond(request, HTTP_OK, "application/json", &body);
}

static void on_frame_read(struct http_request *request, void *message)
{
    const Frame *frame = message;
    if (frame->body_case == FRAME_BODY_CALL || frame->body_case == FRAME_BODY_PONG ||
        frame->body_case == FRAME_BODY_BACKUP)
        http_refuse(request, HTTP_BAD_REQUEST,
                    "that frame needs a lasting connection; frameworks use /api/v1/scheduler, "
                    "and `masterctl backup` copies the database");
    else
        http_call_run(request, frame, answer_with_frame);
}

void http_call_serve_frame(struct http_request *request)
{
    mesos_api_read_call(request, Frame_DESCRIPTOR, on_frame_read);
}
