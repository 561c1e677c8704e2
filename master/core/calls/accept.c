#include "master/core/calls/accept.h"

#include "master/core/alloc/demand.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/tiers.h"
#include "master/core/base/announcements.h"
#include "master/core/base/backlogs.h"
#include "master/core/base/peers.h"
#include "master/core/calls/executors.h"
#include "master/core/calls/launch.h"
#include "master/core/calls/run_as.h"
#include "master/core/calls/validate.h"
#include "master/core/calls/validate_groups.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"
#include "master/core/reservations/operations.h"

/* These are the offers of one ACCEPT, taken together. */
struct accepted_offers {
    const struct request *request;
    struct framework_role *framework_role;
    struct agent *agent;
    struct resources available;
    struct resources converted; /* made by its operations, and so not to be filtered */
    bool agent_is_backlogged;   /* before this ACCEPT, which may be as large as a call can be */
    bool launched;
    bool has_counted_runs;
    size_t runs_of_others; /* other users' runs on the agent */
};

enum {
    SMALL_TASK = 64 * KIB,
    /* Resources do not bound tasks that ask for next to none, nor ends that nobody acknowledges. */
    MAX_RUNS_PER_USER_AND_AGENT = 10000
};

static struct offer *own_offer(const struct request *request, const OfferID *id)
{
    struct offer *offer = offer_find(request->master, id->value);
    return offer && offer->framework_role->framework == request->peer->framework ? offer : NULL;
}

/* Takes back every valid offer in the list, even if the ACCEPT then fails. */
static int take_offers(struct accepted_offers *accepted, const SchedulerCallAccept *accept,
                       struct error *err)
{
    int result = accept->n_offer_ids ? 0 : error_set(err, "no offer was named");
    for (size_t i = 0; i < accept->n_offer_ids; i++) {
        struct offer *offer = own_offer(accepted->request, accept->offer_ids[i]);
        if (!offer) {
            result = error_set(err,
                               "the offer %.255s is not outstanding: it was rescinded, used "
                               "already, or made to another framework",
                               accept->offer_ids[i]->value);
            continue;
        }
        if (accepted->agent &&
            (accepted->agent != offer->agent || accepted->framework_role != offer->framework_role))
            result = error_set(
                err, "offers that are accepted together must be for one agent and one role");
        accepted->agent = offer->agent;
        accepted->agent_is_backlogged = backlog_is_full_for(accepted->request->master, offer->agent,
                                                            offer->framework_role->framework->user);
        accepted->framework_role = offer->framework_role;
        resources_merge(&accepted->available, &offer->resources);
        offer_remove(accepted->request->master, offer);
    }
    return result;
}

/* The rejection is booked to the framework's user, since the user that the task names may be the
 * reason for it. */
static void record_rejection(const struct accepted_offers *accepted, const TaskInfo *task,
                             const TaskStatus *status)
{
    struct master *master = accepted->request->master;
    const struct framework *framework = accepted->request->peer->framework;
    const struct agent *agent = map_get(&master->agents_by_id, task->agent_id->value);
    AUTO_FREE char *id = text_shorten(task->task_id->value, MAX_NAME_LENGTH);
    AUTO_FREE char *command = command_summary(task->command);
    char run_id[UUID_TEXT_SIZE];
    rng_uuid_text(&master->rng, run_id);
    task_note_rejection(
        master, MSG(TaskRow, .run_id = run_id, .task_id = id, .framework_id = framework->id,
                    .agent_id = agent ? agent->id : "",
                    .hostname = agent ? agent->info->hostname : "", .name = task->name,
                    .user = framework->info->user, .owner = framework->owner, .command = command,
                    SET(state, status->state), COPY(reason, status), .message = status->message));
}

static void reject(const struct accepted_offers *accepted, const TaskInfo *task, TaskState state,
                   TaskStatusReason reason, const char *message)
{
    const struct framework *framework = accepted->request->peer->framework;
    log_info("task rejected task=%.255s framework=%s reason=%s", task->task_id->value,
             framework->id, message);
    bool id_is_in_use = map_get(&framework->tasks_by_id, task->task_id->value) != NULL;
    TaskStatus *status = MSG(TaskStatus, .task_id = task->task_id, .agent_id = task->agent_id,
                             .state = state, SET(reason, reason), .message = message);
    if (!id_is_in_use)
        record_rejection(accepted, task, status);
    status_updates_send_own(accepted->request->master, framework, status,
                            MSG(Outcome, SET(never_started, !id_is_in_use)));
}

static void reject_all(const struct accepted_offers *accepted, struct task_infos tasks,
                       TaskState state, TaskStatusReason reason, const char *message)
{
    for (size_t i = 0; i < tasks.count; i++) {
        announce_count_end(accepted->request->master, state, true, reason);
        reject(accepted, tasks.items[i], state, reason, message);
    }
}

/* A launch unit is one task, or the tasks of a group, which are launched together or not at all. */
struct launch_unit {
    struct task_infos tasks;
    struct proposed_task *proposed;
};

static bool has_room_for_runs(struct accepted_offers *accepted, size_t count)
{
    if (accepted->agent->tasks.count + count <= MAX_RUNS_PER_USER_AND_AGENT)
        return true;
    if (!accepted->has_counted_runs) {
        const struct user *user = accepted->framework_role->framework->user;
        LIST_EACH (task, &accepted->agent->tasks, struct task, agent_link) {
            bool is_own = task->framework ? task->framework->user == user
                                          : text_equal(task->row.user, user->name);
            if (!is_own)
                accepted->runs_of_others++;
        }
        accepted->has_counted_runs = true;
    }
    return accepted->agent->tasks.count + count <=
           MAX_RUNS_PER_USER_AND_AGENT + accepted->runs_of_others;
}

static void launch(struct accepted_offers *accepted, struct launch_unit unit)
{
    const struct task *executor = unit.proposed->executor;
    size_t size = 0;
    for (size_t i = 0; accepted->agent_is_backlogged && i < unit.tasks.count; i++)
        size += protobuf_c_message_get_packed_size(&unit.tasks.items[i]->base);
    if (executor && executor->row.kill_cause) {
        AUTO_FREE char *message = xasprintf("Executor terminating: '%s' is being shut down %s",
                                            executor->row.task_id, executor->row.kill_cause);
        reject_all(accepted, unit.tasks, TASK_DROPPED, REASON_EXECUTOR_TERMINATED, message);
        return;
    }
    if (size > SMALL_TASK) {
        reject_all(accepted, unit.tasks, TASK_DROPPED, REASON_AGENT_DISCONNECTED,
                   "The task is large, and the agent has yet to take much that was sent earlier; "
                   "launch it again");
        return;
    }
    if (!has_room_for_runs(accepted, unit.tasks.count)) {
        AUTO_FREE char *message = xasprintf(
            "A user may have at most %d tasks on one agent, counting those whose end is not "
            "acknowledged yet",
            MAX_RUNS_PER_USER_AND_AGENT);
        reject_all(accepted, unit.tasks, TASK_ERROR, REASON_TASK_INVALID, message);
        return;
    }
    launch_tasks(accepted->request, unit.proposed, unit.tasks.count, accepted->agent);
    for (size_t i = 0; i < unit.tasks.count; i++) {
        resources_subtract_exclusive(&accepted->available, &unit.proposed[i].resources);
        demand_note_launch(accepted->request->master, accepted->framework_role,
                           &unit.proposed[i].resources);
    }
    if (!executor)
        resources_subtract(&accepted->available, &unit.proposed->executor_resources);
    accepted->launched = true;
}

static int authorize(const struct accepted_offers *accepted, struct launch_unit unit,
                     struct error *err)
{
    for (size_t i = 0; i < unit.tasks.count; i++) {
        struct proposed_task *proposed = &unit.proposed[i];
        proposed->user = run_as_resolve(accepted->request->master, accepted->request->peer,
                                        proposed_task_named_user(proposed),
                                        proposed->framework->info->user, err);
        if (!proposed->user)
            return -1;
    }
    return 0;
}

/* Each task of a group must fit beside the earlier ones. */
static int validate(const struct accepted_offers *accepted, struct launch_unit unit,
                    struct error *err)
{
    if (!unit.proposed->is_in_group)
        return validate_task(unit.proposed, err);
    AUTO_RESOURCES struct resources left = resources_copy(&accepted->available);
    for (size_t i = 0; i < unit.tasks.count; i++) {
        struct proposed_task member = unit.proposed[i];
        member.available = &left;
        if (validate_task(&member, err) < 0)
            return error_wrap(err, "the task '%.255s' of this group", member.task->task_id->value);
        resources_subtract_exclusive(&left, &member.resources);
    }
    return validate_group(unit.proposed, unit.tasks.count, err);
}

static void launch_or_reject(struct accepted_offers *accepted, struct launch_unit unit)
{
    const struct proposed_task *first = unit.proposed;
    const ExecutorInfo *info = first->executor_info;
    AUTO_FREE char *digest = info ? executor_digest(info, &first->executor_resources) : NULL;
    struct error err;
    for (size_t i = 0; info && i < unit.tasks.count; i++) {
        unit.proposed[i].executor_digest = digest;
        unit.proposed[i].executor =
            executor_find(accepted->agent, first->framework, info->executor_id->value);
    }
    if (authorize(accepted, unit, &err) < 0)
        reject_all(accepted, unit.tasks, TASK_ERROR,
                   first->is_in_group ? REASON_TASK_GROUP_UNAUTHORIZED : REASON_TASK_UNAUTHORIZED,
                   err.text);
    else if (validate(accepted, unit, &err) < 0)
        reject_all(accepted, unit.tasks, TASK_ERROR,
                   first->is_in_group ? REASON_TASK_GROUP_INVALID : REASON_TASK_INVALID, err.text);
    else
        launch(accepted, unit);
}

static int read_resources(struct proposed_task *proposed, struct error *err)
{
    const ExecutorInfo *executor = proposed->executor_info;
    if (resources_from_list(&proposed->resources, RESOURCES_OF(proposed->task, resources), err) < 0)
        return -1;
    if (executor && resources_from_list(&proposed->executor_resources,
                                        RESOURCES_OF(executor, resources), err) < 0)
        return error_wrap(err, "its executor");
    return 0;
}

static int read_proposed_tasks(const struct accepted_offers *accepted,
                               const OfferOperation *operation, struct launch_unit all,
                               struct error *err)
{
    bool is_group = operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP;
    if (operation->id)
        return error_set(err, "a launch cannot have an operation id");
    for (size_t i = 0; i < all.tasks.count; i++) {
        const TaskInfo *task = all.tasks.items[i];
        all.proposed[i] =
            (struct proposed_task){ .task = task,
                                    .framework = accepted->framework_role->framework,
                                    .agent = accepted->agent,
                                    .available = &accepted->available,
                                    .role = accepted->framework_role->account.role->name,
                                    .is_in_group = is_group,
                                    .executor_info = is_group ? operation->launch_group->executor
                                                              : task->executor };
        if (read_resources(&all.proposed[i], err) < 0)
            return error_wrap(err, "the task '%.255s' of this launch", task->task_id->value);
    }
    return 0;
}

static void apply_launch(struct accepted_offers *accepted, const OfferOperation *operation)
{
    struct task_infos tasks = operation_tasks(operation);
    bool is_group = operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP;
    size_t step = is_group ? tasks.count : 1;
    AUTO_FREE struct proposed_task *proposed = xcalloc(tasks.count, sizeof(*proposed));
    struct error err;
    struct launch_unit all = { .tasks = tasks, .proposed = proposed };
    bool readable = read_proposed_tasks(accepted, operation, all, &err) == 0;
    if (!readable)
        reject_all(accepted, tasks, TASK_ERROR,
                   is_group ? REASON_TASK_GROUP_INVALID : REASON_TASK_INVALID, err.text);
    for (size_t i = 0; readable && i < tasks.count; i += step) {
        struct task_infos part = { .items = tasks.items + i, .count = step };
        launch_or_reject(accepted, (struct launch_unit){ .tasks = part, .proposed = proposed + i });
    }
    for (size_t i = 0; i < tasks.count; i++) {
        resources_free(&proposed[i].resources);
        resources_free(&proposed[i].executor_resources);
    }
}

static void convert(struct accepted_offers *accepted, const OfferOperation *asked)
{
    struct master *master = accepted->request->master;
    struct framework *framework = accepted->framework_role->framework;
    struct operation operation = { .master = master,
                                   .peer = accepted->request->peer,
                                   .agent = accepted->agent,
                                   .framework_role = accepted->framework_role,
                                   .available = &accepted->available };
    struct error err;
    if ((asked->id && operation_status_check_id(framework, asked->id, &err) < 0) ||
        operation_apply(&operation, asked, &err) < 0) {
        operation_status_error(master, framework, asked->id, err.text);
    } else {
        bool resizes = asked->type == OFFER_OPERATION_TYPE_GROW_VOLUME ||
                       asked->type == OFFER_OPERATION_TYPE_SHRINK_VOLUME;
        resources_subtract(&accepted->available, &operation.consumed);
        /* As in Mesos, the result of a resizing cannot be used until it is offered. */
        if (!resizes)
            resources_add(&accepted->available, &operation.produced);
        resources_add(&accepted->converted, &operation.produced);
        if (asked->id)
            operation_status_finished(master, accepted->framework_role, accepted->agent, asked->id,
                                      &operation.produced);
    }
    operation_free(&operation);
}

static void apply(struct accepted_offers *accepted, const OfferOperation *operation)
{
    if (operation->type == OFFER_OPERATION_TYPE_LAUNCH ||
        operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP)
        apply_launch(accepted, operation);
    else
        convert(accepted, operation);
}

static void drop(const struct accepted_offers *accepted, const OfferOperation *operation,
                 const char *cause)
{
    AUTO_FREE char *message = xasprintf("Task launched with invalid offers: %s", cause);
    if (operation_tasks(operation).count)
        reject_all(accepted, operation_tasks(operation), TASK_DROPPED, REASON_INVALID_OFFERS,
                   message);
    else if (operation->type != OFFER_OPERATION_TYPE_LAUNCH)
        operation_status_error(accepted->request->master, accepted->request->peer->framework,
                               operation->id, cause);
}

static void return_rest(struct accepted_offers *accepted, const Filters *filters)
{
    struct master *master = accepted->request->master;
    bool was_used = accepted->launched || accepted->converted.count;
    resources_subtract(&accepted->available, &accepted->converted);
    offers_note_accept(master, accepted->framework_role, accepted->agent, &accepted->available,
                       filters, was_used);
}

void on_accept(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallAccept *accept = call->accept;
    struct accepted_offers accepted = { .request = request };
    struct error err;
    bool valid = take_offers(&accepted, accept, &err) == 0 && accepted.framework_role;
    for (size_t i = 0; i < accept->n_operations; i++) {
        if (valid)
            apply(&accepted, accept->operations[i]);
        else
            drop(&accepted, accept->operations[i], err.text);
    }
    if (valid)
        return_rest(&accepted, accept->filters);
    resources_free(&accepted.converted);
    resources_free(&accepted.available);
    request_done(request);
}

void on_decline(const struct request *request, const SchedulerCall *call)
{
    bool declined = false;
    for (size_t i = 0; i < call->decline->n_offer_ids; i++) {
        struct offer *offer = own_offer(request, call->decline->offer_ids[i]);
        if (!offer)
            continue;
        offer_decline(request->master, offer, call->decline->filters);
        declined = true;
    }
    if (declined)
        tiers_note_answer(request->master, request->peer->framework, ANSWER_DECLINED);
    request_done(request);
}
