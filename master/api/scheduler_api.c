#include "master/api/scheduler_api.h"

#include <assert.h>

#include "common/base/log.h"
#include "common/base/ordered_set.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/http/mesos_api.h"
#include "master/api/shown_master.h"

static const char STREAM_ID_HEADER[] = "Mesos-Stream-Id";

struct subscription {
    struct transport transport;
    struct server *server;
    struct link link;             /* in server.subscriptions */
    struct link unsettled_link;   /* in server.unsettled_subscriptions */
    struct http_request *request; /* the SUBSCRIBE; NULL once its answer has ended */
    struct peer *peer;            /* NULL once closed */
    struct identity identity;
    char stream_id[UUID_TEXT_SIZE];
    char *framework_id; /* for the log */
    MasterInfo *shown_master;
    enum mesos_api_format format;
    struct ordered_set calls; /* awaiting the core's answer, under their request numbers */
    bool has_begun;
    bool owes_heartbeat;
    bool torn_down;
};

struct pending_call {
    struct subscription *subscription;
    struct http_request *request;
    SchedulerCallType type;
    uint64_t number;
};

static void mark_unsettled(struct subscription *subscription)
{
    list_append(&subscription->server->unsettled_subscriptions, &subscription->unsettled_link);
    server_settle_soon(subscription->server);
}

static void begin_stream(struct subscription *subscription)
{
    if (subscription->has_begun)
        return;
    subscription->has_begun = true;
    http_add_header(subscription->request, STREAM_ID_HEADER, subscription->stream_id);
    mesos_api_begin_events(subscription->request, subscription->format);
}

static void send_event(struct subscription *subscription, const SchedulerEvent *event)
{
    if (!subscription->request)
        return;
    SchedulerEvent shown = *event;
    SchedulerEventSubscribed subscribed;
    if (event->subscribed) {
        replace_string(&subscription->framework_id, event->subscribed->framework_id->value);
        subscribed = *event->subscribed;
        subscribed.master_info = subscription->shown_master;
        shown.subscribed = &subscribed;
    }
    begin_stream(subscription);
    mesos_api_send_event(subscription->request, subscription->format, &shown);
    subscription->owes_heartbeat = event->type != SCHEDULER_EVENT_TYPE_HEARTBEAT;
    mark_unsettled(subscription);
}

/* A client that reads by lines sees a record only once the next one begins. */
static void end_burst(struct subscription *subscription)
{
    if (subscription->request && subscription->owes_heartbeat)
        mesos_api_send_event(subscription->request, subscription->format, EVENT(HEARTBEAT));
    subscription->owes_heartbeat = false;
}

static void send_error(struct subscription *subscription, const char *message)
{
    send_event(subscription, EVENT(ERROR, .error = MSG(SchedulerEventError, .message = message)));
}

/* Ends the response to SUBSCRIBE. `refusal` says why, or is NULL. */
static void end_stream(struct subscription *subscription, const Refusal *refusal)
{
    if (!subscription->request)
        return;
    if (refusal && !subscription->has_begun) {
        http_refuse(subscription->request, mesos_api_status_of(refusal->code), "%s",
                    refusal->message);
    } else {
        if (refusal)
            send_error(subscription, refusal->message);
        begin_stream(subscription);
        http_stream_end(subscription->request);
    }
    subscription->request = NULL;
    mark_unsettled(subscription);
}

static void forget_call(void *argument, enum close_reason reason UNUSED)
{
    struct pending_call *call = argument;
    ordered_set_remove(&call->subscription->calls, call->number);
    mark_unsettled(call->subscription);
    free(call);
}

/* Notices go to the log, because frameworks have no means to show them, and Mesos's clients treat
 * any answer but 202 as fatal. */
static void log_notice(const struct subscription *subscription, const char *message)
{
    log_info("notice for a framework framework=%s message=%s",
             text_or(subscription->framework_id, "none yet"), message);
}

static void answer_call(struct pending_call *call, const Refusal *refusal)
{
    bool is_stale = refusal && refusal->code == REFUSAL_CODE_NOT_FOUND;
    if (is_stale)
        log_notice(call->subscription, refusal->message);
    if (refusal && !is_stale)
        http_refuse(call->request, mesos_api_status_of(refusal->code), "%s", refusal->message);
    else
        http_respond(call->request,
                     call->type == SCHEDULER_CALL_TYPE_UPDATE_FRAMEWORK ? HTTP_OK : HTTP_ACCEPTED,
                     NULL, NULL);
    forget_call(call, CONNECTION_CLOSED_BY_PEER);
}

static void on_frame(struct transport *transport, const Frame *frame)
{
    struct subscription *subscription = CONTAINER_OF(transport, struct subscription, transport);
    struct pending_call *call = ordered_set_get(&subscription->calls, frame->request);
    const Refusal *refusal = frame->body_case == FRAME_BODY_REFUSAL ? frame->refusal : NULL;
    if (call)
        answer_call(call, refusal);
    else if (frame->body_case == FRAME_BODY_EVENT)
        send_event(subscription, frame->event->event);
    else if (frame->body_case == FRAME_BODY_NOTICE)
        log_notice(subscription, frame->notice->message);
    else if (refusal && !frame->has_request)
        end_stream(subscription, refusal);
}

static void on_close(struct transport *transport, const Refusal *refusal)
{
    struct subscription *subscription = CONTAINER_OF(transport, struct subscription, transport);
    const Refusal *unconfirmed =
        REFUSAL(UNAVAILABLE, "the subscription ended before the call was stored");
    subscription->peer = NULL;
    end_stream(subscription, refusal);
    ORDERED_SET_EACH (call, &subscription->calls, struct pending_call)
        answer_call(call, unconfirmed);
    mark_unsettled(subscription);
}

static void on_stream_gone(void *argument, enum close_reason reason)
{
    struct subscription *subscription = argument;
    subscription->request = NULL;
    /* A master that is stopping has lost no framework. */
    if (reason == CONNECTION_CLOSED_BY_DAEMON)
        subscription->peer = NULL;
    mark_unsettled(subscription);
}

static void on_stream_dropping(void *subscription, const char *why)
{
    log_notice(subscription, why);
    send_error(subscription, why);
}

static void destroy(struct subscription *subscription)
{
    list_remove(&subscription->link);
    list_remove(&subscription->unsettled_link);
    ordered_set_free(&subscription->calls);
    free(subscription->framework_id);
    pb_free(subscription->shown_master);
    free(subscription);
}

void scheduler_api_settle(struct server *server)
{
    LIST_DRAIN (subscription, &server->unsettled_subscriptions, struct subscription,
                unsettled_link) {
        /* The peer outlives its stream until the calls that are under way have their answers. */
        bool is_idle = !subscription->calls.count;
        if (is_idle && subscription->torn_down)
            end_stream(subscription, NULL);
        end_burst(subscription);
        list_remove(&subscription->unsettled_link);
        if (!is_idle || subscription->request)
            continue;
        if (subscription->peer) {
            master_disconnect(server->master, subscription->peer, true, clock_now());
            server_settle_soon(server);
        }
        destroy(subscription);
    }
}

void scheduler_api_free(struct server *server)
{
    LIST_DRAIN (subscription, &server->subscriptions, struct subscription, link)
        destroy(subscription);
}

static void pass_to_core(struct subscription *subscription, SchedulerCall *call, uint64_t number)
{
    assert(subscription->peer);
    master_receive(
        subscription->server->master, subscription->peer,
        FRAME(CALL, MAYBE(request, number != 0, number), .call = MSG(FrameworkCall, .call = call)),
        clock_now());
    server_settle_soon(subscription->server);
}

/* Without a secret a principal is only a label. With one it is checked, or filled in. */
static bool check_principal(struct http_request *request, FrameworkInfo *info)
{
    if (!request->principal || text_equal(info->principal, request->principal))
        return true;
    if (!text_is_set(info->principal)) {
        info->principal = request->principal;
        return true;
    }
    http_refuse(request, HTTP_BAD_REQUEST,
                "framework_info.principal is '%.255s', but the caller authenticated as '%s'",
                info->principal, request->principal);
    return false;
}

static void subscribe(struct http_request *request, SchedulerCall *call)
{
    static const struct http_watcher watcher = { .on_gone = on_stream_gone,
                                                 .on_dropping = on_stream_dropping };
    struct server *server = request->context;
    enum mesos_api_format format;
    if (!check_principal(request, call->subscribe->framework_info) ||
        !mesos_api_choose_format(request, &format))
        return;
    if (http_header(request->head, STREAM_ID_HEADER)) {
        http_refuse(request, HTTP_BAD_REQUEST, "SUBSCRIBE must not carry a %s", STREAM_ID_HEADER);
        return;
    }
    struct subscription *subscription =
        NEW(struct subscription, .transport = { .send = on_frame, .close = on_close },
            .server = server, .request = request, .identity = request->identity, .format = format,
            .shown_master = pb_clone(shown_master(request), NULL));
    rng_uuid_text(&(struct rng){ .state = random_seed() }, subscription->stream_id);
    list_append(&server->subscriptions, &subscription->link);
    http_watch(request, &watcher, subscription);
    struct error err;
    subscription->peer = master_connect_http(server->master, &request->identity,
                                             &subscription->transport, clock_now(), &err);
    if (subscription->peer)
        pass_to_core(subscription, call, 0);
    else
        end_stream(subscription, REFUSAL(UNAUTHENTICATED, err.text));
}

/* A call acts with the rights of the stream, so its caller must have at least those. */
static bool may_use(const struct identity *caller, const struct identity *subscriber)
{
    return caller->kind == IDENTITY_OPERATOR ||
           (caller->kind == subscriber->kind && text_equal(caller->name, subscriber->name));
}

/* Returns NULL if it has refused the request. */
static struct subscription *find_subscription(struct http_request *request, const char *id)
{
    const struct server *server = request->context;
    const char *stream_id = http_header(request->head, STREAM_ID_HEADER);
    void *transport = NULL;
    const FrameworkInfo *info = master_find_framework(server->master, id, &transport);
    struct subscription *found =
        transport ? CONTAINER_OF(transport, struct subscription, transport) : NULL;
    if (!info)
        http_refuse(request, HTTP_BAD_REQUEST, "the framework %.255s is unknown or was removed",
                    id);
    else if (request->principal && !text_equal(request->principal, info->principal))
        http_refuse(request, HTTP_BAD_REQUEST, "'%s' is not the principal of the framework %s",
                    request->principal, id);
    else if (!found || !found->request)
        http_refuse(request, HTTP_FORBIDDEN,
                    "the framework %s is not subscribed over HTTP; send SUBSCRIBE", id);
    else if (!may_use(&request->identity, &found->identity))
        http_refuse(request, HTTP_FORBIDDEN, "the framework %s was subscribed by the %s %s", id,
                    identity_kind_name(found->identity.kind), found->identity.name);
    else if (!text_equal(stream_id, found->stream_id))
        http_refuse(request, HTTP_BAD_REQUEST, "the %s header %s", STREAM_ID_HEADER,
                    stream_id ? "is not that of the framework's current stream" : "is missing");
    else
        return found;
    return NULL;
}

static void forward(struct http_request *request, SchedulerCall *call)
{
    static const struct http_watcher watcher = { .on_gone = forget_call };
    enum mesos_api_format unused;
    if ((call->type == SCHEDULER_CALL_TYPE_UPDATE_FRAMEWORK &&
         !check_principal(request, call->update_framework->framework_info)) ||
        (call->type == SCHEDULER_CALL_TYPE_RECONCILE_OPERATIONS &&
         !mesos_api_choose_format(request, &unused)))
        return;
    struct subscription *subscription = find_subscription(request, call->framework_id->value);
    if (!subscription)
        return;
    struct pending_call *pending = NEW(struct pending_call, .subscription = subscription,
                                       .request = request, .type = call->type);
    pending->number = ordered_set_add(&subscription->calls, pending);
    if (call->type == SCHEDULER_CALL_TYPE_TEARDOWN)
        subscription->torn_down = true;
    http_watch(request, &watcher, pending);
    pass_to_core(subscription, call, pending->number);
}

static void on_call(struct http_request *request, void *message)
{
    SchedulerCall *call = message;
    struct error err;
    if (master_check_call(call, &err) < 0)
        http_refuse(request, HTTP_BAD_REQUEST, "%s", err.text);
    else if (call->type == SCHEDULER_CALL_TYPE_SUBSCRIBE)
        subscribe(request, call);
    else
        forward(request, call);
}

void scheduler_api_serve(struct http_request *request)
{
    struct error err;
    if (identity_check_not_reader(&request->identity, &err) < 0)
        http_refuse(request, HTTP_FORBIDDEN, "%s", err.text);
    else
        mesos_api_read_call(request, SchedulerCall_DESCRIPTOR, on_call);
}
