#include "tools/libmesos/agent_link.h"

#include <event2/buffer.h>
#include <event2/http.h>

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/address.h"
#include "tools/libmesos/java.h"

#define PROTOBUF "application/x-protobuf"

enum { AGENT_PORT = 5051, RETRY_MS = 200, ACCEPTED = 202, NO_TIMEOUT_S = 100 * 24 * 3600 };

struct pending_call {
    ExecutorCall *call;
    struct link link;
};

/* A task that the executor has received, and not yet reported on. An agent that has restarted must
 * be told of these. */
struct unreported_task {
    TaskInfo *task;
    struct link link;
};

struct agent_link {
    const struct agent_link_handlers *handlers;
    void *context;
    FrameworkID framework_id;
    ExecutorID executor_id;
    int64_t recovery_timeout_ms;

    struct evhttp_connection *events;
    struct event *resubscribe;
    struct buf received;
    bool is_subscribed;
    int64_t away_since_ms;

    struct evhttp_connection *calls;
    struct event *resend;
    struct list pending;
    bool is_sending;

    struct map unreported_by_id;
    struct list unreported;
};

static void post(struct agent_link *link, struct evhttp_connection *connection,
                 struct evhttp_request *request, const ExecutorCall *call)
{
    AUTO_BUF struct buf body = { 0 };
    ExecutorCall addressed = *call;
    addressed.framework_id = &link->framework_id;
    addressed.executor_id = &link->executor_id;
    pb_pack(&addressed, &body);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Host", "127.0.0.1");
    evhttp_add_header(headers, "Content-Type", PROTOBUF);
    evhttp_add_header(headers, "Accept", PROTOBUF);
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.length);
    evhttp_make_request(connection, request, EVHTTP_REQ_POST, "/api/v1/executor");
}

static void take_body(struct buf *into, struct evhttp_request *request)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    size_t length = evbuffer_get_length(input);
    evbuffer_remove(input, buf_extend(into, length), length);
}

/* Returns 0 if no answer came. */
static int status_of(const struct evhttp_request *request)
{
    return request ? evhttp_request_get_response_code(request) : 0;
}

static bool is_refusal(int status)
{
    return status >= HTTP_BADREQUEST && status < HTTP_INTERNAL;
}

/* ---- Calls */

static void forget_unreported(struct agent_link *link, struct unreported_task *unreported)
{
    if (!unreported)
        return;
    map_remove(&link->unreported_by_id, unreported->task->task_id->value);
    list_remove(&unreported->link);
    pb_free(unreported->task);
    free(unreported);
}

static void drop_call(struct pending_call *pending)
{
    list_remove(&pending->link);
    pb_free(pending->call);
    free(pending);
}

/* Turns a terminal update that the agent has refused into TASK_FAILED, and returns whether it did.
 * The framework would otherwise wait for ever for the task's end. */
static bool fail_instead(struct pending_call *pending, const char *refusal)
{
    const ExecutorCallUpdate *update = pending->call->update;
    if (!update || !task_state_is_terminal(update->status->state) || update->status->has_reason)
        return false;
    AUTO_FREE char *message =
        xasprintf("The agent refused the executor's last update: %s", refusal);
    TaskStatus *status =
        MSG(TaskStatus, .task_id = update->status->task_id, .state = TASK_FAILED,
            .message = message, SET(source, SOURCE_EXECUTOR),
            SET(reason, REASON_COMMAND_EXECUTOR_FAILED), COPY(uuid, update->status));
    ExecutorCall changed = *pending->call;
    changed.update = MSG(ExecutorCallUpdate, .status = status);
    ExecutorCall *next = pb_clone(&changed, NULL);
    pb_free(pending->call);
    pending->call = next;
    return true;
}

static void on_answer(struct evhttp_request *request, void *argument)
{
    struct agent_link *link = argument;
    struct pending_call *pending = LIST_HEAD_OF(&link->pending, struct pending_call, link);
    AUTO_BUF struct buf refusal = { 0 };
    link->is_sending = false;
    if (status_of(request) != ACCEPTED && !is_refusal(status_of(request))) {
        event_after(link->resend, RETRY_MS);
        return;
    }
    event_soon(link->resend);
    if (status_of(request) != ACCEPTED) {
        take_body(&refusal, request);
        java_tell_user("the agent refused a call: %s", text_trim(refusal.data));
        if (fail_instead(pending, text_trim(refusal.data)))
            return;
    } else if (pending->call->update) {
        forget_unreported(
            link, map_get(&link->unreported_by_id, pending->call->update->status->task_id->value));
    }
    drop_call(pending);
    if (agent_link_is_idle(link))
        link->handlers->on_idle(link->context);
}

/* Calls are sent one at a time, which keeps them in order. The agent knows a repeat by its uuid. */
static void send_next(CALLBACK_OF(argument))
{
    struct agent_link *link = argument;
    const struct pending_call *next = LIST_HEAD_OF(&link->pending, struct pending_call, link);
    if (!next || link->is_sending || !link->is_subscribed)
        return;
    link->is_sending = true;
    post(link, link->calls, evhttp_request_new(on_answer, link), next->call);
}

void agent_link_send(struct agent_link *link, ExecutorCall *call)
{
    list_append(&link->pending, &NEW(struct pending_call, .call = call)->link);
    if (!evtimer_pending(link->resend, NULL))
        event_soon(link->resend);
}

bool agent_link_is_idle(const struct agent_link *link)
{
    return !link->pending.count;
}

/* ---- Events */

static void note_launch(struct agent_link *link, const TaskInfo *task)
{
    forget_unreported(link, map_get(&link->unreported_by_id, task->task_id->value));
    struct unreported_task *unreported =
        NEW(struct unreported_task,
            .task = pb_clone(MSG(TaskInfo, .name = task->name, .task_id = task->task_id,
                                 .agent_id = task->agent_id),
                             NULL));
    map_put(&link->unreported_by_id, unreported->task->task_id->value, unreported);
    list_append(&link->unreported, &unreported->link);
}

static void take_event(struct agent_link *link, const char *data, size_t length)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct error err;
    const ExecutorEvent *event =
        pb_decode(ExecutorEvent_DESCRIPTOR, data, length, SIZE_MAX, &arena, &err);
    if (!event) {
        java_tell_user("an event from the agent cannot be read: %s", err.text);
        return;
    }
    if (event->subscribed) {
        link->is_subscribed = true;
        event_soon(link->resend);
    }
    if (event->launch)
        note_launch(link, event->launch->task);
    link->handlers->on_event(link->context, event);
}

/* Each record is its length in decimal, a newline, and so many bytes. */
static void on_chunk(struct evhttp_request *request, void *argument)
{
    struct agent_link *link = argument;
    struct buf *received = &link->received;
    take_body(received, request);
    while (status_of(request) == HTTP_OK) {
        char *end;
        size_t length = strtoul(buf_text(received), &end, 10);
        size_t start = (size_t)(end - buf_text(received)) + 1;
        if (*end != '\n' || received->length - start < length)
            return;
        take_event(link, received->data + start, length);
        buf_drop_front(received, start + length);
    }
}

static void on_stream_end(struct evhttp_request *request, void *argument)
{
    struct agent_link *link = argument;
    struct error why;
    if (link->is_subscribed)
        link->away_since_ms = clock_monotonic_ms();
    link->is_subscribed = false;
    if (is_refusal(status_of(request))) {
        take_body(&link->received, request);
        error_set(&why, "the agent refused this executor: %s", text_trim(link->received.data));
    } else if (clock_monotonic_ms() - link->away_since_ms >= link->recovery_timeout_ms) {
        error_set(&why, "the agent has been away for %s",
                  format_duration(link->recovery_timeout_ms).text);
    } else {
        event_after(link->resubscribe, RETRY_MS);
        return;
    }
    link->handlers->on_lost(link->context, why.text);
}

static void subscribe(CALLBACK_OF(argument))
{
    struct agent_link *link = argument;
    AUTO_ARENA struct arena arena = { 0 };
    ExecutorCallSubscribe *subscription = MSG(ExecutorCallSubscribe);
    LIST_EACH (unreported, &link->unreported, struct unreported_task, link)
        PB_APPEND(&arena, subscription, unacknowledged_tasks, unreported->task);
    buf_free(&link->received);
    struct evhttp_request *request = evhttp_request_new(on_stream_end, link);
    evhttp_request_set_chunked_cb(request, on_chunk);
    post(link, link->events, request,
         MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_SUBSCRIBE), .subscribe = subscription));
}

static struct evhttp_connection *connect_to(struct event_base *base, const char *host,
                                            uint16_t port)
{
    struct evhttp_connection *connection = evhttp_connection_base_new(base, NULL, host, port);
    evhttp_connection_set_timeout(connection, NO_TIMEOUT_S);
    return connection;
}

struct agent_link *agent_link_create(struct event_base *base,
                                     const struct agent_link_handlers *handlers, void *context,
                                     struct error *err)
{
    const char *endpoint = getenv("MESOS_AGENT_ENDPOINT");
    const char *framework_id = getenv("MESOS_FRAMEWORK_ID");
    const char *executor_id = getenv("MESOS_EXECUTOR_ID");
    AUTO_FREE char *host = NULL;
    uint16_t port;
    int64_t recovery_timeout_ms;
    if (!endpoint || !framework_id || !executor_id) {
        error_set(err, "an executor must be started by an agent, which sets MESOS_AGENT_ENDPOINT, "
                       "MESOS_FRAMEWORK_ID and MESOS_EXECUTOR_ID");
        return NULL;
    }
    /* The timeout applies even without checkpointing, since Mezzo's tasks outlive their agent
     * either way. */
    if (address_split(endpoint, AGENT_PORT, &host, &port, err) < 0 ||
        parse_duration(text_or(getenv("MESOS_RECOVERY_TIMEOUT"), "15mins"), &recovery_timeout_ms,
                       err) < 0)
        return NULL;
    struct agent_link *link =
        NEW(struct agent_link, .handlers = handlers, .context = context,
            .framework_id = *MSG(FrameworkID, .value = xstrdup(framework_id)),
            .executor_id = *MSG(ExecutorID, .value = xstrdup(executor_id)),
            .recovery_timeout_ms = recovery_timeout_ms, .events = connect_to(base, host, port),
            .calls = connect_to(base, host, port), .away_since_ms = clock_monotonic_ms());
    link->resubscribe = evtimer_new(base, subscribe, link);
    link->resend = evtimer_new(base, send_next, link);
    event_soon(link->resubscribe);
    return link;
}

void agent_link_destroy(struct agent_link *link)
{
    if (!link)
        return;
    evhttp_connection_free(link->events);
    evhttp_connection_free(link->calls);
    event_free(link->resubscribe);
    event_free(link->resend);
    LIST_DRAIN (pending, &link->pending, struct pending_call, link)
        drop_call(pending);
    LIST_DRAIN (unreported, &link->unreported, struct unreported_task, link)
        forget_unreported(link, unreported);
    map_free(&link->unreported_by_id);
    buf_free(&link->received);
    pb_free_strings(&link->framework_id);
    pb_free_strings(&link->executor_id);
    free(link);
}
