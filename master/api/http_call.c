#include "master/api/http_call.h"

#include "common/http/mesos_api.h"
#include "common/resources/plain_json.h"

enum { REQUEST_NUMBER = 1 };

struct errand {
    struct transport transport;
    struct server *server;
    struct http_request *request; /* NULL once answered or gone */
    struct peer *peer;            /* NULL once closed */
    errand_answer_fn *on_answer;
    struct link link;
};

/* The core may be in the middle of a call, so the peer is let go later. */
static void finish(struct errand *errand, const Frame *answer)
{
    if (errand->request && answer)
        errand->on_answer(errand->request, answer);
    errand->request = NULL;
    list_append(&errand->server->finished_errands, &errand->link);
    server_settle_soon(errand->server);
}

static void on_notice(struct errand *errand, const char *message)
{
    if (!errand->server->store_is_failing) {
        if (errand->request)
            http_add_header(errand->request, "Mezzo-Notice", message);
        return;
    }
    /* HTTP cannot say why it waits, and go on waiting. */
    AUTO_FREE char *why = xasprintf(
        "%s. The change is in force, but is lost if the master stops before it can write", message);
    finish(errand, FRAME(REFUSAL, .refusal = REFUSAL(UNAVAILABLE, why)));
}

static void on_frame(struct transport *transport, const Frame *frame)
{
    struct errand *errand = CONTAINER_OF(transport, struct errand, transport);
    if (frame->body_case == FRAME_BODY_NOTICE)
        on_notice(errand, frame->notice->message);
    else if (frame->request == REQUEST_NUMBER)
        finish(errand, frame);
}

static void on_close(struct transport *transport, const Refusal *refusal)
{
    struct errand *errand = CONTAINER_OF(transport, struct errand, transport);
    Refusal *unconfirmed =
        REFUSAL(UNAVAILABLE, "the master let go of the request before it was done");
    errand->peer = NULL;
    finish(errand, FRAME(REFUSAL, .refusal = refusal ? BORROW(refusal) : unconfirmed));
}

static void on_gone(void *argument, enum departure how)
{
    struct errand *errand = argument;
    if (how == CALLER_SHUT_OUT)
        errand->peer = NULL;
    finish(errand, NULL);
}

void errand_run(struct http_request *request, const Frame *frame, errand_answer_fn *on_answer)
{
    static const struct http_watcher watcher = { on_gone };
    struct server *server = request->context;
    struct errand *errand =
        NEW(struct errand, { on_frame, on_close }, server, request, .on_answer = on_answer);
    struct error err;
    Frame numbered = *frame;
    numbered.has_request = true;
    numbered.request = REQUEST_NUMBER;
    http_watch(request, &watcher, errand);
    errand->peer = master_connect_http(server->master, &request->identity, &errand->transport,
                                       clock_now(), &err);
    if (errand->peer)
        master_receive(server->master, errand->peer, &numbered, clock_now());
    else
        on_close(&errand->transport, REFUSAL(UNAUTHENTICATED, err.text));
    server_settle_soon(server);
}

void errands_free_finished(struct server *server)
{
    LIST_DRAIN (errand, &server->finished_errands, struct errand, link) {
        if (errand->peer)
            master_disconnect(server->master, errand->peer, true, clock_now());
        list_remove(&errand->link);
        free(errand);
    }
}

static bool passes_refusal_on(struct http_request *request, const Frame *answer)
{
    if (answer->body_case == FRAME_BODY_REFUSAL)
        http_refuse(request, api_status_of(answer->refusal->code), "%s", answer->refusal->message);
    return answer->body_case == FRAME_BODY_REFUSAL;
}

void errand_ok(struct http_request *request, const Frame *answer)
{
    if (!passes_refusal_on(request, answer))
        http_respond(request, HTTP_OK, NULL, NULL);
}

void errand_accepted(struct http_request *request, const Frame *answer)
{
    if (!passes_refusal_on(request, answer))
        http_respond(request, HTTP_ACCEPTED, NULL, NULL);
}

static void answer_with_frame(struct http_request *request, const Frame *answer)
{
    AUTO_BUF struct buf body = { 0 };
    Frame unnumbered = *answer;
    unnumbered.has_request = false;
    if (passes_refusal_on(request, answer))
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
        errand_run(request, frame, answer_with_frame);
}

void errands_serve_frame(struct http_request *request)
{
    api_read_call(request, Frame_DESCRIPTOR, on_frame_read);
}
