#include "common/libmezzo/driver.h"

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/libmezzo/update_dedup.h"
#include "common/model/mesos_rules.h"
#include "common/resources/convert.h"

enum { TASKS_PER_RECONCILE = 10000 };

struct tracked_task {
    char *task_id;
    char *agent_id;
    TaskState state;         /* the last that the framework was told */
    SchedulerCallKill *kill; /* if the framework has asked for one */
    bool asked;              /* our own reconciliation is unanswered */
    bool was_launched;       /* by this process, so `agent_id` is that of the latest launch */
    bool launched_here;      /* on the current connection */
    struct link link;
};

struct driver {
    struct driver_io io;
    char *instance;
    SchedulerCallSubscribe *subscription; /* for the next SUBSCRIBE; the calls update it */
    bool subscription_changed;            /* since it was last sent */
    Demand *demand;                       /* less what has been launched since; may be NULL */
    bool demand_changed;
    Attachment *attachment; /* may be NULL */
    bool strict_constraints;
    bool explicit_acknowledgements;
    bool subscribed;
    bool ever_subscribed;
    struct map tasks_by_id;
    struct list tasks;
    struct update_dedup dedup;
};

static void send_call(struct driver *driver, const SchedulerCall *call)
{
    SchedulerCall addressed = *call;
    addressed.framework_id = driver->subscription->framework_info->id;
    FrameworkCall *body = MSG(FrameworkCall, .call = &addressed);
    if (call->type == SCHEDULER_CALL_TYPE_SUBSCRIBE) {
        body->instance = driver->instance;
        body->attachment = driver->attachment;
        body->has_resume = body->resume = driver->ever_subscribed;
    }
    if (call->subscribe || call->request) {
        body->demand = driver->demand;
        driver->demand_changed = false;
    }
    body->has_strict_constraints = body->strict_constraints =
        driver->strict_constraints && (call->subscribe || call->update_framework);
    driver->io.send(driver->io.context, FRAME(CALL, .call = body));
}

static void set_subscription(struct driver *driver, const SchedulerCallSubscribe *wanted,
                             const FrameworkID *id)
{
    FrameworkInfo info = *wanted->framework_info;
    SchedulerCallSubscribe next = *wanted;
    info.id = BORROW(id);
    next.framework_info = &info;
    SchedulerCallSubscribe *copy = pb_clone(&next, NULL);
    pb_free(driver->subscription);
    driver->subscription = copy;
}

static void forget(struct driver *driver, struct tracked_task *tracked)
{
    map_remove(&driver->tasks_by_id, tracked->task_id);
    list_remove(&tracked->link);
    pb_free(tracked->kill);
    free(tracked->task_id);
    free(tracked->agent_id);
    free(tracked);
}

static struct tracked_task *remember(struct driver *driver, const char *task_id,
                                     const AgentID *agent_id)
{
    struct tracked_task *tracked = map_get(&driver->tasks_by_id, task_id);
    if (tracked && !task_state_is_terminal(tracked->state))
        return tracked;
    if (tracked)
        forget(driver, tracked);
    tracked = NEW(struct tracked_task, .task_id = xstrdup(task_id),
                  .agent_id = xstrdup(agent_id ? agent_id->value : NULL), .state = TASK_STAGING);
    map_put(&driver->tasks_by_id, tracked->task_id, tracked);
    list_append(&driver->tasks, &tracked->link);
    return tracked;
}

static bool is_final_state(TaskState state)
{
    return task_state_is_terminal(state) || state == TASK_UNKNOWN;
}

static bool is_answer(const TaskStatus *status)
{
    return !status->has_uuid && status->source == SOURCE_MASTER &&
           status->reason == REASON_RECONCILIATION;
}

static bool is_about_another_agent(const struct tracked_task *tracked, const TaskStatus *status)
{
    return tracked->was_launched && !status->has_uuid && status->agent_id &&
           !text_equal(status->agent_id->value, tracked->agent_id);
}

/* Returns whether the framework should hear of the update. An answer to our own reconciliation is
 * passed on only if it changes something. */
static bool record_update(struct driver *driver, const TaskStatus *status)
{
    struct tracked_task *tracked = map_get(&driver->tasks_by_id, status->task_id->value);
    if (!tracked && is_final_state(status->state))
        return true;
    /* The master reports the end of such a task unasked. An answer may be about an earlier launch
     * under the same id, and taking it for this one could run the task twice. */
    if (tracked && tracked->launched_here && is_answer(status) && is_final_state(status->state))
        return false;
    /* A master with an old database may tell of an earlier launch, on another agent. */
    if (tracked && is_about_another_agent(tracked, status) && is_final_state(status->state))
        return false;
    if (!tracked)
        tracked = remember(driver, status->task_id->value, status->agent_id);
    bool is_our_answer = tracked->asked && is_answer(status);
    bool has_changed =
        !is_our_answer || (!task_state_is_terminal(tracked->state) &&
                           status->state != tracked->state && status->state != TASK_STAGING);
    tracked->asked &= !is_our_answer;
    if (has_changed)
        tracked->state = status->state;
    if (!tracked->asked && is_final_state(tracked->state))
        forget(driver, tracked);
    return has_changed;
}

static SchedulerCallReconcileTask *ask_about(struct tracked_task *tracked, struct arena *arena)
{
    tracked->asked = true;
    return ARENA_MSG(arena, SchedulerCallReconcileTask,
                     .task_id = ARENA_MSG(arena, TaskID, .value = tracked->task_id),
                     .agent_id = tracked->agent_id
                                     ? ARENA_MSG(arena, AgentID, .value = tracked->agent_id)
                                     : NULL);
}

/* Reconciles a task again, because the end of an earlier launch under its id has hidden the state
 * of the present one. */
static void ask_again(struct driver *driver, const TaskID *task_id)
{
    struct tracked_task *tracked = map_get(&driver->tasks_by_id, task_id->value);
    if (!tracked || tracked->launched_here || task_state_is_terminal(tracked->state))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    SchedulerCallReconcileTask *task = ask_about(tracked, &arena);
    send_call(driver, CALL(RECONCILE,
                           .reconcile = MSG(SchedulerCallReconcile, .tasks = &task, .n_tasks = 1)));
}

static void receive_update(struct driver *driver, const FrameworkEvent *event)
{
    const TaskStatus *status = event->event->update->status;
    bool is_repeat = update_dedup_note(&driver->dedup, status);
    /* A repeat may be about an earlier launch under this id, so it never changes a tracked task.
     * But a framework that sends its own acknowledgements must see it, to send one again. */
    bool is_delivered = driver->explicit_acknowledgements;
    if (!is_repeat)
        is_delivered = record_update(driver, status);
    if (is_delivered)
        driver->io.deliver(driver->io.context, event->event, event->outcome);
    if (status->has_uuid && status->agent_id && !driver->explicit_acknowledgements)
        send_call(driver,
                  CALL(ACKNOWLEDGE,
                       .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                          .task_id = status->task_id, .uuid = status->uuid)));
    if (is_repeat && task_state_is_terminal(status->state))
        ask_again(driver, status->task_id);
}

static void catch_up(struct driver *driver)
{
    AUTO_ARENA struct arena arena = { 0 };
    SchedulerCallReconcile *reconcile = MSG(SchedulerCallReconcile);
    LIST_EACH (tracked, &driver->tasks, struct tracked_task, link) {
        PB_APPEND(&arena, reconcile, tasks, ask_about(tracked, &arena));
        if (reconcile->n_tasks == TASKS_PER_RECONCILE || !tracked->link.next) {
            send_call(driver, CALL(RECONCILE, .reconcile = reconcile));
            reconcile->n_tasks = 0;
        }
    }
    LIST_EACH (tracked, &driver->tasks, struct tracked_task, link) {
        if (tracked->kill)
            send_call(driver, CALL(KILL, .kill = tracked->kill));
    }
}

void driver_set_demand(struct driver *driver, const Demand *demand)
{
    pb_free(driver->demand);
    driver->demand = pb_clone(demand, NULL);
    driver->demand_changed = true;
    if (driver->subscribed)
        send_call(driver, CALL(REQUEST, .request = MSG(SchedulerCallRequest)));
}

static void receive_operation_status(struct driver *driver, const OperationStatus *status)
{
    if (status->uuid && status->operation_id && !driver->explicit_acknowledgements)
        send_call(driver, CALL(ACKNOWLEDGE_OPERATION_STATUS,
                               .acknowledge_operation_status =
                                   MSG(SchedulerCallAcknowledgeOperationStatus,
                                       .agent_id = status->agent_id, .uuid = status->uuid->value,
                                       .operation_id = status->operation_id)));
}

static void receive_subscribed(struct driver *driver, const SchedulerEventSubscribed *subscribed)
{
    set_subscription(driver, driver->subscription, subscribed->framework_id);
    driver->subscribed = driver->ever_subscribed = true;
    /* Roles may have been suppressed or revived while the subscription was on its way. */
    if (driver->subscription_changed)
        send_call(driver, CALL(UPDATE_FRAMEWORK,
                               .update_framework = MSG(
                                   SchedulerCallUpdateFramework,
                                   .framework_info = driver->subscription->framework_info,
                                   .suppressed_roles = driver->subscription->suppressed_roles,
                                   .n_suppressed_roles = driver->subscription->n_suppressed_roles,
                                   .offer_constraints = driver->subscription->offer_constraints)));
    if (driver->demand_changed)
        send_call(driver, CALL(REQUEST, .request = MSG(SchedulerCallRequest)));
    catch_up(driver);
}

void driver_receive(struct driver *driver, const FrameworkEvent *event)
{
    const SchedulerEvent *inner = event->event;
    if (inner->type == SCHEDULER_EVENT_TYPE_UPDATE && inner->update) {
        receive_update(driver, event);
        return;
    }
    if (inner->type == SCHEDULER_EVENT_TYPE_SUBSCRIBED && inner->subscribed)
        receive_subscribed(driver, inner->subscribed);
    driver->io.deliver(driver->io.context, inner, NULL);
    if (inner->update_operation_status)
        receive_operation_status(driver, inner->update_operation_status->status);
}

/* Counts a launch against the demand. As in the master, a resource request of that very size is
 * preferred. */
static void count_launch(struct driver *driver, const TaskInfo *task)
{
    AUTO_RESOURCES struct resources size = resources_of_list(RESOURCES_OF(task, resources));
    DemandWish *best = NULL;
    int best_match = -1;
    for (size_t i = 0; i < driver->demand->n_wishes; i++) {
        DemandWish *request = driver->demand->wishes[i];
        AUTO_RESOURCES struct resources requested =
            resources_of_list(RESOURCES_OF(request, resources));
        int match = 0;
        if (resources_cover(&requested, &size))
            match++;
        if (resources_cover(&size, &requested))
            match++;
        if (request->tasks && match > best_match) {
            best = request;
            best_match = match;
        }
    }
    if (best)
        best->tasks--;
}

static void launch(struct driver *driver, const TaskInfo *task)
{
    if (driver->demand)
        count_launch(driver, task);
    if (driver->subscribed) {
        struct tracked_task *tracked = remember(driver, task->task_id->value, task->agent_id);
        tracked->launched_here = true;
        tracked->was_launched = text_equal(tracked->agent_id, task->agent_id->value);
        return;
    }
    TaskStatus *status =
        MSG(TaskStatus, .task_id = task->task_id, .agent_id = task->agent_id,
            .state = task_state_for(driver->subscription->framework_info, TASK_DROPPED),
            SET(source, SOURCE_MASTER), SET(reason, REASON_MASTER_DISCONNECTED),
            .message = "Master disconnected");
    driver->io.deliver(driver->io.context,
                       EVENT(UPDATE, .update = MSG(SchedulerEventUpdate, .status = status)),
                       MSG(Outcome, SET(never_started, true)));
}

static void note_accept(struct driver *driver, const SchedulerCallAccept *accept)
{
    for (size_t i = 0; i < accept->n_operations; i++) {
        struct task_infos tasks = operation_tasks(accept->operations[i]);
        for (size_t j = 0; j < tasks.count; j++)
            launch(driver, tasks.items[j]);
    }
}

/* The kill names the agent, which lets the master tell a task that is unreachable from one that is
 * unknown. */
static void kill_task(struct driver *driver, const SchedulerCallKill *kill)
{
    struct tracked_task *tracked = map_get(&driver->tasks_by_id, kill->task_id->value);
    if (!tracked && !driver->subscribed)
        tracked = remember(driver, kill->task_id->value, kill->agent_id);
    SchedulerCallKill aimed = *kill;
    AgentID *agent_id = MSG(AgentID, .value = tracked ? tracked->agent_id : NULL);
    if (!aimed.agent_id && agent_id->value)
        aimed.agent_id = agent_id;
    if (driver->subscribed)
        send_call(driver, CALL(KILL, .kill = &aimed));
    if (!tracked)
        return;
    pb_free(tracked->kill);
    tracked->kill = pb_clone(&aimed, NULL);
}

static void note_reconcile(struct driver *driver, const SchedulerCallReconcile *reconcile)
{
    for (size_t i = 0; i < reconcile->n_tasks; i++) {
        struct tracked_task *tracked =
            map_get(&driver->tasks_by_id, reconcile->tasks[i]->task_id->value);
        if (tracked && !task_state_is_terminal(tracked->state))
            tracked->asked = false;
    }
}

static void note_suppression(struct driver *driver, struct role_names named, bool suppress)
{
    AUTO_ARENA struct arena arena = { 0 };
    SchedulerCallSubscribe next = *driver->subscription;
    struct role_names before = { .items = next.suppressed_roles, .count = next.n_suppressed_roles };
    struct role_names all = framework_roles(next.framework_info);
    next.n_suppressed_roles = 0;
    for (size_t i = 0; i < all.count; i++) {
        bool affected = !named.count || roles_include(named, all.items[i]);
        if (affected ? suppress : roles_include(before, all.items[i]))
            PB_APPEND(&arena, &next, suppressed_roles, all.items[i]);
    }
    set_subscription(driver, &next, driver_framework_id(driver));
    driver->subscription_changed = true;
}

static void note_update(struct driver *driver, const SchedulerCallUpdateFramework *update)
{
    set_subscription(driver,
                     MSG(SchedulerCallSubscribe, .framework_info = update->framework_info,
                         .suppressed_roles = update->suppressed_roles,
                         .n_suppressed_roles = update->n_suppressed_roles,
                         .offer_constraints = update->offer_constraints),
                     driver_framework_id(driver));
    driver->subscription_changed = true;
}

static void pass_on(struct driver *driver, const SchedulerCall *call)
{
    if (call->type == SCHEDULER_CALL_TYPE_ACCEPT && call->accept)
        note_accept(driver, call->accept);
    else if (call->type == SCHEDULER_CALL_TYPE_RECONCILE && call->reconcile)
        note_reconcile(driver, call->reconcile);
    else if (call->type == SCHEDULER_CALL_TYPE_SUPPRESS)
        note_suppression(driver, ROLES_OF(call->suppress), true);
    else if (call->type == SCHEDULER_CALL_TYPE_REVIVE)
        note_suppression(driver, ROLES_OF(call->revive), false);
    else if (call->type == SCHEDULER_CALL_TYPE_UPDATE_FRAMEWORK && call->update_framework)
        note_update(driver, call->update_framework);
    if (driver->subscribed)
        send_call(driver, call);
}

void driver_call(struct driver *driver, const SchedulerCall *call)
{
    AUTO_ARENA struct arena arena = { 0 };
    if (call->type == SCHEDULER_CALL_TYPE_REQUEST && call->request)
        driver_set_demand(driver, demand_of_requests(call->request, &arena));
    else if (call->type == SCHEDULER_CALL_TYPE_KILL && call->kill)
        kill_task(driver, call->kill);
    else
        pass_on(driver, call);
}

void driver_connected(struct driver *driver)
{
    driver->subscription_changed = false;
    send_call(driver, CALL(SUBSCRIBE, .subscribe = driver->subscription));
}

void driver_disconnected(struct driver *driver)
{
    driver->subscribed = false;
    LIST_EACH (tracked, &driver->tasks, struct tracked_task, link) {
        tracked->launched_here = false;
        if (task_state_is_terminal(tracked->state))
            forget(driver, tracked);
    }
}

struct driver *driver_create(const FrameworkInfo *info, const char *instance, struct driver_io io)
{
    struct driver *driver = NEW(struct driver, .io = io, .instance = xstrdup(instance));
    set_subscription(driver, MSG(SchedulerCallSubscribe, .framework_info = BORROW(info)), info->id);
    return driver;
}

void driver_destroy(struct driver *driver)
{
    if (!driver)
        return;
    LIST_DRAIN (tracked, &driver->tasks, struct tracked_task, link)
        forget(driver, tracked);
    map_free(&driver->tasks_by_id);
    update_dedup_free(&driver->dedup);
    pb_free(driver->subscription);
    pb_free(driver->demand);
    pb_free(driver->attachment);
    free(driver->instance);
    free(driver);
}

void driver_use_explicit_acknowledgements(struct driver *driver)
{
    driver->explicit_acknowledgements = true;
}

void driver_attach(struct driver *driver, const Attachment *attachment)
{
    pb_free(driver->attachment);
    driver->attachment = pb_clone(attachment, NULL);
}

void driver_use_constraints(struct driver *driver, const SchedulerOfferConstraints *constraints)
{
    SchedulerCallSubscribe next = *driver->subscription;
    next.offer_constraints = BORROW(constraints);
    set_subscription(driver, &next, driver_framework_id(driver));
    driver->strict_constraints = true;
}

bool driver_is_subscribed(const struct driver *driver)
{
    return driver->subscribed;
}

const FrameworkID *driver_framework_id(const struct driver *driver)
{
    return driver->subscription->framework_info->id;
}
