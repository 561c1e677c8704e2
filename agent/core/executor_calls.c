/* The core's inputs from custom executors: it checks and carries out the calls of the Mesos
 * executor API. node.h declares them. */
#include "agent/core/executors.h"
#include "agent/core/history.h"
#include "agent/core/node.h"
#include "agent/core/outbox.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"
#include "common/base/rng.h"
#include "common/base/units.h"

enum { LOGGED_INVALID_UPDATES = 10 }; /* of each executor */
enum { REMEMBERED_UUIDS = 64, MAX_QUEUED_STATUSES = 1000, MAX_QUEUED_BYTES = 64 * MIB };

struct executor *node_find_executor(const struct node *node, const ExecutorCall *call)
{
    return executors_find(node, call->framework_id->value, call->executor_id->value);
}

const char *node_executor_user(const struct executor *executor)
{
    return executor->run->launch->user;
}

static int check_size(const void *message, const char *what, struct error *err)
{
    return protobuf_c_message_get_packed_size(message) <= MAX_EXECUTOR_PAYLOAD
               ? 0
               : error_set(err, "the %s is larger than %s", what,
                           format_size(MAX_EXECUTOR_PAYLOAD).text);
}

static int check_status(const ExecutorCall *call, const TaskStatus *status, struct error *err)
{
    if (!status->has_source || status->source != SOURCE_EXECUTOR)
        return error_set(err, "its source must be SOURCE_EXECUTOR");
    if (status->state == TASK_STAGING || status->state == TASK_UNREACHABLE ||
        status->state == TASK_UNKNOWN)
        return error_set(err, "an executor cannot report %s", task_state_name(status->state));
    if (status->executor_id && !text_equal(status->executor_id->value, call->executor_id->value))
        return error_set(err, "it names another executor, '%.255s'", status->executor_id->value);
    return check_uuid(status->uuid, err) < 0 ? -1 : check_size(status, "status", err);
}

int node_check_executor_call(const ExecutorCall *call, struct error *err)
{
    if (!call->has_type)
        return error_set(err, "the call has no `type`, or one that this version does not know");
    switch (call->type) {
    case EXECUTOR_CALL_TYPE_UPDATE:
        if (!call->update)
            return error_set(err, "a call of type UPDATE needs `update`");
        return check_status(call, call->update->status, err) < 0 ? error_wrap(err, "update.status")
                                                                 : 0;
    case EXECUTOR_CALL_TYPE_MESSAGE:
        return call->message ? check_size(call->message, "message", err)
                             : error_set(err, "a call of type MESSAGE needs `message`");
    default:
        return 0;
    }
}

/* Returns whether the uuid is new, and then remembers it. */
static bool note_uuid(struct run *task, ProtobufCBinaryData uuid)
{
    struct buf *recent = &task->recent_uuids;
    char word[2 * UUID_SIZE + 1];
    text_hex(word, uuid.data, UUID_SIZE);
    if (strstr(buf_text(recent), word))
        return false;
    if (recent->length >= REMEMBERED_UUIDS * sizeof(word))
        buf_drop_front(recent, sizeof(word));
    buf_printf(recent, "%s ", word);
    return true;
}

static bool queue_is_full(const struct run *task)
{
    size_t bytes = 0;
    for (size_t i = 0; i < task->status_count; i++)
        bytes += protobuf_c_message_get_packed_size(&task->statuses[i]->base);
    return task->status_count >= MAX_QUEUED_STATUSES || bytes >= MAX_QUEUED_BYTES;
}

static void note_invalid_update(struct node *node, struct executor *executor,
                                const TaskStatus *status)
{
    history_note_invalid_update(node);
    executor->invalid_updates++;
    if (executor->invalid_updates <= LOGGED_INVALID_UPDATES)
        log_info("executor's update ignored executor=%s task=%.255s state=%s reason=it has no "
                 "unfinished task of that id",
                 executor->run->launch->task->task_id->value, status->task_id->value,
                 task_state_name(status->state));
}

/* A repeat, and anything after a task's end, is acknowledged and goes no further. */
static int take_update(struct node *node, struct executor *executor, const TaskStatus *status,
                       struct error *err)
{
    struct run *task = map_get(&executor->tasks_by_id, status->task_id->value);
    if (task && (!task->started || task->queued_launch))
        task = NULL;
    if (task && !task_state_is_terminal(status->state) && queue_is_full(task))
        return error_set(err,
                         "the framework has not acknowledged %zu earlier updates of the task '%s'; "
                         "send this one again later",
                         task->status_count, status->task_id->value);
    if (task && note_uuid(task, status->uuid))
        run_take_status(node, task, status);
    if (!task)
        note_invalid_update(node, executor, status);
    ExecutorEventAcknowledged *acknowledged =
        MSG(ExecutorEventAcknowledged, .task_id = status->task_id, .uuid = status->uuid);
    outbox_offer(node, executor, EXECUTOR_EVENT(ACKNOWLEDGED, .acknowledged = acknowledged));
    return 0;
}

static void take_earlier_updates(struct node *node, struct executor *executor,
                                 const ExecutorCall *call)
{
    for (size_t i = 0; call->subscribe && i < call->subscribe->n_unacknowledged_updates; i++) {
        const TaskStatus *status = call->subscribe->unacknowledged_updates[i]->status;
        struct error err;
        if (check_status(call, status, &err) < 0 || take_update(node, executor, status, &err) < 0)
            log_warn("executor's update ignored executor=%s task=%.255s reason=%s",
                     call->executor_id->value, status->task_id->value, err.text);
    }
}

static void drop_missed_task(struct node *node, struct run *task)
{
    AUTO_FREE char *message = xasprintf(
        "The task never reached its executor, which lost its connection to the agent on %s",
        node->info->hostname);
    run_finish(node, task,
               MSG(RunState, .state = TASK_DROPPED, SET(reason, REASON_AGENT_RESTARTED),
                   .message = message),
               SOURCE_AGENT);
}

static void subscribe(struct node *node, struct executor *executor, const ExecutorCall *call,
                      void *stream)
{
    struct map received = { 0 };
    for (size_t i = 0; call->subscribe && i < call->subscribe->n_unacknowledged_tasks; i++) {
        TaskInfo *task = call->subscribe->unacknowledged_tasks[i];
        map_put(&received, task->task_id->value, task);
    }
    executor_subscribe(node, executor, stream);
    take_earlier_updates(node, executor, call);
    LIST_EACH (task, &executor->tasks, struct run, executor_link) {
        if (!task->started && !executor->run->kill_cause)
            outbox_add_launch(node, task);
        else if (task->started && task->latest->state == TASK_STAGING &&
                 !map_get(&received, task->launch->task->task_id->value))
            drop_missed_task(node, task);
        else if (task->kill_cause)
            executor_pass_on_kill(node, task);
    }
    map_free(&received);
}

static void forward_message(struct node *node, const struct executor *executor,
                            ProtobufCBinaryData data)
{
    const RunLaunch *launch = executor->run->launch;
    if (node->registered)
        node->io.send(node->io.context,
                      FRAME(RUN_MESSAGE, .run_message = MSG(RunMessage, .run_id = launch->run_id,
                                                            .data = data)));
    else
        log_info("executor message dropped executor=%s run=%s reason=the master is not connected",
                 launch->task->task_id->value, launch->run_id);
}

RefusalCode node_executor_call(struct node *node, struct executor *executor,
                               const ExecutorCall *call, void *stream, struct instant now,
                               struct error *err)
{
    timers_advance(&node->timers, now);
    bool is_known = executor->stream || executor_has_subscribed(executor);
    if (call->type == EXECUTOR_CALL_TYPE_SUBSCRIBE) {
        subscribe(node, executor, call, stream);
    } else if (call->type == EXECUTOR_CALL_TYPE_UNKNOWN) {
        error_set(err, "Mezzo does not support the call UNKNOWN");
        return REFUSAL_CODE_UNSUPPORTED;
    } else if (!is_known && call->type != EXECUTOR_CALL_TYPE_HEARTBEAT) {
        error_set(err, "the executor '%s' must send SUBSCRIBE first", call->executor_id->value);
        return REFUSAL_CODE_FORBIDDEN;
    } else if (call->type == EXECUTOR_CALL_TYPE_MESSAGE) {
        forward_message(node, executor, call->message->data);
    } else if (call->type == EXECUTOR_CALL_TYPE_UPDATE) {
        if (take_update(node, executor, call->update->status, err) < 0)
            return REFUSAL_CODE_LIMIT;
    }
    return 0;
}

void node_executor_has_room(struct node *node, struct executor *executor)
{
    outbox_resume(node, executor);
}

void node_executor_left(struct node *node, struct executor *executor, struct instant now)
{
    timers_advance(&node->timers, now);
    outbox_close(node, executor);
    executor_await(node, executor);
}
