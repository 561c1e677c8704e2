/* Carries status updates from agents to frameworks, and acknowledgements back.
 *
 * The agent keeps each update until it is acknowledged. The master holds at most one of a task, the
 * pending update, and only in memory. It acknowledges an end to the agent only once that is
 * stored. */
#pragma once

#include "master/core/base/state.h"

void on_run_update(const struct request *request);
void on_acknowledge(const struct request *request, const SchedulerCall *call);
/* Sends a framework that has subscribed all that it has yet to receive or to acknowledge. */
void status_updates_replay(struct master *master, struct framework *framework);

/* ---- Statuses that the master makes itself */

/* Sends the status once, without a uuid. This fills in its source and time, and turns its state
 * into one that the framework knows. `outcome` may be NULL. */
void status_updates_send_own(struct master *master, const struct framework *framework,
                             TaskStatus *status, const Outcome *outcome);
/* Does the same for a task that the master has a record of. */
void status_updates_send_about(struct master *master, const struct task *task, TaskState state,
                               TaskStatusReason reason, const char *message);
/* Notifies the framework that the master has ended the task, once that is stored and the framework
 * is connected. */
void status_updates_tell_end(struct master *master, struct task *task);
/* Answers a reconciliation of a task that the master has ended, which may be in the history by
 * now. */
void status_updates_repeat_end(struct master *master, const struct framework *framework,
                               const struct task *task);
/* Tells the framework that a task whose agent was unreachable is back. */
void status_updates_note_return(struct master *master, struct task *task);

/* ---- What is kept of each task */

/* Returns "cannot die: " and the cause for a killed task or executor that does not end; otherwise
 * NULL. The cause names the task's processes and files, so it is for its user and operators. */
const char *status_updates_stuck_cause(const struct task *task);
/* Acknowledges the pending update, if there is one, on the framework's behalf. */
void status_updates_release_pending(struct master *master, struct task *task);
/* Drops the pending update without acknowledging it. The agent still has it, and will send it
 * again. */
void status_updates_forget_pending(struct task *task);
/* Sets the state that the framework is taken to know, which reconciliation repeats. */
void status_updates_set_told(struct task *task, TaskState state);
/* Call this before the task is freed. */
void status_updates_forget_task(struct task *task);
