/* A framework's questions about its tasks.
 *
 * After a restart the master may not know of a task until that task's agent has reported. A
 * question about such a task is kept, and answered when the agent is back or given up. The database
 * may be lost or old, so that goes for an agent that the master does not know too. */
#pragma once

#include "master/core/base/state.h"

void on_reconcile(const struct request *request, const SchedulerCall *call);

void reconcile_begin(struct master *master); /* once all is restored */
/* The agent has registered, so questions that named it while it was unknown wait for its reports.
 */
void reconcile_move_to(struct master *master, struct agent *agent);
/* For a task that an agent has just made known, in case its framework has asked about it. */
void reconcile_answer_about(struct master *master, const struct task *task);
/* The agent has reported, or never will: answers what was waiting for it. */
void reconcile_answer_for(struct master *master, struct agent *agent);
void reconcile_drop(struct master *master, struct framework *framework);
/* For a task that an agent has just made known, in case its framework has asked about all. */
void reconcile_answer_late(struct master *master, const struct task *task);
/* Answers a KILL of a task that the master lacks or has ended, and kills the task if it turns up.
 * Returns false if it has refused the request. */
bool reconcile_ask_to_kill(const struct request *request, const SchedulerCallKill *kill);
/* Call this once the frameworks are destroyed. */
void reconcile_destroy(struct master *master);
