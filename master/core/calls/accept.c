#include "master/core/calls/accept.h"

#include "master/core/alloc/demand.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/tiers.h"
#include "master/core/base/announcements.h"
#include "master/core/base/backlogs.h"
#include "master/core/base/peers.h"
#include "master/core/calls/executors.h"
#include "master/core/calls/launch.h"
#include "master/core/calls/subscribe.h"
#include "master/core/calls/validate.h"
#include "master/core/calls/validate_groups.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"
#include "master/core/reservations/operations.h"

/* These are the offers of one ACCEPT, taken together. */
struct pool {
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
static int fill_pool(struct pool *pool, const SchedulerCallAccept *accept, struct error *err)
{
    int result = accept->n_offer_ids ? 0 : error_set(err, "no offer was named");
    for (size_t i = 0; i < accept->n_offer_ids; i++) {
        struct offer *offer = own_offer(pool->request, accept->offer_ids[i]);
        if (!offer) {
            result = error_set(err,
                               "the offer %.255s is not outstanding: it was rescinded, used "
                               "already, or made to another framework",
                               accept->offer_ids[i]->value);
            continue;
        }
        if (pool->agent &&
            (pool->agent != offer->agent || pool->framework_role != offer->framework_role))
            result = error_set(
                err, "offers that are accepted together must be for one agent and one role");
        pool->agent = offer->agent;
        pool->agent_is_backlogged = backlog_is_full_for(pool->request->master, offer->agent,
                                                        offer->framework_role->framework->user);
        pool->framework_role = offer->framework_role;
        resources_merge(&pool->available, &offer->resources);
        offer_remove(pool->request->master, offer);
    }
    return result;
}

/* The rejection is booked to the framework's user, since the user that the task names may be the
 * reason for it. */
static void record_rejection(const struct pool *pool, const TaskInfo *task,
                             const TaskStatus *status)
{
    struct master *master = pool->request->master;
    const struct framework *framework = pool->request->peer->framework;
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

static void reject(const struct pool *pool, const TaskInfo *task, TaskState state,
                   TaskStatusReason reason, const char *message)
{
    const struct framework *framework = pool->request->peer->framework;
    log_info("task rejected task=%.255s framework=%s reason=%s", task->task_id->value,
             framework->id, message);
    bool id_is_in_use = map_get(&framework->tasks_by_id, task->task_id->value) != NULL;
    TaskStatus *status = MSG(TaskStatus, .task_id = task->task_id, .agent_id = task->agent_id,
                             .state = state, SET(reason, reason), .message = message);
    if (!id_is_in_use)
        record_rejection(pool, task, status);
    status_updates_send_own(pool->request->master, framework, status,
                            MSG(Outcome, SET(never_started, !id_is_in_use)));
}

static void reject_all(const struct pool *pool, struct task_infos tasks, TaskState state,
                       TaskStatusReason reason, const char *message)
{
    for (size_t i = 0; i < tasks.count; i++) {
        announce_count_end(pool->request->master, state, true, reason);
        reject(pool, tasks.items[i], state, reason, message);
    }
}

/* A launch unit is one task, or the tasks of a group, which are launched together or not at all. */
struct launch_unit {
    struct task_infos tasks;
    struct candidate *candidates;
};

static bool has_room_for_runs(struct pool *pool, size_t count)
{
    if (pool->agent->tasks.count + count <= MAX_RUNS_PER_USER_AND_AGENT)
        return true;
    if (!pool->has_counted_runs) {
        const struct user *user = pool->framework_role->framework->user;
        LIST_EACH (task, &pool->agent->tasks, struct task, agent_link) {
            bool is_own = task->framework ? task->framework->user == user
                                          : text_equal(task->row.user, user->name);
            if (!is_own)
                pool->runs_of_others++;
        }
        pool->has_counted_runs = true;
    }
    return pool->agent->tasks.count + count <= MAX_RUNS_PER_USER_AND_AGENT + pool->runs_of_others;
}

static void launch(struct pool *pool, struct launch_unit unit)
{
    const struct task *executor = unit.candidates->executor;
    size_t size = 0;
    for (size_t i = 0; pool->agent_is_backlogged && i < unit.tasks.count; i++)
        size += protobuf_c_message_get_packed_size(&unit.tasks.items[i]->base);
    if (executor && executor->row.kill_cause) {
        AUTO_FREE char *message = xasprintf("Executor terminating: '%s' is being shut down %s",
                                            executor->row.task_id, executor->row.kill_cause);
        reject_all(pool, unit.tasks, TASK_DROPPED, REASON_EXECUTOR_TERMINATED, message);
        return;
    }
    if (size > SMALL_TASK) {
        reject_all(pool, unit.tasks, TASK_DROPPED, REASON_AGENT_DISCONNECTED,
                   "The task is large, and the agent has yet to take much that was sent earlier; "
                   "launch it again");
        return;
    }
    if (!has_room_for_runs(pool, unit.tasks.count)) {
        AUTO_FREE char *message = xasprintf(
            "A user may have at most %d tasks on one agent, counting those whose end is not "
            "acknowledged yet",
            MAX_RUNS_PER_USER_AND_AGENT);
        reject_all(pool, unit.tasks, TASK_ERROR, REASON_TASK_INVALID, message);
        return;
    }
    launch_tasks(pool->request, unit.candidates, unit.tasks.count, pool->agent);
    for (size_t i = 0; i < unit.tasks.count; i++) {
        resources_subtract_exclusive(&pool->available, &unit.candidates[i].resources);
        demand_note_launch(pool->request->master, pool->framework_role,
                           &unit.candidates[i].resources);
    }
    if (!executor)
        resources_subtract(&pool->available, &unit.candidates->executor_resources);
    pool->launched = true;
}

static int authorize(const struct pool *pool, struct launch_unit unit, struct error *err)
{
    for (size_t i = 0; i < unit.tasks.count; i++) {
        if (check_run_as(pool->request->master, pool->request->peer,
                         candidate_user(&unit.candidates[i]), err) < 0)
            return -1;
    }
    return 0;
}

/* Each task of a group must fit beside the earlier ones. */
static int validate(const struct pool *pool, struct launch_unit unit, struct error *err)
{
    if (!unit.candidates->is_in_group)
        return validate_task(unit.candidates, err);
    AUTO_RESOURCES struct resources left = resources_copy(&pool->available);
    for (size_t i = 0; i < unit.tasks.count; i++) {
        struct candidate member = unit.candidates[i];
        member.available = &left;
        if (validate_task(&member, err) < 0)
            return error_wrap(err, "the task '%.255s' of this group", member.task->task_id->value);
        resources_subtract_exclusive(&left, &member.resources);
    }
    return check_group(unit.candidates, unit.tasks.count, err);
}

static void consider(struct pool *pool, struct launch_unit unit)
{
    const struct candidate *first = unit.candidates;
    const ExecutorInfo *info = first->executor_info;
    AUTO_FREE char *digest = info ? executor_digest(info, &first->executor_resources) : NULL;
    struct error err;
    for (size_t i = 0; info && i < unit.tasks.count; i++) {
        unit.candidates[i].executor_digest = digest;
        unit.candidates[i].executor =
            executor_find(pool->agent, first->framework, info->executor_id->value);
    }
    if (authorize(pool, unit, &err) < 0)
        reject_all(pool, unit.tasks, TASK_ERROR,
                   first->is_in_group ? REASON_TASK_GROUP_UNAUTHORIZED : REASON_TASK_UNAUTHORIZED,
                   err.text);
    else if (validate(pool, unit, &err) < 0)
        reject_all(pool, unit.tasks, TASK_ERROR,
                   first->is_in_group ? REASON_TASK_GROUP_INVALID : REASON_TASK_INVALID, err.text);
    else
        launch(pool, unit);
}

static int read_resources(struct candidate *candidate, struct error *err)
{
    const ExecutorInfo *executor = candidate->executor_info;
    if (resources_from_list(&candidate->resources, RESOURCES_OF(candidate->task, resources), err) <
        0)
        return -1;
    if (executor && resources_from_list(&candidate->executor_resources,
                                        RESOURCES_OF(executor, resources), err) < 0)
        return error_wrap(err, "its executor");
    return 0;
}

static int read_candidates(const struct pool *pool, const OfferOperation *operation,
                           struct launch_unit all, struct error *err)
{
    bool is_group = operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP;
    if (operation->id)
        return error_set(err, "a launch cannot have an operation id");
    for (size_t i = 0; i < all.tasks.count; i++) {
        const TaskInfo *task = all.tasks.items[i];
        all.candidates[i] =
            (struct candidate){ .task = task,
                                .framework = pool->framework_role->framework,
                                .agent = pool->agent,
                                .available = &pool->available,
                                .role = pool->framework_role->account.role->name,
                                .is_in_group = is_group,
                                .executor_info =
                                    is_group ? operation->launch_group->executor : task->executor };
        if (read_resources(&all.candidates[i], err) < 0)
            return error_wrap(err, "the task '%.255s' of this launch", task->task_id->value);
    }
    return 0;
}

static void apply_launch(struct pool *pool, const OfferOperation *operation)
{
    struct task_infos tasks = operation_tasks(operation);
    bool is_group = operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP;
    size_t step = is_group ? tasks.count : 1;
    AUTO_FREE struct candidate *candidates = xcalloc(tasks.count, sizeof(*candidates));
    struct error err;
    struct launch_unit all = { .tasks = tasks, .candidates = candidates };
    bool readable = read_candidates(pool, operation, all, &err) == 0;
    if (!readable)
        reject_all(pool, tasks, TASK_ERROR,
                   is_group ? REASON_TASK_GROUP_INVALID : REASON_TASK_INVALID, err.text);
    for (size_t i = 0; readable && i < tasks.count; i += step) {
        struct task_infos part = { .items = tasks.items + i, .count = step };
        consider(pool, (struct launch_unit){ .tasks = part, .candidates = candidates + i });
    }
    for (size_t i = 0; i < tasks.count; i++) {
        resources_free(&candidates[i].resources);
        resources_free(&candidates[i].executor_resources);
    }
}

static void convert(struct pool *pool, const OfferOperation *asked)
{
    struct master *master = pool->request->master;
    struct framework *framework = pool->framework_role->framework;
    struct operation operation = { .master = master,
                                   .peer = pool->request->peer,
                                   .agent = pool->agent,
                                   .framework_role = pool->framework_role,
                                   .available = &pool->available };
    struct error err;
    if ((asked->id && operation_status_check_id(framework, asked->id, &err) < 0) ||
        operation_apply(&operation, asked, &err) < 0) {
        operation_status_error(master, framework, asked->id, err.text);
    } else {
        bool resizes = asked->type == OFFER_OPERATION_TYPE_GROW_VOLUME ||
                       asked->type == OFFER_OPERATION_TYPE_SHRINK_VOLUME;
        resources_subtract(&pool->available, &operation.consumed);
        /* As in Mesos, the result of a resizing cannot be used until it is offered. */
        if (!resizes)
            resources_add(&pool->available, &operation.produced);
        resources_add(&pool->converted, &operation.produced);
        if (asked->id)
            operation_status_finished(master, pool->framework_role, pool->agent, asked->id,
                                      &operation.produced);
    }
    operation_free(&operation);
}

static void apply(struct pool *pool, const OfferOperation *operation)
{
    if (operation->type == OFFER_OPERATION_TYPE_LAUNCH ||
        operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP)
        apply_launch(pool, operation);
    else
        convert(pool, operation);
}

static void drop(const struct pool *pool, const OfferOperation *operation, const char *cause)
{
    AUTO_FREE char *message = xasprintf("Task launched with invalid offers: %s", cause);
    if (operation_tasks(operation).count)
        reject_all(pool, operation_tasks(operation), TASK_DROPPED, REASON_INVALID_OFFERS, message);
    else if (operation->type != OFFER_OPERATION_TYPE_LAUNCH)
        operation_status_error(pool->request->master, pool->request->peer->framework, operation->id,
                               cause);
}

static void return_rest(struct pool *pool, const Filters *filters)
{
    struct master *master = pool->request->master;
    bool was_used = pool->launched || pool->converted.count;
    resources_subtract(&pool->available, &pool->converted);
    offers_note_accept(master, pool->framework_role, pool->agent, &pool->available, filters,
                       was_used);
}

void on_accept(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallAccept *accept = call->accept;
    struct pool pool = { .request = request };
    struct error err;
    bool valid = fill_pool(&pool, accept, &err) == 0 && pool.framework_role;
    for (size_t i = 0; i < accept->n_operations; i++) {
        if (valid)
            apply(&pool, accept->operations[i]);
        else
            drop(&pool, accept->operations[i], err.text);
    }
    if (valid)
        return_rest(&pool, accept->filters);
    resources_free(&pool.converted);
    resources_free(&pool.available);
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
