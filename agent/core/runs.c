#include "agent/core/runs.h"

#include <sys/wait.h>

#include "agent/core/checks.h"
#include "agent/core/executors.h"
#include "agent/core/history.h"
#include "agent/core/outbox.h"
#include "agent/core/records.h"
#include "agent/core/run_gpus.h"
#include "agent/core/run_resources.h"
#include "agent/core/statuses.h"
#include "agent/core/task_groups.h"
#include "agent/core/volumes.h"

enum { MAX_STATE_MESSAGE = 2000 };

static const char *noun(const struct run *run)
{
    return run->launch->executor ? "executor" : "task";
}

static void finish_unstarted(struct node *node, struct run *run, TaskState state,
                             TaskStatusReason reason, const char *message)
{
    run_finish(node, run,
               MSG(RunState, .state = state, SET(reason, reason), .message = message,
                   .outcome = MSG(Outcome, SET(output_bytes, 0))),
               SOURCE_AGENT);
}

static void drop_for_bad_volume(struct node *node, struct run *run, const char *problem)
{
    AUTO_FREE char *message =
        xasprintf("Its volume cannot be used on %s: %s", node->info->hostname, problem);
    finish_unstarted(node, run, TASK_DROPPED, REASON_RESOURCES_UNKNOWN, message);
}

void run_launch(struct node *node, const RunLaunch *launch)
{
    struct error err;
    struct error gpu_problem;
    TaskStatusReason gpu_reason;
    struct run *run = records_create_run(node, launch, node->boot_id);
    bool has_gpus = run_gpus_assign(node, run, &gpu_reason, &gpu_problem) == 0;
    run->never_supervised = true;
    records_store_launch(node, run);
    /* Only its executor may say that a task is starting. */
    if (run_is_in_custom_executor(run))
        statuses_stage(node, run);
    else
        statuses_add(
            node, run,
            MSG(RunState, .state = run_is_default_executor(run) ? TASK_RUNNING : TASK_STARTING),
            SOURCE_EXECUTOR);
    if (volumes_check(node->info, launch, &err) < 0)
        drop_for_bad_volume(node, run, err.text);
    executors_take(node, run);
    if (!has_gpus && !run_has_ended(run))
        finish_unstarted(node, run, TASK_FAILED, gpu_reason, gpu_problem.text);
}

static void signal_supervisor(struct node *node, const struct run *run)
{
    if (!run->kill_cause || !run->supervised)
        return;
    if (run->executor)
        executor_enforce_kill(node, run->executor);
    else
        node->io.kill(node->io.context, run->launch->run_id, run->kill_grace_ms);
}

static void supervise_or_release(struct node *node, struct run *run)
{
    if (task_state_is_terminal(run->stored_state)) {
        node->io.release(node->io.context, run->launch->run_id);
    } else if (!run->supervised && !run->may_be_copy && run->stored_state != TASK_STAGING &&
               !run_has_ended(run)) {
        /* After a reboot the supervisor's record may be lost, and with it the proof of a start. */
        bool may_start = (run->never_supervised || !run->started) && !run->kill_cause &&
                         text_equal(run->boot_id, node->boot_id);
        if (may_start && run->executor)
            run_gpus_fix_visible(node, run);
        AUTO_LIMITS struct limits limits = run_resources_limits(run);
        run->supervised = true;
        run->never_supervised = false;
        node->io.supervise(node->io.context, run->launch, &limits, may_start);
        signal_supervisor(node, run);
    }
}

void run_proceed(struct node *node, struct run *run)
{
    if (run_has_processes(run))
        supervise_or_release(node, run);
    statuses_send(node, run);
}

void run_supervise_again(struct node *node, struct run *run)
{
    run->supervised = false;
    run_proceed(node, run);
}

void run_recover(struct node *node, struct run *run)
{
    if (!records_run_is_whole(run))
        statuses_salvage(node, run);
    run->may_be_copy = true;
}

void run_claim(struct node *node, struct run *run)
{
    if (!run->may_be_copy)
        return;
    run->may_be_copy = false;
    run_proceed(node, run);
}

static void note_end(struct node *node, struct run *run, const RunState *end)
{
    log_write(end->state == TASK_FINISHED ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
              "%s ended %s=%s run=%s state=%s message=%s", noun(run), noun(run),
              run->launch->task->task_id->value, run->launch->run_id, task_state_name(end->state),
              text_or(end->message, ""));
    timer_stop(&node->timers, &run->kill_overdue);
    history_note_end(node, run, end);
    checks_stop(node, run);
    task_groups_release(node, run, end);
    executors_release(node, run, end);
}

void run_finish(struct node *node, struct run *run, const RunState *end, TaskStatusSource source)
{
    assert(task_state_is_terminal(end->state));
    note_end(node, run, end);
    statuses_add(node, run, end, source);
}

void run_take_status(struct node *node, struct run *task, const TaskStatus *status)
{
    AUTO_FREE char *message = text_shorten(status->message, MAX_STATE_MESSAGE);
    const RunState *state =
        MSG(RunState, .state = status->state, COPY(reason, status), .message = message,
            COPY(healthy, status), .check_status = status->check_status);
    if (task_state_is_terminal(status->state))
        note_end(node, task, state);
    statuses_add_given(node, task, state, status);
}

static void kill_before_start(struct node *node, struct run *run)
{
    AUTO_FREE char *message =
        xasprintf("Killed %s before it started", text_or(run->kill_cause, "on request"));
    finish_unstarted(node, run, TASK_KILLED, REASON_TASK_KILLED_DURING_LAUNCH, message);
}

/* Returns -1 for a task in a custom executor, which chooses the period itself. */
static int64_t own_grace_ms(const struct node *node, const struct run *run)
{
    const RunLaunch *launch = run->launch;
    const KillPolicy *policy = launch->task->kill_policy;
    if (launch->executor)
        return executor_grace_ms(node, launch->executor);
    if (run_is_in_custom_executor(run))
        return -1;
    return policy && policy->grace_period ? duration_to_ms(policy->grace_period) : DEFAULT_GRACE_MS;
}

static void note_cannot_die(struct node *node, struct run *run, const char *why)
{
    if (run->activity && text_equal(run->activity->message, why))
        return;
    log_warn("%s cannot die %s=%s run=%s reason=%s", noun(run), noun(run),
             run->launch->task->task_id->value, run->launch->run_id, why);
    statuses_set_activity(node, run, MSG(Activity, .message = why, SET(cannot_die, true)));
}

static void on_kill_overdue(void *node, struct timer *timer)
{
    struct run *task = CONTAINER_OF(timer, struct run, kill_overdue);
    AUTO_FREE char *why = xasprintf(
        "its executor '%s' was told to kill it and has not; `masterctl kill %s` ends that "
        "executor with all its tasks",
        task->launch->runs_in->executor_id, task->launch->runs_in->run_id);
    note_cannot_die(node, task, why);
}

/* Only its executor can end such a task. That gets the task's grace period, and then as long as it
 * would have for shutting down. */
static void await_kill_by_executor(struct node *node, struct run *task)
{
    const KillPolicy *policy = task->launch->task->kill_policy;
    int64_t grace_ms = task->kill_grace_ms;
    if (grace_ms < 0)
        grace_ms = policy && policy->grace_period ? duration_to_ms(policy->grace_period)
                                                  : DEFAULT_GRACE_MS;
    int64_t own_ms = executor_grace_ms(node, task->executor->run->launch->executor);
    if (!timer_is_running(&task->kill_overdue))
        timer_start(&node->timers, &task->kill_overdue,
                    MIN(grace_ms, (int64_t)INT32_MAX) + MIN(own_ms, (int64_t)INT32_MAX),
                    on_kill_overdue);
}

static bool is_over_disk(const struct run *run)
{
    return run->has_kill_reason && run->kill_reason == REASON_CONTAINER_LIMITATION_DISK;
}

void run_kill(struct node *node, struct run *run, const char *cause, int64_t grace_ms)
{
    if (run_has_ended(run))
        return;
    bool is_first = !run->kill_cause;
    grace_ms = grace_ms >= 0 ? grace_ms : own_grace_ms(node, run);
    if (is_first)
        run->kill_cause = xstrdup(cause);
    if (is_first || run_is_in_custom_executor(run) || grace_ms < run->kill_grace_ms)
        run->kill_grace_ms = grace_ms;
    outbox_withdraw_launch(node, run);
    checks_stop(node, run);
    if (run_is_default_executor(run)) {
        records_mark_unsaved(node, run);
        task_groups_kill_executor(node, run);
        return;
    }
    bool cannot_have_started =
        run_is_in_custom_executor(run) ? !run->started : run->never_supervised;
    if (cannot_have_started) {
        kill_before_start(node, run);
        return;
    }
    records_mark_unsaved(node, run);
    if (run_is_in_custom_executor(run)) {
        await_kill_by_executor(node, run);
        executor_pass_on_kill(node, run);
    } else {
        signal_supervisor(node, run);
    }
    if (is_first && !run->executor && !is_over_disk(run) &&
        HAS_CAPABILITY(run->launch->framework->info, TASK_KILLING_STATE))
        statuses_add(node, run, MSG(RunState, .state = TASK_KILLING), SOURCE_EXECUTOR);
}

void run_set_kill_reason(struct run *run, TaskStatusReason reason)
{
    if (run->kill_cause)
        return;
    run->has_kill_reason = true;
    run->kill_reason = reason;
}

void run_kill_for(struct node *node, struct run *run, TaskStatusReason reason, const char *cause,
                  int64_t grace_ms)
{
    run_set_kill_reason(run, reason);
    run_kill(node, run, cause, grace_ms);
}

void run_set_container(struct run *run, const char *container_id, const char *address)
{
    replace_string(&run->container_id, container_id);
    replace_string(&run->address, *address ? address : NULL);
}

void run_busy(struct node *node, struct run *run, const Activity *activity)
{
    if (run_has_ended(run) || (run->started && !activity->cannot_die))
        return;
    if (activity->cannot_die)
        note_cannot_die(node, run, activity->message);
    else
        statuses_set_activity(node, run, activity);
    signal_supervisor(node, run);
}

void run_started(struct node *node, struct run *run, uint32_t pid)
{
    run->pid = pid;
    if (run_has_ended(run))
        return;
    /* A kill that came before the supervisor had taken charge reached nobody. */
    signal_supervisor(node, run);
    if (run->executor)
        executor_await(node, run->executor);
    checks_start(node, run);
    if (run->started)
        return;
    records_set_started(node, run, true);
    if (run->latest->state == TASK_STARTING && !run->executor)
        statuses_add(node, run, MSG(RunState, .state = TASK_RUNNING), SOURCE_EXECUTOR);
}

static void describe_exit(struct buf *message, const struct run *run, const struct run_end *end,
                          bool killed)
{
    int status = end->status;
    if (WIFSIGNALED(status))
        buf_printf(message, "Command terminated with signal %s%s",
                   text_or(sigdescr_np(WTERMSIG(status)), "of an unknown kind"),
                   WCOREDUMP(status) ? " (core dumped)" : "");
    else
        buf_printf(message, "Command exited with status %d", WEXITSTATUS(status));
    if (killed)
        buf_printf(message, "; killed %s", text_or(run->kill_cause, "on request"));
    if (text_is_set(end->message))
        buf_printf(message, "; %s", end->message);
}

static TaskStatusReason reason_of_limit(const struct run_end *end)
{
    switch (end->failure) {
    case RUN_FAILURE_TIME:
        return REASON_MAX_COMPLETION_TIME_REACHED;
    case RUN_FAILURE_DISK:
        return REASON_CONTAINER_LIMITATION_DISK;
    default:
        return REASON_CONTAINER_LIMITATION_MEMORY;
    }
}

static void exited(struct node *node, struct run *run, const struct run_end *end)
{
    int status = end->status;
    bool signalled = WIFSIGNALED(status);
    /* An executor that is told to shut down ends itself. */
    bool killed = end->killed || (run->executor && run->kill_cause);
    AUTO_BUF struct buf message = { 0 };
    RunState *state = MSG(
        RunState, .state = TASK_FAILED,
        .outcome = MSG(
            Outcome, MAYBE(exit_code, !signalled, WEXITSTATUS(status)),
            MAYBE(signal, signalled, WTERMSIG(status)), SET(output_bytes, end->output_bytes),
            SET(peak_memory_bytes, (uint64_t)end->peak_memory), SET(cpu_ms, (uint64_t)end->cpu_ms),
            MAYBE(throttled_ms, end->throttled_ms > 0, (uint64_t)end->throttled_ms),
            MAYBE(input_bytes, end->had_input, end->input_bytes),
            MAYBE(with_remark, text_is_set(end->message), text_is_set(end->message))));
    if (end->failure == RUN_FAILURE_OUTPUT) {
        describe_exit(&message, run, end, false);
    } else if (end->failure) {
        buf_puts(&message, end->message);
        state->has_reason = end->failure != RUN_FAILURE_HOST_MEMORY;
        state->reason = reason_of_limit(end);
    } else if (killed && is_over_disk(run)) {
        buf_printf(&message, "Disk limit exceeded: killed %s", run->kill_cause);
        state->has_reason = true;
        state->reason = run->kill_reason;
    } else {
        describe_exit(&message, run, end, killed);
        if (killed)
            state->state = TASK_KILLED;
        else if (status == 0)
            state->state = TASK_FINISHED;
    }
    state->message = message.data;
    bool is_limitation = state->has_reason && end->failure != RUN_FAILURE_TIME;
    run_finish(node, run, state, is_limitation ? SOURCE_AGENT : SOURCE_EXECUTOR);
}

static void failed_to_start(struct node *node, struct run *run, const struct run_end *end)
{
    AUTO_FREE char *message =
        xasprintf("Cannot start the %s on %s: %s", noun(run), node->info->hostname, end->message);
    Outcome *outcome = MSG(Outcome, MAYBE(exit_code, end->status != 0, end->status),
                           SET(output_bytes, 0), MAYBE(input_bytes, end->had_input, 0));
    TaskStatusReason reason = REASON_CONTAINER_LAUNCH_FAILED;
    if (end->failure == RUN_FAILURE_INVALID)
        reason = REASON_TASK_INVALID;
    else if (end->failure == RUN_FAILURE_MEMORY)
        reason = REASON_CONTAINER_LIMITATION_MEMORY;
    run_finish(node, run,
               MSG(RunState, .state = TASK_FAILED, SET(reason, reason), .message = message,
                   .outcome = outcome),
               SOURCE_AGENT);
}

static void lost(struct node *node, struct run *run, const struct run_end *end)
{
    bool rebooted = !text_equal(run->boot_id, node->boot_id);
    AUTO_FREE char *message =
        xasprintf("The %s on %s was lost: %s", noun(run), node->info->hostname,
                  rebooted ? "the machine restarted" : end->message);
    run_finish(node, run,
               MSG(RunState, .state = rebooted ? TASK_GONE : TASK_FAILED,
                   SET(reason, rebooted ? REASON_AGENT_RESTARTED : REASON_EXECUTOR_TERMINATED),
                   .message = message),
               SOURCE_AGENT);
}

void run_ended(struct node *node, struct run *run, const struct run_end *end)
{
    if (run_has_ended(run))
        return;
    if (end->ending == RUN_EXITED)
        exited(node, run, end);
    else if (run->kill_cause && !run->started)
        kill_before_start(node, run);
    else if (end->ending == RUN_NOT_STARTED)
        failed_to_start(node, run, end);
    else
        lost(node, run, end);
}
