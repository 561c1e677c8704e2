#include "agent/core/executors.h"

#include "agent/core/executor_limits.h"
#include "agent/core/history.h"
#include "agent/core/outbox.h"
#include "agent/core/records.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"
#include "agent/core/task_groups.h"
#include "common/base/units.h"

static char *key_of(const char *framework_id, const char *id)
{
    return xasprintf("%s/%s", framework_id, id);
}

static const char *id_of(const struct executor *executor)
{
    return executor->run->launch->task->task_id->value;
}

struct executor *executors_find(const struct node *node, const char *framework_id, const char *id)
{
    AUTO_FREE char *key = key_of(framework_id, id);
    return map_get(&node->executors, key);
}

int64_t executor_grace_ms(const struct node *node, const ExecutorInfo *info)
{
    return info->shutdown_grace_period ? duration_to_ms(info->shutdown_grace_period)
                                       : node->timeouts.shutdown_grace_ms;
}

static void create(struct node *node, struct run *run)
{
    const RunLaunch *launch = run->launch;
    run->executor =
        NEW(struct executor, .run = run, .has_had_task = run->latest->state == TASK_RUNNING,
            .key = key_of(launch->framework->info->id->value, launch->task->task_id->value));
    map_put(&node->executors, run->executor->key, run->executor);
}

static void join(struct node *node, struct run *task)
{
    const ExecutorName *name = task->launch->runs_in;
    struct run *executor_run = map_get(&node->runs_by_id, name->run_id);
    bool is_alive = false;
    if (executor_run && name->is_default)
        is_alive = run_is_default_executor(executor_run) && !run_has_ended(executor_run);
    else if (executor_run)
        is_alive = run_is_live_executor(executor_run);
    /* A restored task of a default executor may have processes, so it ends only when they do. */
    if (name->is_default && (!task->never_supervised || (is_alive && !executor_run->kill_cause))) {
        if (is_alive)
            task_groups_add_task(executor_run, task);
        return;
    }
    if (is_alive && (!executor_run->kill_cause || task->started)) {
        task->executor = executor_run->executor;
        list_append(&task->executor->tasks, &task->executor_link);
        map_put(&task->executor->tasks_by_id, task->launch->task->task_id->value, task);
        if (!task->started)
            outbox_add_launch(node, task);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("Executor terminating: '%s' on %s %s before the task reached it",
                  name->executor_id, node->info->hostname, is_alive ? "was shut down" : "ended");
    run_finish(node, task,
               MSG(RunState, .state = TASK_DROPPED, SET(reason, REASON_EXECUTOR_TERMINATED),
                   .message = message, .outcome = MSG(Outcome, SET(never_started, !task->started))),
               SOURCE_AGENT);
}

void executors_take(struct node *node, struct run *run)
{
    if (run_has_ended(run))
        return;
    if (run_is_default_executor(run))
        task_groups_take_executor(node, run);
    else if (run->launch->executor)
        create(node, run);
    else if (run->launch->runs_in)
        join(node, run);
}

static void unlink_task(struct node *node, struct run *task)
{
    outbox_withdraw_launch(node, task);
    map_remove(&task->executor->tasks_by_id, task->launch->task->task_id->value);
    list_remove(&task->executor_link);
    task->executor = NULL;
}

static void destroy(struct node *node, struct executor *executor)
{
    outbox_close(node, executor);
    LIST_DRAIN (task, &executor->tasks, struct run, executor_link)
        unlink_task(node, task);
    timer_stop(&node->timers, &executor->timer);
    executor_limits_forget(node, executor);
    if (map_get(&node->executors, executor->key) == executor)
        map_remove(&node->executors, executor->key);
    map_free(&executor->tasks_by_id);
    buf_free(&executor->past_gpus);
    executor->run->executor = NULL;
    free(executor->key);
    free(executor);
}

void executors_forget(struct node *node)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        if (run_is_live_executor(run))
            destroy(node, run->executor);
    }
    map_free(&node->executors);
}

static void end_tasks(struct node *node, struct executor *executor, const RunState *end)
{
    bool has_own_reason = end->has_reason && end->reason != REASON_TASK_KILLED_DURING_LAUNCH;
    TaskStatusReason reason = REASON_EXECUTOR_TERMINATED;
    if (executor->failed_to_subscribe)
        reason = executor->timeout_reason;
    else if (has_own_reason)
        reason = end->reason;
    bool is_gone = end->state == TASK_GONE || reason == REASON_EXECUTOR_REREGISTRATION_TIMEOUT;
    AUTO_FREE char *message =
        xasprintf("%s%s", has_own_reason ? "" : "Executor terminated: ", end->message);
    LIST_DRAIN (task, &executor->tasks, struct run, executor_link) {
        TaskState state = TASK_FAILED;
        if (is_gone)
            state = TASK_GONE;
        else if (task->has_kill_reason)
            state = TASK_KILLED;
        unlink_task(node, task);
        run_finish(node, task,
                   MSG(RunState, .state = state, SET(reason, reason), .message = message),
                   SOURCE_AGENT);
    }
}

void executors_release(struct node *node, struct run *run, const RunState *end)
{
    struct executor *executor = run->executor;
    if (run_is_live_executor(run)) {
        end_tasks(node, executor, end);
        if (executor->stream)
            node->io.end_stream(executor->stream);
        destroy(node, executor);
    } else if (executor) {
        /* The run outlasts `executor`, which may end below. */
        struct run *executor_run = executor->run;
        unlink_task(node, run);
        executor_limits_shrink_soon(node, executor);
        /* Once a group has been handed over, the executor decides what becomes of the rest. */
        if (!run->started)
            task_groups_kill_rest(node, &executor->tasks, run, end);
        /* Many executors exit after their task, and would wait for ever for the first. */
        if (executor_run->executor && !executor->has_had_task && !executor->tasks.count)
            run_kill(node, executor_run, "because its only task ended", -1);
    }
}

static void on_not_subscribed(void *core, struct timer *timer)
{
    struct node *node = core;
    struct executor *executor = CONTAINER_OF(timer, struct executor, timer);
    bool again = executor_has_subscribed(executor);
    AUTO_FREE char *cause =
        again ? xasprintf("because it did not subscribe again within %s of losing its agent "
                          "(--executor_reregistration_timeout)",
                          format_duration(node->timeouts.reregistration_ms).text)
              : xasprintf("because it did not subscribe to the v1 executor API within %s "
                          "(--executor_registration_timeout); `masterctl logs %s` shows its output",
                          format_duration(node->timeouts.registration_ms).text,
                          executor->run->launch->run_id);
    executor->failed_to_subscribe = true;
    executor->deadline_passed = true;
    executor->timeout_reason =
        again ? REASON_EXECUTOR_REREGISTRATION_TIMEOUT : REASON_EXECUTOR_REGISTRATION_TIMEOUT;
    run_kill(node, executor->run, cause, 0);
}

void executor_await(struct node *node, struct executor *executor)
{
    bool again = executor_has_subscribed(executor);
    if (executor->stream || executor->run->kill_cause || timer_is_running(&executor->timer))
        return;
    timer_start(&node->timers, &executor->timer,
                again ? node->timeouts.reregistration_ms : node->timeouts.registration_ms,
                on_not_subscribed);
    if (!again)
        statuses_set_activity(node, executor->run,
                              MSG(Activity, .message = "waiting for the executor to subscribe"));
}

static void on_grace_over(void *node, struct timer *timer)
{
    struct executor *executor = CONTAINER_OF(timer, struct executor, timer);
    executor->deadline_passed = true;
    executor_enforce_kill(node, executor);
}

void executor_enforce_kill(struct node *node, struct executor *executor)
{
    const struct run *run = executor->run;
    if (executor->deadline_passed || !executor_has_subscribed(executor)) {
        timer_stop(&node->timers, &executor->timer);
        node->io.kill(node->io.context, run->launch->run_id,
                      executor->deadline_passed ? 0 : run->kill_grace_ms);
    } else if (!executor->told_to_shut_down) {
        executor->told_to_shut_down = true;
        outbox_add(node, executor, EXECUTOR_EVENT(SHUTDOWN));
        timer_start(&node->timers, &executor->timer, run->kill_grace_ms, on_grace_over);
    }
}

void executor_subscribe(struct node *node, struct executor *executor, void *stream)
{
    struct run *run = executor->run;
    if (executor->stream)
        node->io.end_stream(executor->stream);
    outbox_close(node, executor);
    outbox_open(node, executor, stream);
    if (run->kill_cause) {
        outbox_add(node, executor, EXECUTOR_EVENT(SHUTDOWN));
        return;
    }
    timer_stop(&node->timers, &executor->timer);
    log_debug("executor subscribed executor=%s run=%s", id_of(executor), run->launch->run_id);
    if (executor_has_subscribed(executor))
        return;
    records_set_started(node, run, true);
    statuses_add(node, run, MSG(RunState, .state = TASK_RUNNING), SOURCE_EXECUTOR);
}

void executor_pass_on_kill(struct node *node, const struct run *task)
{
    enum { NANOSECONDS_PER_MS = 1000000 };
    int64_t grace_ms = MIN(task->kill_grace_ms, INT64_MAX / NANOSECONDS_PER_MS);
    KillPolicy *policy =
        MSG(KillPolicy,
            .grace_period = MSG(DurationInfo, .nanoseconds = grace_ms * NANOSECONDS_PER_MS));
    if (task->executor->run->kill_cause)
        return;
    outbox_add(
        node, task->executor,
        EXECUTOR_EVENT(KILL, .kill = MSG(ExecutorEventKill, .task_id = task->launch->task->task_id,
                                         .kill_policy = grace_ms >= 0 ? policy : NULL)));
}

void executor_pass_on_message(struct node *node, const RunMessage *message)
{
    const struct run *run = map_get(&node->runs_by_id, message->run_id);
    struct executor *executor = run ? run->executor : NULL;
    const ExecutorEvent *event =
        EXECUTOR_EVENT(MESSAGE, .message = MSG(ExecutorEventMessage, .data = message->data));
    bool is_passed_on = executor && outbox_offer(node, executor, event);
    history_note_framework_message(node, is_passed_on);
    if (executor && !is_passed_on)
        log_info("framework message dropped executor=%s run=%s reason=it is not %s",
                 id_of(executor), message->run_id, executor->stream ? "reading" : "subscribed");
}

static struct run *first_queued_task(const struct run *executor_run, bool needs_gpus)
{
    if (!executor_run->executor)
        return NULL;
    LIST_EACH (task, &executor_run->executor->tasks, struct run, executor_link) {
        if (task->queued_launch && (task->gpus || !needs_gpus))
            return task;
    }
    return NULL;
}

void executor_take_resize_result(struct node *node, struct run *executor_run,
                                 enum resize_result result, const char *problem)
{
    executor_limits_note_result(node, executor_run->executor, result);
    bool is_refused = result == RESIZE_REFUSED;
    if (result != RESIZE_FAILED && !is_refused)
        return;
    TaskStatusReason reason = is_refused ? REASON_TASK_INVALID : REASON_CONTAINER_UPDATE_FAILED;
    AUTO_FREE char *message =
        xasprintf("Its executor on %s could not be given what it asked for: %s",
                  node->info->hostname, problem);
    /* The search starts afresh each time, since one task's end can end others and the executor. */
    for (struct run *task = first_queued_task(executor_run, is_refused); task;
         task = first_queued_task(executor_run, is_refused))
        run_finish(node, task,
                   MSG(RunState, .state = TASK_FAILED, SET(reason, reason), .message = message),
                   SOURCE_AGENT);
}
