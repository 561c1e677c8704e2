#include "tools/libmesos/scheduler.h"

#include <poll.h>

#include "common/base/text.h"
#include "common/net/address.h"
#include "tools/libmesos/spark.h"

#define DRIVER "L" MESOS "SchedulerDriver;"
#define SCHEDULER_OF(bridge_) CONTAINER_OF(bridge_, struct scheduler, bridge)

enum { FIRST_REPEAT_MS = 500, LONGEST_REPEAT_MS = 5 * SECOND_MS };

struct scheduler *scheduler_of(JNIEnv *env, jobject driver)
{
    return java_pointer(env, driver, "__driver");
}

/* ---- The network thread */

static void on_event(struct mezzo *mezzo UNUSED, const SchedulerEvent *event, void *context)
{
    struct scheduler *scheduler = context;
    if (event->subscribed) {
        scheduler->is_subscribed = true;
        event_del(scheduler->first_connection);
    }
    /* An error also ends mezzo_run, and is passed on from there. */
    if (!event->error && event->type != SCHEDULER_EVENT_TYPE_HEARTBEAT)
        bridge_post(&scheduler->bridge, INBOX_EVENT, event);
}

static void on_notice(struct mezzo *mezzo UNUSED, enum mezzo_notice notice, const char *message,
                      void *context)
{
    struct scheduler *scheduler = context;
    java_tell_user("%s%s", message, notice == MEZZO_DISCONNECTED ? "; trying again" : "");
    if (notice != MEZZO_DISCONNECTED)
        return;
    replace_string(&scheduler->last_failure, message);
    if (scheduler->is_subscribed)
        bridge_post(&scheduler->bridge, INBOX_DISCONNECTED, NULL);
    scheduler->is_subscribed = false;
}

static void on_no_connection(CALLBACK_OF(argument))
{
    struct scheduler *scheduler = argument;
    scheduler->settings.problem =
        settings_describe_timeout(&scheduler->settings, scheduler->last_failure);
    mezzo_stop(scheduler->mezzo, MEZZO_FAILOVER);
}

static void run_network(struct bridge *bridge)
{
    struct scheduler *scheduler = SCHEDULER_OF(bridge);
    struct settings *settings = &scheduler->settings;
    scheduler->first_connection =
        evtimer_new(mezzo_event_base(scheduler->mezzo), on_no_connection, scheduler);
    if (settings->connect_timeout_ms != NEVER)
        event_after(scheduler->first_connection, settings->connect_timeout_ms);
    if (!settings->problem && mezzo_run(scheduler->mezzo) < 0)
        settings->problem = xstrdup(mezzo_error());
    event_free(scheduler->first_connection);
    if (!settings->problem)
        return;
    java_tell_user("%s", settings->problem);
    bridge_post_error(bridge, settings->problem);
}

/* ---- The callback thread */

struct callback {
    struct scheduler *scheduler;
    JNIEnv *env;
    jobject driver;
    jobject target;
};

#define CALL_BACK(to, method, parameters, ...)                                                \
    java_call_void((to)->env, (to)->target, method, "(" DRIVER parameters ")V", (to)->driver, \
                   ##__VA_ARGS__)
#define AS(to, class, message) java_message((to)->env, V0(class), message)

static void tell_subscribed(const struct callback *to, const SchedulerEventSubscribed *subscribed)
{
    const MasterInfo *master = subscribed->master_info;
    bool is_same_master = text_equal(to->scheduler->master_id, master->id);
    replace_string(&to->scheduler->master_id, master->id);
    if (is_same_master)
        CALL_BACK(to, "reregistered", PROTO("MasterInfo"), AS(to, "MasterInfo", master));
    else
        CALL_BACK(to, "registered", PROTO("FrameworkID") PROTO("MasterInfo"),
                  AS(to, "FrameworkID", subscribed->framework_id), AS(to, "MasterInfo", master));
}

static void tell_offers(const struct callback *to, const SchedulerEventOffers *event)
{
    struct scheduler *scheduler = to->scheduler;
    AUTO_FREE void **offers = xcalloc(event->n_offers, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < event->n_offers; i++) {
        int64_t refuse_ms = scheduler->spark ? spark_note_offer(scheduler->spark, event->offers[i],
                                                                clock_monotonic_ms())
                                             : 0;
        if (refuse_ms)
            mezzo_decline(scheduler->mezzo, event->offers[i], (double)refuse_ms / SECOND_MS);
        else
            offers[count++] = event->offers[i];
    }
    if (count)
        CALL_BACK(to, "resourceOffers", "Ljava/util/List;",
                  java_list(to->env, V0("Offer"), offers, count));
}

static void tell_update(const struct callback *to, const TaskStatus *given)
{
    struct scheduler *scheduler = to->scheduler;
    AUTO_ARENA struct arena arena = { 0 };
    TaskStatus status = *given;
    if (scheduler->acknowledges_itself || !update_dedup_note(&scheduler->dedup, given)) {
        const char *cause = scheduler->spark ? spark_translate(scheduler->spark, &status,
                                                               clock_monotonic_ms(), &arena)
                                             : NULL;
        if (cause)
            java_tell_user("%s", cause);
        CALL_BACK(to, "statusUpdate", PROTO("TaskStatus"), AS(to, "TaskStatus", &status));
    }
    bool is_taken = !java_failed(to->env) && bridge_state(&scheduler->bridge) == DRIVER_RUNNING;
    if (is_taken && !scheduler->acknowledges_itself)
        mezzo_acknowledge(scheduler->mezzo, given);
    if (is_taken && scheduler->spark && spark_fatal_error(scheduler->spark)) {
        java_tell_user("%s", spark_fatal_error(scheduler->spark));
        mezzo_stop(scheduler->mezzo, MEZZO_TEARDOWN);
        bridge_post_error(&scheduler->bridge, spark_fatal_error(scheduler->spark));
        bridge_abort(&scheduler->bridge);
    }
}

static void tell_failure(const struct callback *to, const SchedulerEventFailure *failure)
{
    if (failure->agent_id && failure->executor_id)
        CALL_BACK(to, "executorLost", PROTO("ExecutorID") PROTO("SlaveID") "I",
                  AS(to, "ExecutorID", failure->executor_id), AS(to, "SlaveID", failure->agent_id),
                  (jint)failure->status);
    else if (failure->agent_id)
        CALL_BACK(to, "slaveLost", PROTO("SlaveID"), AS(to, "SlaveID", failure->agent_id));
}

static void tell_event(const struct callback *to, const SchedulerEvent *event)
{
    if (event->subscribed && event->subscribed->master_info)
        tell_subscribed(to, event->subscribed);
    else if (event->offers)
        tell_offers(to, event->offers);
    else if (event->rescind)
        CALL_BACK(to, "offerRescinded", PROTO("OfferID"),
                  AS(to, "OfferID", event->rescind->offer_id));
    else if (event->update)
        tell_update(to, event->update->status);
    else if (event->failure)
        tell_failure(to, event->failure);
    else if (event->message)
        CALL_BACK(to, "frameworkMessage", PROTO("ExecutorID") PROTO("SlaveID") "[B",
                  AS(to, "ExecutorID", event->message->executor_id),
                  AS(to, "SlaveID", event->message->agent_id),
                  java_bytes(to->env, event->message->data));
}

static void tell_error(const struct callback *to, const char *text)
{
    CALL_BACK(to, "error", STRING, java_string(to->env, text));
    /* Spark fails only the jobs that are running, and any later one would wait for ever. */
    if (!to->scheduler->repeat_error_ms || !to->scheduler->master_id)
        return;
    (*to->env)->ExceptionClear(to->env);
    poll(NULL, 0, to->scheduler->repeat_error_ms);
    to->scheduler->repeat_error_ms = MIN(2 * to->scheduler->repeat_error_ms, LONGEST_REPEAT_MS);
    bridge_post_error(&to->scheduler->bridge, text);
}

static void call_back(struct bridge *bridge, JNIEnv *env, jobject driver,
                      const struct inbox_item *item)
{
    struct callback to = { .scheduler = SCHEDULER_OF(bridge),
                           .env = env,
                           .driver = driver,
                           .target = java_field(env, driver, "scheduler", "L" MESOS "Scheduler;") };
    if (item->kind == INBOX_EVENT)
        tell_event(&to, item->event);
    else if (item->kind == INBOX_ERROR)
        tell_error(&to, item->text);
    else if (item->kind == INBOX_KILL_SENT)
        spark_note_kill(to.scheduler->spark, ((const TaskID *)item->event)->value);
    else
        CALL_BACK(&to, "disconnected", "");
}

/* ---- The driver's life */

static void on_abort(struct bridge *bridge)
{
    mezzo_suppress(SCHEDULER_OF(bridge)->mezzo);
}

static void recognize_spark(struct scheduler *scheduler, JNIEnv *env, jobject driver)
{
    jobject target = java_field(env, driver, "scheduler", "L" MESOS "Scheduler;");
    const char *class = java_class_name(env, target, &scheduler->settings.arena);
    bool is_fine_grained = text_equal(class, SPARK_FINE_BACKEND);
    if (!is_fine_grained && !text_equal(class, SPARK_BACKEND))
        return;
    scheduler->repeat_error_ms = FIRST_REPEAT_MS;
    if (text_equal(text_or(getenv("MEZZO_SPARK_TRUE_STATES"), "0"), "0"))
        scheduler->spark =
            spark_create(is_fine_grained ? SPARK_FINE_GRAINED : SPARK_COARSE_GRAINED);
}

static void configure(struct scheduler *scheduler, JNIEnv *env, jobject driver)
{
    struct settings *settings = &scheduler->settings;
    struct java_items roles = java_read_items(
        env, java_field(env, driver, "suppressedRoles", COLLECTION), NULL, &settings->arena);
    scheduler->acknowledges_itself = !java_flag(env, driver, "implicitAcknowledgements");
    recognize_spark(scheduler, env, driver);
    mezzo_set_master(scheduler->mezzo, settings->master);
    mezzo_set_notice_handler(scheduler->mezzo, on_notice);
    /* An update is acknowledged only once the callback, on another thread, has returned. */
    mezzo_set_explicit_acknowledgements(scheduler->mezzo);
    if (settings->credential && settings->credential->secret)
        mezzo_use_credential(scheduler->mezzo, settings->credential->principal,
                             settings->credential->secret);
    if (roles.count)
        mezzo_call(scheduler->mezzo,
                   CALL(SUPPRESS, .suppress = MSG(SchedulerCallSuppress, .roles = roles.items,
                                                  .n_roles = roles.count)));
}

NATIVE(void, MesosSchedulerDriver, initialize, jobject driver)
{
    static const struct bridge_hooks hooks = { .run_network = run_network,
                                               .call_back = call_back,
                                               .on_abort = on_abort };
    struct scheduler *scheduler = xcalloc(1, sizeof(*scheduler));
    struct settings *settings = &scheduler->settings;
    settings_read(settings, env, driver, PROTO("Credential"));
    FrameworkInfo *info =
        java_read_message(env, java_field(env, driver, "framework", PROTO("FrameworkInfo")),
                          FrameworkInfo_DESCRIPTOR, &settings->arena);
    AUTO_FREE char *hostname = host_name(false);
    if (info) {
        info->hostname = text_or(info->hostname, arena_strdup(&settings->arena, hostname));
        scheduler->mezzo = mezzo_create(info, on_event, scheduler);
    }
    if (!scheduler->mezzo) {
        java_throw(env, info ? mezzo_error() : "the driver has no FrameworkInfo");
        settings_free(settings);
        free(scheduler);
        return;
    }
    bridge_init(&scheduler->bridge, &hooks, env, driver);
    java_set_pointer(env, driver, "__driver", scheduler);
    configure(scheduler, env, driver);
}

NATIVE(void, MesosSchedulerDriver, finalize, jobject driver)
{
    struct scheduler *scheduler = scheduler_of(env, driver);
    if (!scheduler)
        return;
    mezzo_stop(scheduler->mezzo, MEZZO_FAILOVER);
    bridge_free(&scheduler->bridge, env);
    java_set_pointer(env, driver, "__driver", NULL);
    mezzo_destroy(scheduler->mezzo);
    settings_free(&scheduler->settings);
    update_dedup_free(&scheduler->dedup);
    spark_destroy(scheduler->spark);
    free(scheduler->last_failure);
    free(scheduler->master_id);
    free(scheduler);
}

static jobject apply(JNIEnv *env, jobject driver, enum driver_state (*step)(struct bridge *bridge))
{
    struct scheduler *scheduler = scheduler_of(env, driver);
    return java_status(env, (int)(scheduler ? step(&scheduler->bridge) : DRIVER_STOPPED));
}

NATIVE(jobject, MesosSchedulerDriver, start, jobject driver)
{
    return apply(env, driver, bridge_start);
}

NATIVE(jobject, MesosSchedulerDriver, abort, jobject driver)
{
    return apply(env, driver, bridge_abort);
}

NATIVE(jobject, MesosSchedulerDriver, join, jobject driver)
{
    return apply(env, driver, bridge_join);
}

NATIVE(jobject, MesosSchedulerDriver, stop, jobject driver, jboolean failover)
{
    struct scheduler *scheduler = scheduler_of(env, driver);
    enum driver_state state = scheduler ? bridge_stop(&scheduler->bridge) : DRIVER_STOPPED;
    if (state == DRIVER_RUNNING || state == DRIVER_ABORTED) {
        mezzo_stop(scheduler->mezzo, failover ? MEZZO_FAILOVER : MEZZO_TEARDOWN);
        bridge_await_network(&scheduler->bridge);
    }
    return java_status(env, (int)(state == DRIVER_RUNNING ? DRIVER_STOPPED : state));
}
