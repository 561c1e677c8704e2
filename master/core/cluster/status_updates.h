/* Status updates on their way from agents to frameworks, and acknowledgements on the way back. */
#pragma once

#include "master/core/base/state.h"

void on_run_update(const struct request *request);
void on_acknowledge(const struct request *request, const SchedulerCall *call);

/* A status on the master's own word: sent once, without a uuid. This fills in its source and time,
 * and turns its state into one that the framework knows. `outcome` may be NULL. */
void status_updates_send_own(struct master *master, const struct framework *framework,
                             TaskStatus *status, const Outcome *outcome);
/* The same about a task that the master has a record of. */
void status_updates_send_about(struct master *master, const struct task *task, TaskState state,
                               TaskStatusReason reason, const char *message);

/* Tells the end of a written-off task, once that is stored and the framework is connected. */
void status_updates_tell_end(struct master *master, struct task *task);
/* Answers a question about a written-off task, which may be history by now. */
void status_updates_repeat_end(struct master *master, const struct framework *framework,
                               const struct task *task);
/* Acknowledges on the framework's behalf, if an update is waiting for it. */
void status_updates_release_pending(struct master *master, struct task *task);
/* To a framework that has returned: everything that it has yet to hear or to acknowledge. */
void status_updates_replay(struct master *master, struct framework *framework);
/* The agent still has it, and will send it again. */
void status_updates_forget_pending(struct task *task);
/* Tells the framework that a task whose agent was unreachable is back. */
void status_updates_note_return(struct master *master, struct task *task);
/* Sets the state that the framework is taken to know, which reconciliation repeats. */
void status_updates_set_told(struct task *task, TaskState state);
/* Call this before the task is freed. */
void status_updates_forget_task(struct task *task);
