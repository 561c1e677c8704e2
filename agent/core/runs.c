#include "agent/core/runs.h"

#include <sys/wait.h>

#include "agent/core/executors.h"
#include "agent/core/outbox.h"
#include "agent/core/records.h"
#include "agent/core/statuses.h"

enum { MAX_STATE_MESSAGE = 2000 };

static const char *noun(const struct run *run)
{
    return run->launch->executor ? "executor" : "task";
}

bool run_has_ended(const struct run *run)
{
    return task_state_is_terminal(run->latest->state);
}

void run_launch(struct node *node, const RunLaunch *launch)
{
    struct run *run = run_create(node, launch, node->boot_id);
    run->never_supervised = true;
    run_store_launch(node, run);
    /* Only its executor may say that a task is starting. */
    if (launch->runs_in) {
        run->latest = pb_clone(MSG(RunState, .state = TASK_STAGING), NULL);
        run_mark_unsaved(node, run);
    } else {
        statuses_add(node, run, MSG(RunState, .state = TASK_STARTING), SOURCE_EXECUTOR);
    }
    executors_take(node, run);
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

static void look_after_processes(struct node *node, struct run *run)
{
    if (task_state_is_terminal(run->stored_state)) {
        node->io.release(node->io.context, run->launch->run_id);
    } else if (!run->supervised && run->stored_state != TASK_STAGING && !run_has_ended(run)) {
        /* After a reboot the supervisor's record may be lost, and with it the proof of a start. */
        bool may_start =
            !run->started && !run->kill_cause && text_equal(run->boot_id, node->boot_id);
        run->supervised = true;
        run->never_supervised = false;
        node->io.supervise(node->io.context, run->launch, may_start);
        signal_supervisor(node, run);
    }
}

void run_proceed(struct node *node, struct run *run)
{
    if (!run->launch->runs_in)
        look_after_processes(node, run);
    statuses_send(node, run);
}

static void note_end(struct node *node, struct run *run, const RunState *end)
{
    log_write(end->state == TASK_FINISHED ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
              "%s ended %s=%s run=%s state=%s message=%s", noun(run), noun(run),
              run->launch->task->task_id->value, run->launch->run_id, task_state_name(end->state),
              text_or(end->message, ""));
    executors_release(node, run, end);
}

void run_finish(struct node *node, struct run *run, const RunState *end, TaskStatusSource source)
{
    note_end(node, run, end);
    statuses_add(node, run, end, source);
}

void run_take_status(struct node *node, struct run *task, const TaskStatus *status)
{
    AUTO_FREE char *message = text_shorten(status->message, MAX_STATE_MESSAGE);
    const RunState *state =
        MSG(RunState, .state = status->state, COPY(reason, status), .message = message);
    if (task_state_is_terminal(status->state))
        note_end(node, task, state);
    statuses_add_given(node, task, state, status);
}

static void kill_before_start(struct node *node, struct run *run)
{
    AUTO_FREE char *message =
        xasprintf("Killed %s before it started", text_or(run->kill_cause, "on request"));
    run_finish(node, run,
               MSG(RunState, .state = TASK_KILLED, SET(reason, REASON_TASK_KILLED_DURING_LAUNCH),
                   .message = message, .outcome = MSG(Outcome, SET(output_bytes, 0))),
               SOURCE_AGENT);
}

/* -1 where that is up to an executor. */
static int64_t own_grace_ms(const struct node *node, const RunLaunch *launch)
{
    const KillPolicy *policy = launch->task->kill_policy;
    if (launch->executor)
        return executor_grace_ms(node, launch->executor);
    if (launch->runs_in)
        return -1;
    return policy && policy->grace_period ? duration_to_ms(policy->grace_period) : DEFAULT_GRACE_MS;
}

void run_kill(struct node *node, struct run *run, const char *cause, int64_t grace_ms)
{
    if (run_has_ended(run))
        return;
    bool is_first = !run->kill_cause;
    bool is_guest = run->launch->runs_in != NULL;
    grace_ms = grace_ms >= 0 ? grace_ms : own_grace_ms(node, run->launch);
    if (is_first)
        run->kill_cause = xstrdup(cause);
    if (is_first || is_guest || grace_ms < run->kill_grace_ms)
        run->kill_grace_ms = grace_ms;
    outbox_withdraw_launch(node, run);
    if (is_guest ? !run->started : run->never_supervised) {
        kill_before_start(node, run);
        return;
    }
    run_mark_unsaved(node, run);
    if (is_guest)
        executor_pass_on_kill(node, run);
    else
        signal_supervisor(node, run);
    if (is_first && !run->executor &&
        HAS_CAPABILITY(run->launch->framework->info, TASK_KILLING_STATE))
        statuses_add(node, run, MSG(RunState, .state = TASK_KILLING), SOURCE_EXECUTOR);
}

void run_busy(struct node *node, struct run *run, const Activity *activity)
{
    if (run_has_ended(run) || run->started)
        return;
    signal_supervisor(node, run);
    statuses_set_activity(node, run, activity);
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
    if (run->started)
        return;
    run->started = true;
    run_mark_unsaved(node, run);
    if (run->latest->state == TASK_STARTING && !run->executor)
        statuses_add(node, run, MSG(RunState, .state = TASK_RUNNING), SOURCE_EXECUTOR);
}

static void exited(struct node *node, struct run *run, const struct run_end *end)
{
    int status = end->status;
    bool signalled = WIFSIGNALED(status);
    /* An executor that is told to shut down ends itself. */
    bool killed = end->killed || (run->executor && run->kill_cause);
    AUTO_BUF struct buf message = { 0 };
    if (signalled)
        buf_printf(&message, "Command terminated with signal %s%s",
                   text_or(sigdescr_np(WTERMSIG(status)), "of an unknown kind"),
                   WCOREDUMP(status) ? " (core dumped)" : "");
    else
        buf_printf(&message, "Command exited with status %d", WEXITSTATUS(status));
    if (killed)
        buf_printf(&message, "; killed %s", text_or(run->kill_cause, "on request"));
    Outcome *outcome =
        MSG(Outcome, MAYBE(exit_code, !signalled, WEXITSTATUS(status)),
            MAYBE(signal, signalled, WTERMSIG(status)), SET(output_bytes, end->output_bytes));
    run_finish(node, run,
               MSG(RunState,
                   .state = killed        ? TASK_KILLED
                            : status == 0 ? TASK_FINISHED
                                          : TASK_FAILED,
                   .message = message.data, .outcome = outcome),
               SOURCE_EXECUTOR);
}

static void failed_to_start(struct node *node, struct run *run, const struct run_end *end)
{
    AUTO_FREE char *message =
        xasprintf("Cannot start the %s on %s: %s", noun(run), node->info->hostname, end->message);
    Outcome *outcome =
        MSG(Outcome, MAYBE(exit_code, end->status != 0, end->status), SET(output_bytes, 0));
    run_finish(node, run,
               MSG(RunState, .state = TASK_FAILED, SET(reason, REASON_CONTAINER_LAUNCH_FAILED),
                   .message = message, .outcome = outcome),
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
