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

struct v1_mesos {
    struct bridge bridge;
    struct settings settings;
    struct mailbox *mailbox;

    /* Only the network thread uses these. */
    struct destination destination;
    struct master_connection *connection;
    struct event *first_connection;
    bool is_up;
    char *last_failure;
};

static void post_error(struct v1_mesos *client, const char *message)
{
    java_tell_user("%s", message);
    bridge_post(&client->bridge, INBOX_EVENT,
                EVENT(ERROR, .error = MSG(SchedulerEventError, .message = message)));
}

static void give_up(struct v1_mesos *client, const char *message)
{
    post_error(client, message);
    event_base_loopbreak(mailbox_base(client->mailbox));
}

static void on_up(void *context, const Welcome *welcome UNUSED)
{
    struct v1_mesos *client = context;
    event_del(client->first_connection);
    replace_string(&client->last_failure, NULL);
    client->is_up = true;
    bridge_post(&client->bridge, INBOX_CONNECTED, NULL);
}

static void on_frame(void *context, const Frame *frame)
{
    struct v1_mesos *client = context;
    const SchedulerEvent *event = frame->body_case == FRAME_BODY_EVENT ? frame->event->event : NULL;
    if (event && event->subscribed)
        master_connection_expect_heartbeats(client->connection, event->subscribed);
    if (event)
        bridge_post(&client->bridge, INBOX_EVENT, event);
    else if (frame->body_case == FRAME_BODY_REFUSAL)
        java_tell_user("the master refused a call: %s", frame->refusal->message);
    else if (frame->body_case == FRAME_BODY_NOTICE)
        java_tell_user("%s", frame->notice->message);
}

static void note_down(struct v1_mesos *client)
{
    if (client->is_up)
        bridge_post(&client->bridge, INBOX_DISCONNECTED, NULL);
    client->is_up = false;
}

static void on_down(void *context, const struct master_connection_failure *failure)
{
    struct v1_mesos *client = context;
    note_down(client);
    if (master_connection_failure_is_final(failure))
        give_up(client, failure->message);
    else if (!text_equal(client->last_failure, failure->message))
        java_tell_user("%s; trying again", failure->message);
    replace_string(&client->last_failure, failure->message);
}

static void on_no_connection(CALLBACK_OF(argument))
{
    struct v1_mesos *client = argument;
    AUTO_FREE char *message = settings_describe_timeout(&client->settings, client->last_failure);
    give_up(client, message);
}

static void on_mail(void *context, int kind, void *message)
{
    struct v1_mesos *client = context;
    if (kind == MAIL_END) {
        event_base_loopbreak(mailbox_base(client->mailbox));
    } else if (!client->is_up) {
        if (kind == MAIL_CALL)
            java_tell_user("a call was dropped, because the master is not connected");
    } else if (kind == MAIL_CALL) {
        /* The call is flushed at once, since a framework may exit just after its TEARDOWN. */
        master_connection_send(client->connection,
                               FRAME(CALL, .call = MSG(FrameworkCall, .call = message)));
        master_connection_flush(client->connection);
    } else {
        note_down(client);
        master_connection_redial(client->connection);
    }
    pb_free(message);
}

static void run_network(struct bridge *bridge)
{
    static const struct master_connection_handlers handlers = { .on_up = on_up,
                                                                .on_frame = on_frame,
                                                                .on_down = on_down };
    struct v1_mesos *client = CONTAINER_OF(bridge, struct v1_mesos, bridge);
    const struct settings *settings = &client->settings;
    struct event_base *base = mailbox_base(client->mailbox);
    struct error err;
    if (settings->problem ||
        destination_locate(&client->destination, settings->master, NULL, &err) < 0) {
        post_error(client, settings->problem ? settings->problem : err.text);
        return;
    }
    if (settings->credential && settings->credential->secret)
        destination_set_credential(&client->destination, settings->credential->principal,
                                   settings->credential->secret);
    client->first_connection = evtimer_new(base, on_no_connection, client);
    if (settings->connect_timeout_ms != NEVER)
        event_after(client->first_connection, settings->connect_timeout_ms);
    client->connection =
        master_connection_create(base, &client->destination, MAX_BACKOFF_MS, &handlers, client);
    event_base_dispatch(base);
    master_connection_destroy(client->connection);
    event_free(client->first_connection);
}

/* V1Mesos has no way to be aborted, so an exception is only printed. */
static void call_back(struct bridge *bridge UNUSED, JNIEnv *env, jobject mesos,
                      const struct inbox_item *item)
{
    jobject target = java_field(env, mesos, "scheduler", V1 "Scheduler;");
    if (item->kind == INBOX_EVENT)
        java_call_void(
            env, target, "received", "(" V1 "Mesos;" V1 "Protos$Event;)V", mesos,
            java_message(env, "org.apache.mesos.v1.scheduler.Protos$Event", item->event));
    else
        java_call_void(env, target, item->kind == INBOX_CONNECTED ? "connected" : "disconnected",
                       "(" V1 "Mesos;)V", mesos);
    if (java_failed(env))
        (*env)->ExceptionDescribe(env);
}

NATIVE(void, v1_scheduler_V1Mesos, initialize, jobject mesos)
{
    static const struct bridge_hooks hooks = { .run_network = run_network, .call_back = call_back };
    struct v1_mesos *client = xcalloc(1, sizeof(*client));
    client->mailbox = mailbox_create(on_mail, client);
    if (!client->mailbox) {
        java_throw(env, "cannot create an event loop: too many files are open");
        free(client);
        return;
    }
    bridge_init(&client->bridge, &hooks, env, mesos);
    java_set_pointer(env, mesos, "__mesos", client);
    settings_read(&client->settings, env, mesos, "L" MESOS "v1/Protos$Credential;");
    if (!java_failed(env))
        bridge_start(&client->bridge);
}

NATIVE(void, v1_scheduler_V1Mesos, finalize, jobject mesos)
{
    struct v1_mesos *client = java_pointer(env, mesos, "__mesos");
    if (!client)
        return;
    mailbox_send(client->mailbox, MAIL_END, NULL);
    bridge_free(&client->bridge, env);
    java_set_pointer(env, mesos, "__mesos", NULL);
    mailbox_destroy(client->mailbox);
    destination_free(&client->destination);
    settings_free(&client->settings);
    free(client->last_failure);
    free(client);
}

NATIVE(void, v1_scheduler_V1Mesos, send, jobject mesos, jobject given)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct v1_mesos *client = java_pointer(env, mesos, "__mesos");
    const SchedulerCall *call = java_read_message(env, given, SchedulerCall_DESCRIPTOR, &arena);
    if (!call)
        java_throw(env, "the call is null");
    else if (client)
        mailbox_send(client->mailbox, MAIL_CALL, call);
}

NATIVE(void, v1_scheduler_V1Mesos, reconnect, jobject mesos)
{
    struct v1_mesos *client = java_pointer(env, mesos, "__mesos");
    if (client)
        mailbox_send(client->mailbox, MAIL_RECONNECT, NULL);
}
