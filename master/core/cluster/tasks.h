/* The master's record of each task: what it holds, how it ends, and the capped history. */
#pragma once

#include "master/core/base/state.h"

/* Takes the ids, name, user, owner, command and executor from `row`, and copies `resources`.
 * `framework` is NULL for a task that no framework is waiting for. */
struct task *task_create(struct master *master, const TaskRow *row,
                         const struct resources *resources, struct agent *agent,
                         struct framework *framework);
/* Keeps a launch that was refused in the history, for people only. `row` has its end too. */
void task_note_rejection(struct master *master, const TaskRow *row);
int task_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Call after changing the row, or the state of the task's agent. It stores the task, settles what
 * it is charged for, and moves it to the history if nothing is left to do. */
void task_changed(struct master *master, struct task *task);
/* The agent's word on the task. A terminal state frees its resources. */
void task_set_latest(struct master *master, struct task *task, const RunState *latest);
/* The same, for a task that was launched by another master. */
void task_catch_up(struct master *master, struct task *task, const RunState *latest);
/* The framework has acknowledged its end. */
void task_complete(struct master *master, struct task *task);

/* Remembered, and sent again whenever the agent returns. `cause` follows "Killed ". */
void task_kill(struct master *master, struct task *task, const char *cause, int64_t grace_ms);
void task_resend_kill(struct master *master, const struct task *task);

#define FRAMEWORK_CAUSE "by its framework"
#define LOST_CAUSE "because it had been reported lost"

struct task_end {
    TaskState state;
    TaskStatusReason reason;
    const char *message;
    bool never_started;
};

/* Ends the task, as far as its framework is concerned, on the master's own word. If its true end is
 * known already, the framework is told that instead. */
void task_end_by_master(struct master *master, struct task *task, struct task_end end);
/* Kills a task that has no framework to tell. */
void task_abandon(struct master *master, struct task *task, const char *cause);
/* Its agent does not have it, or is being removed. */
void task_leave_agent(struct master *master, struct task *task);
/* Of one in the history. */
void task_erase(struct master *master, struct task *task);
/* It was given up for good, yet is still running: it holds resources until it has been killed. */
void task_readmit(struct master *master, struct task *task, struct agent *agent);

/* Writes what has changed, and trims the history. */
void tasks_save(struct master *master);
void tasks_destroy(struct master *master);

/* ---- Small changes that other files decide on */

/* Call this for a task of a partition-aware framework, whose agent has become unreachable. */
void task_mark_unreachable(struct master *master, struct task *task);
/* Call this before task_kill. The reason of an earlier kill stays. */
void task_set_kill_reason(struct task *task, TaskStatusReason reason);
/* Call this once the framework has been sent the end that the master gave the task. */
void task_note_end_told(struct master *master, struct task *task);
/* The master can no longer be sure that the task never started. */
void task_withdraw_never_started(struct master *master, struct task *task);
void task_revoke_credential(struct master *master, struct task *task);
/* Call this for a task that was created from an agent's report. */
void task_note_adoption(struct task *task, uint64_t epoch, bool credential_is_revoked);
/* Moves all of the agent's tasks to `unreported`, by `agent_link`. The second moves one back. */
void tasks_await_reports(struct agent *agent, struct list *unreported);
void task_note_report(struct task *task, struct agent *agent);
/* Keeps an ended task, which has no agent, until the second takes it. That returns NULL for none.
 */
void task_defer_end(struct task *task, struct agent *agent);
struct task *tasks_take_deferred_end(struct agent *agent);
/* Call this before a framework that has no tasks is freed. */
void tasks_forget_framework(struct framework *framework);
