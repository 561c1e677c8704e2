/* The master's record of each task: what it is charged for, how it ends, and the capped history.
 * This module owns each struct task, whose flags base/state.h describes.
 *
 * A task enters the history in one of two ways. Either its framework acknowledges the end that its
 * agent reported, or the master has ended it, its resources are released and no notification is
 * pending. Changed rows are written once a turn, by tasks_save. */
#pragma once

#include "master/core/base/state.h"

/* These complete "Killed ...". */
#define FRAMEWORK_CAUSE "by its framework"
#define LOST_CAUSE "because it had been reported lost"

/* An end that the master gives a task. */
struct task_end {
    TaskState state;
    TaskStatusReason reason;
    const char *message;
    bool never_started;
};

/* ---- Creating */

/* Takes the ids, name, user, owner, command and executor from `row`, and copies `resources`.
 * `framework` is NULL for a task that no framework is waiting for. */
struct task *task_create(struct master *master, const TaskRow *row,
                         const struct resources *resources, struct agent *agent,
                         struct framework *framework);
/* Keeps a launch that was refused in the history, only for people to see. `row` has its end too. */
void task_note_rejection(struct master *master, const TaskRow *row);
int task_restore(struct master *master, const MasterRecord *record, struct error *err);

/* ---- Changing the state */

/* Call this after changing the row, or the state of the task's agent. It has the task stored,
 * updates what it is charged for, and moves it to the history if nothing is left to do. */
void task_changed(struct master *master, struct task *task);
/* Takes the newest state that the agent reports. A terminal state releases the task's resources. */
void task_set_latest(struct master *master, struct task *task, const RunState *latest);
/* Does the same for the state in an agent's registration. */
void task_set_reported(struct master *master, struct task *task, const RunState *latest);
/* Does the same for a task that another master launched. */
void task_catch_up(struct master *master, struct task *task, const RunState *latest);
/* Call this for a task of a partition-aware framework, whose agent has become unreachable. */
void task_mark_unreachable(struct master *master, struct task *task);
void task_revoke_credential(struct master *master, struct task *task);

/* ---- Killing */

/* The kill is stored, and sent again whenever the agent returns. `cause` completes "Killed ...". A
 * `grace_ms` of -1 stands for the task's own grace period. */
void task_kill(struct master *master, struct task *task, const char *cause, int64_t grace_ms);
void task_resend_kill(struct master *master, const struct task *task);
/* Call this before task_kill. The reason of an earlier kill stays. */
void task_set_kill_reason(struct task *task, TaskStatusReason reason);

/* ---- Ending */

/* Moves the task to the history. Call this when the framework has acknowledged its end. */
void task_complete(struct master *master, struct task *task);
/* Ends the task as far as its framework is concerned, and kills whatever is left of it. If its true
 * end is known already, the framework is told that instead. */
void task_end_by_master(struct master *master, struct task *task, struct task_end end);
/* Call this once the framework has been sent the end that the master gave the task. */
void task_note_end_told(struct master *master, struct task *task);
/* Ends and kills a task that has no framework to tell. */
void task_abandon(struct master *master, struct task *task, const char *cause);
/* Releases the task's resources. Call this if its agent does not have it, or is being removed. */
void task_leave_agent(struct master *master, struct task *task);
/* Call this when the master can no longer be sure that the task never started. */
void task_withdraw_never_started(struct master *master, struct task *task);
/* Keeps an ended task, which has no agent, in the agent's `deferred_ends`. */
void task_defer_end(struct task *task, struct agent *agent);
/* Takes the first of the agent's `deferred_ends`. Returns NULL if there is none. */
struct task *tasks_take_deferred_end(struct agent *agent);

/* ---- An agent's reports */

/* Moves all of the agent's tasks to `unreported`, by `agent_link`. */
void tasks_await_reports(struct agent *agent, struct list *unreported);
/* Moves a task from that list back to its agent. */
void task_note_report(struct task *task, struct agent *agent);
/* Call this for a task that was created from an agent's report. */
void task_note_adoption(struct task *task, uint64_t epoch, bool credential_is_revoked);
/* Takes back a task that the master had ended and detached from its agent, yet is still running. It
 * is charged for its resources until it has been killed. */
void task_readmit(struct master *master, struct task *task, struct agent *agent);

/* ---- Storing and freeing */

/* Writes what has changed, and trims the history. */
void tasks_save(struct master *master);
/* Erases the row of a task that has no agent, and frees the task. */
void task_erase(struct master *master, struct task *task);
/* Call this before a framework that has no tasks is freed. */
void tasks_forget_framework(struct framework *framework);
void tasks_destroy(struct master *master);
