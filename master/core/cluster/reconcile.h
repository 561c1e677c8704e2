/* A framework's questions about its tasks, and its kills.
 *
 * After a restart the master may not know of a task until that task's agent has reported. A
 * question about such a task is kept, and answered when the agent is back or given up. The database
 * may be lost or old, so that goes for an agent that the master does not know too. */
#pragma once

#include "master/core/base/state.h"

void on_reconcile(const struct request *request, const SchedulerCall *call);
void on_kill(const struct request *request, const SchedulerCall *call);
/* The same from outside the framework: `masterctl kill`. */
void on_kill_task(const struct request *request);

void questions_begin(struct master *master); /* once all is restored */
/* The agent has registered, so questions that named it while it was unknown wait for its reports.
 */
void questions_move_to(struct master *master, struct agent *agent);
/* For a task that an agent has just made known, in case its framework has asked about it. */
void questions_answer_about(struct master *master, const struct task *task);
/* The agent has reported, or never will: answers what was waiting for it. */
void questions_answer_for(struct master *master, struct agent *agent);
void questions_drop(struct master *master, struct framework *framework);
/* For a task that an agent has just made known, in case its framework has asked about all. */
void questions_answer_late(struct master *master, const struct task *task);
