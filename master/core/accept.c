#include "master/core/accept.h"

#include "master/core/executors.h"
#include "master/core/fairness.h"
#include "master/core/filters.h"
#include "master/core/frameworks.h"
#include "master/core/launch.h"
#include "master/core/offers.h"
#include "master/core/peers.h"
#include "master/core/subscribe.h"
#include "master/core/updates.h"

/* The offers of one ACCEPT, taken together. */
struct pool {
    const struct request *request;
    struct claimant *claimant;
    struct agent *agent;
    struct resources available;
    bool agent_is_swamped; /* before this ACCEPT, which may be as large as a call can be */
    bool launched;
};

enum { SMALL_TASK = 64 * KIB };

static struct offer *own_offer(const struct request *request, const OfferID *id)
{
    struct offer *offer = map_get(&request->master->offers_by_id, id->value);
    return offer && offer->claimant->framework == request->peer->framework ? offer : NULL;
}

/* Takes back every valid offer in the list, even if it then fails. */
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
        if (pool->agent && (pool->agent != offer->agent || pool->claimant != offer->claimant))
            result = error_set(
                err, "offers that are accepted together must be for one agent and one role");
        pool->agent = offer->agent;
        pool->agent_is_swamped = peer_is_swamped(pool->request->master, offer->agent->peer);
        pool->claimant = offer->claimant;
        resources_add(&pool->available, &offer->resources);
        offer_remove(pool->request->master, offer);
    }
    return result;
}

static void reject(const struct pool *pool, const TaskInfo *task, TaskState state,
                   TaskStatusReason reason, const char *message)
{
    const struct framework *framework = pool->request->peer->framework;
    log_info("task rejected task=%.255s framework=%s reason=%s", task->task_id->value,
             framework->id, message);
    bool id_is_in_use = map_get(&framework->tasks_by_id, task->task_id->value) != NULL;
    updates_send_own(pool->request->master, framework,
                     MSG(TaskStatus, .task_id = task->task_id, .agent_id = task->agent_id,
                         .state = state, SET(reason, reason), .message = message),
                     MSG(Outcome, SET(never_started, !id_is_in_use)));
}

static void reject_all(const struct pool *pool, const OfferOperation *operation, TaskState state,
                       TaskStatusReason reason, const char *message)
{
    struct task_infos tasks = operation_tasks(operation);
    for (size_t i = 0; i < tasks.count; i++)
        reject(pool, tasks.items[i], state, reason, message);
}

static void launch(struct pool *pool, const struct candidate *candidate, const char *user)
{
    const struct task *executor = candidate->executor;
    if (executor && executor->row.kill_cause) {
        AUTO_FREE char *message = xasprintf("Executor terminating: '%s' is being shut down %s",
                                            executor->row.task_id, executor->row.kill_cause);
        reject(pool, candidate->task, TASK_DROPPED, REASON_EXECUTOR_TERMINATED, message);
        return;
    }
    if (pool->agent_is_swamped &&
        protobuf_c_message_get_packed_size(&candidate->task->base) > SMALL_TASK) {
        reject(pool, candidate->task, TASK_DROPPED, REASON_AGENT_DISCONNECTED,
               "The task is large, and the agent has yet to take much that was sent earlier; "
               "launch it again");
        return;
    }
    launch_task(pool->request, candidate, pool->agent, user);
    resources_subtract(&pool->available, &candidate->resources);
    if (!executor)
        resources_subtract(&pool->available, &candidate->executor_resources);
    pool->launched = true;
}

static void consider(struct pool *pool, struct candidate *candidate)
{
    const TaskInfo *task = candidate->task;
    const CommandInfo *command = task_command(task);
    const char *user = text_or(command ? command->user : NULL, candidate->framework->info->user);
    struct error err;
    if (task->executor && command) {
        candidate->executor_digest =
            executor_digest(task->executor, &candidate->executor_resources);
        candidate->executor =
            executor_find(pool->agent, candidate->framework, task->executor->executor_id->value);
    }
    if (check_run_as(pool->request->master, pool->request->peer, user, &err) < 0)
        reject(pool, task, TASK_ERROR, REASON_TASK_UNAUTHORIZED, err.text);
    else if (validate_task(candidate, &err) < 0)
        reject(pool, task, TASK_ERROR, REASON_TASK_INVALID, err.text);
    else
        launch(pool, candidate, user);
}

static int read_resources(struct candidate *candidate, struct error *err)
{
    const TaskInfo *task = candidate->task;
    if (resources_from_list(&candidate->resources, RESOURCES_OF(task, resources), err) < 0)
        return -1;
    if (task->executor && resources_from_list(&candidate->executor_resources,
                                              RESOURCES_OF(task->executor, resources), err) < 0)
        return error_wrap(err, "its executor");
    return 0;
}

static int read_candidates(const struct pool *pool, const OfferOperation *operation,
                           struct candidate *candidates, struct error *err)
{
    struct task_infos tasks = operation_tasks(operation);
    if (operation->id)
        return error_set(err, "a LAUNCH cannot have an operation id");
    for (size_t i = 0; i < tasks.count; i++) {
        candidates[i] =
            (struct candidate){ tasks.items[i], pool->claimant->framework, pool->agent,
                                .available = &pool->available, .role = pool->claimant->role };
        if (read_resources(&candidates[i], err) < 0)
            return error_wrap(err, "the task '%.255s' of this launch",
                              tasks.items[i]->task_id->value);
    }
    return 0;
}

static void apply_launch(struct pool *pool, const OfferOperation *operation)
{
    size_t count = operation_tasks(operation).count;
    AUTO_FREE struct candidate *candidates = xcalloc(count, sizeof(*candidates));
    struct error err;
    bool readable = read_candidates(pool, operation, candidates, &err) == 0;
    if (!readable)
        reject_all(pool, operation, TASK_ERROR, REASON_TASK_INVALID, err.text);
    for (size_t i = 0; i < count; i++) {
        if (readable)
            consider(pool, &candidates[i]);
        resources_free(&candidates[i].resources);
        resources_free(&candidates[i].executor_resources);
        free(candidates[i].executor_digest);
    }
}

static void refuse_operation(const struct pool *pool, const OfferOperation *operation,
                             const char *message)
{
    const struct request *request = pool->request;
    if (!operation->id) {
        peer_notify(request->master, request->peer, "%s", message);
        return;
    }
    OperationStatus *status = MSG(OperationStatus, .operation_id = operation->id,
                                  .state = OPERATION_STATE_OPERATION_ERROR, .message = message);
    framework_send(request->master, request->peer->framework,
                   EVENT(UPDATE_OPERATION_STATUS,
                         .update_operation_status =
                             MSG(SchedulerEventUpdateOperationStatus, .status = status)));
}

static void apply(struct pool *pool, const OfferOperation *operation)
{
    struct error why;
    if (operation->type == OFFER_OPERATION_TYPE_LAUNCH) {
        apply_launch(pool, operation);
    } else if (operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP) {
        reject_all(pool, operation, TASK_ERROR, REASON_TASK_GROUP_INVALID,
                   "Mezzo does not support task groups");
    } else {
        error_set(
            &why, "Mezzo does not support the operation %s",
            pb_enum_name(&mesos__v1__offer__operation__type__descriptor, (int)operation->type));
        refuse_operation(pool, operation, why.text);
    }
}

static void drop(const struct pool *pool, const OfferOperation *operation, const char *cause)
{
    AUTO_FREE char *message = xasprintf("Task launched with invalid offers: %s", cause);
    if (operation_tasks(operation).count)
        reject_all(pool, operation, TASK_DROPPED, REASON_INVALID_OFFERS, message);
    else if (operation->id)
        refuse_operation(pool, operation, cause);
}

void on_accept(const struct request *request, const SchedulerCall *call)
{
    struct master *master = request->master;
    const SchedulerCallAccept *accept = call->accept;
    struct pool pool = { .request = request };
    struct error err;
    bool valid = fill_pool(&pool, accept, &err) == 0 && pool.claimant;
    for (size_t i = 0; i < accept->n_operations; i++) {
        if (valid)
            apply(&pool, accept->operations[i]);
        else
            drop(&pool, accept->operations[i], err.text);
    }
    if (valid) {
        filters_refuse(master, pool.claimant, pool.agent, &pool.available, accept->filters,
                       !pool.launched);
        (pool.launched ? fairness_forgive_declines
                       : fairness_note_decline)(master, request->peer->framework);
    }
    resources_free(&pool.available);
    request_done(request);
}

void on_decline(const struct request *request, const SchedulerCall *call)
{
    bool declined = false;
    for (size_t i = 0; i < call->decline->n_offer_ids; i++) {
        struct offer *offer = own_offer(request, call->decline->offer_ids[i]);
        declined |= offer != NULL;
        if (offer)
            offer_decline(request->master, offer, call->decline->filters);
    }
    if (declined)
        fairness_note_decline(request->master, request->peer->framework);
    request_done(request);
}
