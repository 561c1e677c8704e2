/* The methods of MesosSchedulerDriver that send a call. Those that are overloaded in some jar have
 * JNI's long names, since the JVM would bind a short one to every overload. */
#include "tools/libmesos/scheduler.h"

#define METHOD(name, ...) NATIVE(jobject, MesosSchedulerDriver, name, __VA_ARGS__)
#define READ(type, object) ((type *)java_read_message(env, object, type##_DESCRIPTOR, &arena))
#define READ_ALL(type, collection) java_read_items(env, collection, type##_DESCRIPTOR, &arena)
#define ITEMS(field, list) .field = (list).items, .n_##field = (list).count

/* `call` is NULL if there is nothing to send. Nothing is sent while an exception is pending. */
static jobject send_call(JNIEnv *env, jobject driver, const SchedulerCall *call)
{
    struct scheduler *scheduler = scheduler_of(env, driver);
    enum driver_state state = scheduler ? bridge_state(&scheduler->bridge) : DRIVER_STOPPED;
    if (call && state == DRIVER_RUNNING && mezzo_call(scheduler->mezzo, call) < 0)
        java_throw(env, mezzo_error());
    return java_status(env, (int)state);
}

static bool is_given(JNIEnv *env, const void *part)
{
    if (!part)
        java_throw(env, "an argument of the driver's method is null");
    return part != NULL;
}

static jobject accept_offers(JNIEnv *env, jobject driver, struct java_items offers,
                             struct java_items operations, jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    return send_call(env, driver,
                     CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, ITEMS(offer_ids, offers),
                                                ITEMS(operations, operations),
                                                .filters = READ(Filters, filters))));
}

static jobject launch(JNIEnv *env, jobject driver, struct java_items offers, jobject tasks,
                      jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items infos = READ_ALL(TaskInfo, tasks);
    OfferOperation *operation = MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
                                    .launch = MSG(OfferOperationLaunch, ITEMS(task_infos, infos)));
    return accept_offers(env, driver, offers,
                         (struct java_items){ .items = &operation, .count = 1 }, filters);
}

METHOD(
    launchTasks__Lorg_apache_mesos_Protos_00024OfferID_2Ljava_util_Collection_2Lorg_apache_mesos_Protos_00024Filters_2,
    jobject driver, jobject offer, jobject tasks, jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    OfferID *id = READ(OfferID, offer);
    return is_given(env, id) ? launch(env, driver, (struct java_items){ .items = &id, .count = 1 },
                                      tasks, filters)
                             : NULL;
}

METHOD(
    launchTasks__Ljava_util_Collection_2Ljava_util_Collection_2Lorg_apache_mesos_Protos_00024Filters_2,
    jobject driver, jobject offers, jobject tasks, jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    return launch(env, driver, READ_ALL(OfferID, offers), tasks, filters);
}

METHOD(acceptOffers, jobject driver, jobject offers, jobject operations, jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items ids = READ_ALL(OfferID, offers);
    return accept_offers(env, driver, ids, READ_ALL(OfferOperation, operations), filters);
}

METHOD(declineOffer, jobject driver, jobject offer, jobject filters)
{
    AUTO_ARENA struct arena arena = { 0 };
    OfferID *id = READ(OfferID, offer);
    SchedulerCallDecline *decline = MSG(SchedulerCallDecline, .offer_ids = &id, .n_offer_ids = 1,
                                        .filters = READ(Filters, filters));
    return is_given(env, id) ? send_call(env, driver, CALL(DECLINE, .decline = decline)) : NULL;
}

METHOD(killTask, jobject driver, jobject task)
{
    AUTO_ARENA struct arena arena = { 0 };
    SchedulerCallKill *kill = MSG(SchedulerCallKill, .task_id = READ(TaskID, task));
    if (!is_given(env, kill->task_id))
        return NULL;
    /* The callback thread must learn of the kill before it sees the task's end. */
    struct scheduler *scheduler = scheduler_of(env, driver);
    if (scheduler && scheduler->spark)
        bridge_post(&scheduler->bridge, INBOX_KILL_SENT, kill->task_id);
    return send_call(env, driver, CALL(KILL, .kill = kill));
}

METHOD(requestResources, jobject driver, jobject requests)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items all = READ_ALL(Request, requests);
    return send_call(env, driver,
                     CALL(REQUEST, .request = MSG(SchedulerCallRequest, ITEMS(requests, all))));
}

METHOD(reviveOffers__, jobject driver)
{
    return send_call(env, driver, CALL(REVIVE));
}

METHOD(suppressOffers__, jobject driver)
{
    return send_call(env, driver, CALL(SUPPRESS));
}

/* Here, unlike in the call, no roles means none and not all. */
METHOD(reviveOffers__Ljava_util_Collection_2, jobject driver, jobject names)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items roles = java_read_items(env, names, NULL, &arena);
    return send_call(
        env, driver,
        roles.count ? CALL(REVIVE, .revive = MSG(SchedulerCallRevive, ITEMS(roles, roles))) : NULL);
}

METHOD(suppressOffers__Ljava_util_Collection_2, jobject driver, jobject names)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items roles = java_read_items(env, names, NULL, &arena);
    return send_call(
        env, driver,
        roles.count ? CALL(SUPPRESS, .suppress = MSG(SchedulerCallSuppress, ITEMS(roles, roles)))
                    : NULL);
}

static jobject update(JNIEnv *env, jobject driver, jobject info, jobject suppressed,
                      jobject constraints)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items roles = java_read_items(env, suppressed, NULL, &arena);
    SchedulerCallUpdateFramework *change =
        MSG(SchedulerCallUpdateFramework, .framework_info = READ(FrameworkInfo, info),
            ITEMS(suppressed_roles, roles),
            .offer_constraints = READ(SchedulerOfferConstraints, constraints));
    return is_given(env, change->framework_info)
               ? send_call(env, driver, CALL(UPDATE_FRAMEWORK, .update_framework = change))
               : NULL;
}

METHOD(updateFramework, jobject driver, jobject info, jobject suppressed)
{
    return update(env, driver, info, suppressed, NULL);
}

METHOD(updateFrameworkWithConstraints, jobject driver, jobject info, jobject suppressed,
       jobject constraints)
{
    return update(env, driver, info, suppressed, constraints);
}

METHOD(acknowledgeStatusUpdate, jobject driver, jobject given)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct scheduler *scheduler = scheduler_of(env, driver);
    const TaskStatus *status = READ(TaskStatus, given);
    if (scheduler && !scheduler->acknowledges_itself)
        java_throw(env, "acknowledgeStatusUpdate is for a driver with explicit acknowledgements");
    else if (scheduler && is_given(env, status) &&
             bridge_state(&scheduler->bridge) == DRIVER_RUNNING)
        mezzo_acknowledge(scheduler->mezzo, status);
    return send_call(env, driver, NULL);
}

METHOD(sendFrameworkMessage, jobject driver, jobject executor, jobject agent, jobject data)
{
    AUTO_ARENA struct arena arena = { 0 };
    SchedulerCallMessage *message =
        MSG(SchedulerCallMessage, .executor_id = READ(ExecutorID, executor),
            .agent_id = READ(AgentID, agent), .data = java_read_bytes(env, data, &arena));
    return is_given(env, message->executor_id) && is_given(env, message->agent_id)
               ? send_call(env, driver, CALL(MESSAGE, .message = message))
               : NULL;
}

METHOD(reconcileTasks, jobject driver, jobject given)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct java_items statuses = READ_ALL(TaskStatus, given);
    SchedulerCallReconcile *reconcile = MSG(SchedulerCallReconcile);
    for (size_t i = 0; i < statuses.count; i++) {
        const TaskStatus *status = ((TaskStatus **)statuses.items)[i];
        PB_APPEND(&arena, reconcile, tasks,
                  ARENA_MSG(&arena, SchedulerCallReconcileTask, .task_id = status->task_id,
                            .agent_id = status->agent_id));
    }
    return send_call(env, driver, CALL(RECONCILE, .reconcile = reconcile));
}
