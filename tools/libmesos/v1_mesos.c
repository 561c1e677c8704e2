/* The native methods of V1Mesos. The framework sends its own calls, SUBSCRIBE too, and gets the
 * master's events as they are. This file only keeps the connection up. */
#include "common/base/text.h"
#include "common/client/master_connection.h"
#include "tools/libmesos/bridge.h"
#include "tools/libmesos/mailbox.h"
#include "tools/libmesos/settings.h"

#define V1 "L" MESOS "v1/scheduler/"

enum { MAX_BACKOFF_MS = SECOND_MS };
enum { MAIL_CALL, MAIL_RECONNECT, MAIL_END };

struct connection {
    struct bridge bridge;
    struct settings settings;
    struct mailbox *mailbox;

    /* Only the network thread uses these. */
    struct destination destination;
    struct master_connection *uplink;
    struct event *first_connection;
    bool is_up;
    char *last_failure;
};

static void post_error(struct connection *connection, const char *message)
{
    tell_user("%s", message);
    bridge_post(&connection->bridge, NEWS_EVENT,
                EVENT(ERROR, .error = MSG(SchedulerEventError, .message = message)));
}

static void give_up(struct connection *connection, const char *message)
{
    post_error(connection, message);
    event_base_loopbreak(mailbox_base(connection->mailbox));
}

static void on_up(void *context, const Welcome *welcome UNUSED)
{
    struct connection *connection = context;
    event_del(connection->first_connection);
    replace_string(&connection->last_failure, NULL);
    connection->is_up = true;
    bridge_post(&connection->bridge, NEWS_CONNECTED, NULL);
}

static void on_frame(void *context, const Frame *frame)
{
    struct connection *connection = context;
    const SchedulerEvent *event = frame->body_case == FRAME_BODY_EVENT ? frame->event->event : NULL;
    if (event && event->subscribed)
        master_connection_expect_heartbeats(connection->uplink, event->subscribed);
    if (event)
        bridge_post(&connection->bridge, NEWS_EVENT, event);
    else if (frame->body_case == FRAME_BODY_REFUSAL)
        tell_user("the master refused a call: %s", frame->refusal->message);
    else if (frame->body_case == FRAME_BODY_NOTICE)
        tell_user("%s", frame->notice->message);
}

static void note_down(struct connection *connection)
{
    if (connection->is_up)
        bridge_post(&connection->bridge, NEWS_DISCONNECTED, NULL);
    connection->is_up = false;
}

static void on_down(void *context, const struct master_connection_failure *failure)
{
    struct connection *connection = context;
    note_down(connection);
    if (master_connection_failure_is_final(failure))
        give_up(connection, failure->message);
    else if (!text_equal(connection->last_failure, failure->message))
        tell_user("%s; trying again", failure->message);
    replace_string(&connection->last_failure, failure->message);
}

static void on_no_connection(CALLBACK_OF(argument))
{
    struct connection *connection = argument;
    AUTO_FREE char *message =
        settings_describe_timeout(&connection->settings, connection->last_failure);
    give_up(connection, message);
}

static void on_mail(void *context, int kind, void *message)
{
    struct connection *connection = context;
    if (kind == MAIL_END) {
        event_base_loopbreak(mailbox_base(connection->mailbox));
    } else if (!connection->is_up) {
        if (kind == MAIL_CALL)
            tell_user("a call was dropped, because the master is not connected");
    } else if (kind == MAIL_CALL) {
        /* The call is flushed at once, since a framework may exit just after its TEARDOWN. */
        master_connection_send(connection->uplink,
                               FRAME(CALL, .call = MSG(FrameworkCall, .call = message)));
        master_connection_flush(connection->uplink);
    } else {
        note_down(connection);
        master_connection_redial(connection->uplink);
    }
    pb_free(message);
}

static void run_network(struct bridge *bridge)
{
    static const struct master_connection_handlers handlers = { on_up, on_frame, on_down };
    struct connection *connection = CONTAINER_OF(bridge, struct connection, bridge);
    const struct settings *settings = &connection->settings;
    struct event_base *base = mailbox_base(connection->mailbox);
    struct error err;
    if (settings->problem ||
        destination_locate(&connection->destination, settings->master, NULL, &err) < 0) {
        post_error(connection, settings->problem ? settings->problem : err.text);
        return;
    }
    if (settings->credential && settings->credential->secret)
        destination_set_credential(&connection->destination, settings->credential->principal,
                                   settings->credential->secret);
    connection->first_connection = evtimer_new(base, on_no_connection, connection);
    if (settings->patience_ms != NEVER)
        event_after(connection->first_connection, settings->patience_ms);
    connection->uplink = master_connection_create(base, &connection->destination, MAX_BACKOFF_MS,
                                                  &handlers, connection);
    event_base_dispatch(base);
    master_connection_destroy(connection->uplink);
    event_free(connection->first_connection);
}

/* V1Mesos has no way to be aborted, so an exception is only printed. */
static void call_back(struct bridge *bridge UNUSED, JNIEnv *env, jobject mesos,
                      const struct news *news)
{
    jobject target = java_field(env, mesos, "scheduler", V1 "Scheduler;");
    if (news->kind == NEWS_EVENT)
        java_call_void(
            env, target, "received", "(" V1 "Mesos;" V1 "Protos$Event;)V", mesos,
            java_message(env, "org.apache.mesos.v1.scheduler.Protos$Event", news->event));
    else
        java_call_void(env, target, news->kind == NEWS_CONNECTED ? "connected" : "disconnected",
                       "(" V1 "Mesos;)V", mesos);
    if (java_failed(env))
        (*env)->ExceptionDescribe(env);
}

NATIVE(void, v1_scheduler_V1Mesos, initialize, jobject mesos)
{
    static const struct bridge_hooks hooks = { run_network, call_back };
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->mailbox = mailbox_create(on_mail, connection);
    if (!connection->mailbox) {
        java_throw(env, "cannot create an event loop: too many files are open");
        free(connection);
        return;
    }
    bridge_init(&connection->bridge, &hooks, env, mesos);
    java_set_pointer(env, mesos, "__mesos", connection);
    settings_read(&connection->settings, env, mesos, "L" MESOS "v1/Protos$Credential;");
    if (!java_failed(env))
        bridge_start(&connection->bridge);
}

NATIVE(void, v1_scheduler_V1Mesos, finalize, jobject mesos)
{
    struct connection *connection = java_pointer(env, mesos, "__mesos");
    if (!connection)
        return;
    mailbox_send(connection->mailbox, MAIL_END, NULL);
    bridge_free(&connection->bridge, env);
    java_set_pointer(env, mesos, "__mesos", NULL);
    mailbox_destroy(connection->mailbox);
    destination_free(&connection->destination);
    settings_free(&connection->settings);
    free(connection->last_failure);
    free(connection);
}

NATIVE(void, v1_scheduler_V1Mesos, send, jobject mesos, jobject given)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct connection *connection = java_pointer(env, mesos, "__mesos");
    const SchedulerCall *call = message_from(env, given, SchedulerCall_DESCRIPTOR, &arena);
    if (!call)
        java_throw(env, "the call is null");
    else if (connection)
        mailbox_send(connection->mailbox, MAIL_CALL, call);
}

NATIVE(void, v1_scheduler_V1Mesos, reconnect, jobject mesos)
{
    struct connection *connection = java_pointer(env, mesos, "__mesos");
    if (connection)
        mailbox_send(connection->mailbox, MAIL_RECONNECT, NULL);
}
