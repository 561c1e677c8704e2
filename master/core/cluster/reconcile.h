/* Task reconciliation: a framework asks for the state of its tasks.
 *
 * After a restart the master may not know of a task until that task's agent has reported. So it
 * keeps a pending reconciliation for such a task, and answers when the agent is back or is marked
 * unreachable. The database may be lost or old, so the master also waits for an agent that it does
 * not know. Pending reconciliations are not stored. */
#pragma once

#include "master/core/base/state.h"

void on_reconcile(const struct request *request, const SchedulerCall *call);
/* Answers a KILL of a task that the master lacks or has ended, and kills the task if it turns up.
 * Returns false if it has refused the request. */
bool reconcile_ask_to_kill(const struct request *request, const SchedulerCallKill *kill);

/* Call this when the agent registers. Reconciliations that named it while it was unknown then wait
 * for its reports. */
void reconcile_move_to(struct master *master, struct agent *agent);
/* Answers a reconciliation that named this task but no agent. Call this and
 * reconcile_answer_implicit for a task that an agent has just made known. */
void reconcile_answer_about(struct master *master, const struct task *task);
/* Sends the task's state, if its framework asked about all of its tasks before this one was
 * known. */
void reconcile_answer_implicit(struct master *master, const struct task *task);
/* Answers the reconciliations that waited for an agent that has now reported, or never will. */
void reconcile_answer_for(struct master *master, struct agent *agent);

/* Call this once all records are restored. */
void reconcile_begin(struct master *master);
/* Forgets the framework's pending reconciliations. */
void reconcile_drop(struct master *master, struct framework *framework);
/* Call this once the frameworks are destroyed. */
void reconcile_destroy(struct master *master);
