/* The native methods of MesosExecutorDriver. The network thread runs an agent_link, and the methods
 * reach it through a mailbox. */
#include <signal.h>

#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "tools/libmesos/agent_link.h"
#include "tools/libmesos/bridge.h"
#include "tools/libmesos/mailbox.h"

#define METHOD(name, ...) NATIVE(jobject, MesosExecutorDriver, name, __VA_ARGS__)
#define EXECUTOR_OF(bridge_) CONTAINER_OF(bridge_, struct executor, bridge)

enum { MAIL_CALL, MAIL_FINISH, MAIL_END };
enum { DEFAULT_GRACE_MS = 5 * SECOND_MS };

struct executor {
    struct bridge bridge;
    struct mailbox *mailbox;

    /* Only the network thread uses these. */
    struct agent_link *link;
    struct event *kill_timer;
    bool is_finishing;

    /* Only the callback thread uses these. */
    bool has_registered;
    bool has_shut_down;
};

/* ---- The network thread */

static void on_event(void *context, const ExecutorEvent *event)
{
    struct executor *executor = context;
    if (!event->acknowledged)
        bridge_post(&executor->bridge, INBOX_EVENT, event);
}

static void on_idle(void *context)
{
    struct executor *executor = context;
    if (executor->is_finishing)
        event_base_loopbreak(mailbox_base(executor->mailbox));
}

/* No agent is left to kill the executor, and some executors, such as Spark's, ignore `shutdown`. */
static void kill_own_group(CALLBACK_OF(context UNUSED))
{
    kill(0, SIGKILL);
}

static void on_lost(void *context, const char *why)
{
    struct executor *executor = context;
    int64_t grace_ms = DEFAULT_GRACE_MS;
    struct error ignored;
    parse_duration(text_or(getenv("MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD"), ""), &grace_ms,
                   &ignored);
    java_tell_user("%s; shutting down", why);
    bridge_post(&executor->bridge, INBOX_EVENT, EXECUTOR_EVENT(SHUTDOWN));
    event_after(executor->kill_timer, grace_ms);
}

static void on_mail(void *context, int kind, void *message)
{
    struct executor *executor = context;
    executor->is_finishing |= kind != MAIL_CALL;
    if (kind == MAIL_CALL)
        agent_link_send(executor->link, message);
    else if (kind == MAIL_END || agent_link_is_idle(executor->link))
        on_idle(executor);
}

static void run_network(struct bridge *bridge)
{
    static const struct agent_link_handlers handlers = { .on_event = on_event,
                                                         .on_idle = on_idle,
                                                         .on_lost = on_lost };
    struct executor *executor = EXECUTOR_OF(bridge);
    struct event_base *base = mailbox_base(executor->mailbox);
    struct error err;
    executor->link = agent_link_create(base, &handlers, executor, &err);
    if (!executor->link) {
        java_tell_user("%s", err.text);
        bridge_post_error(bridge, err.text);
        return;
    }
    executor->kill_timer = evtimer_new(base, kill_own_group, NULL);
    event_base_dispatch(base);
    event_free(executor->kill_timer);
    agent_link_destroy(executor->link);
}

/* ---- The callback thread */

#define CALL_BACK(method, parameters, ...)                                                    \
    java_call_void(env, target, method, "(L" MESOS "ExecutorDriver;" parameters ")V", driver, \
                   ##__VA_ARGS__)
#define AS(class, message) java_message(env, V0(class), message)

static void call_back(struct bridge *bridge, JNIEnv *env, jobject driver,
                      const struct inbox_item *item)
{
    struct executor *executor = EXECUTOR_OF(bridge);
    jobject target = java_field(env, driver, "executor", "L" MESOS "Executor;");
    const ExecutorEvent *event = item->event;
    if (item->kind == INBOX_ERROR) {
        CALL_BACK("error", STRING, java_string(env, item->text));
    } else if (executor->has_shut_down) {
        return;
    } else if (event->subscribed && executor->has_registered) {
        CALL_BACK("reregistered", PROTO("SlaveInfo"),
                  AS("SlaveInfo", event->subscribed->agent_info));
    } else if (event->subscribed) {
        executor->has_registered = true;
        CALL_BACK("registered", PROTO("ExecutorInfo") PROTO("FrameworkInfo") PROTO("SlaveInfo"),
                  AS("ExecutorInfo", event->subscribed->executor_info),
                  AS("FrameworkInfo", event->subscribed->framework_info),
                  AS("SlaveInfo", event->subscribed->agent_info));
    } else if (event->launch) {
        CALL_BACK("launchTask", PROTO("TaskInfo"), AS("TaskInfo", event->launch->task));
    } else if (event->kill) {
        CALL_BACK("killTask", PROTO("TaskID"), AS("TaskID", event->kill->task_id));
    } else if (event->message) {
        CALL_BACK("frameworkMessage", "[B", java_bytes(env, event->message->data));
    } else if (event->launch_group) {
        bridge_post_error(
            bridge, "this executor was given a task group, which MesosExecutorDriver cannot run");
    } else if (event->type == EXECUTOR_EVENT_TYPE_SHUTDOWN) {
        executor->has_shut_down = true;
        CALL_BACK("shutdown", "");
    }
}

/* ---- The methods */

static struct executor *executor_of(JNIEnv *env, jobject driver)
{
    return java_pointer(env, driver, "__driver");
}

NATIVE(void, MesosExecutorDriver, initialize, jobject driver)
{
    static const struct bridge_hooks hooks = { .run_network = run_network, .call_back = call_back };
    struct executor *executor = xcalloc(1, sizeof(*executor));
    executor->mailbox = mailbox_create(on_mail, executor);
    if (!executor->mailbox) {
        java_throw(env, "cannot create an event loop: too many files are open");
        free(executor);
        return;
    }
    bridge_init(&executor->bridge, &hooks, env, driver);
    java_set_pointer(env, driver, "__driver", executor);
}

NATIVE(void, MesosExecutorDriver, finalize, jobject driver)
{
    struct executor *executor = executor_of(env, driver);
    if (!executor)
        return;
    mailbox_send(executor->mailbox, MAIL_END, NULL);
    bridge_free(&executor->bridge, env);
    java_set_pointer(env, driver, "__driver", NULL);
    mailbox_destroy(executor->mailbox);
    free(executor);
}

static jobject apply(JNIEnv *env, jobject driver, enum driver_state (*step)(struct bridge *bridge))
{
    struct executor *executor = executor_of(env, driver);
    return java_status(env, (int)(executor ? step(&executor->bridge) : DRIVER_STOPPED));
}

METHOD(start, jobject driver)
{
    return apply(env, driver, bridge_start);
}

METHOD(abort, jobject driver)
{
    return apply(env, driver, bridge_abort);
}

static enum driver_state stop(struct bridge *bridge)
{
    enum driver_state state = bridge_stop(bridge);
    if (state == DRIVER_RUNNING || state == DRIVER_ABORTED) {
        mailbox_send(EXECUTOR_OF(bridge)->mailbox, MAIL_FINISH, NULL);
        bridge_await_network(bridge);
    }
    return state == DRIVER_RUNNING ? DRIVER_STOPPED : state;
}

METHOD(join, jobject driver)
{
    return apply(env, driver, bridge_join);
}

METHOD(stop, jobject driver)
{
    return apply(env, driver, stop);
}

static jobject send_call(JNIEnv *env, jobject driver, ExecutorCall *call)
{
    /* A whole message must have these ids. The link fills in the true ones. */
    static FrameworkID no_framework = { .base.descriptor = FrameworkID_DESCRIPTOR, .value = "" };
    static ExecutorID no_executor = { .base.descriptor = ExecutorID_DESCRIPTOR, .value = "" };
    struct executor *executor = executor_of(env, driver);
    enum driver_state state = executor ? bridge_state(&executor->bridge) : DRIVER_STOPPED;
    call->framework_id = &no_framework;
    call->executor_id = &no_executor;
    if (state == DRIVER_RUNNING)
        mailbox_send(executor->mailbox, MAIL_CALL, call);
    return java_status(env, (int)state);
}

METHOD(sendStatusUpdate, jobject driver, jobject given)
{
    AUTO_ARENA struct arena arena = { 0 };
    TaskStatus *status = java_read_message(env, given, TaskStatus_DESCRIPTOR, &arena);
    uint8_t uuid[UUID_SIZE];
    if (!status) {
        java_throw(env, "the status is null");
        return NULL;
    }
    rng_uuid(&(struct rng){ .state = random_seed() }, uuid);
    status->has_uuid = status->has_source = status->has_timestamp = true;
    status->uuid = (ProtobufCBinaryData){ sizeof(uuid), uuid };
    status->source = SOURCE_EXECUTOR;
    status->timestamp = (double)clock_now().wall_ms / SECOND_MS;
    status->executor_id = NULL;
    return send_call(env, driver,
                     MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_UPDATE),
                         .update = MSG(ExecutorCallUpdate, .status = status)));
}

METHOD(sendFrameworkMessage, jobject driver, jobject data)
{
    AUTO_ARENA struct arena arena = { 0 };
    return send_call(
        env, driver,
        MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_MESSAGE),
            .message = MSG(ExecutorCallMessage, .data = java_read_bytes(env, data, &arena))));
}
