/* The life of a run: stored, then started, perhaps killed, ended, and forgotten once its framework
 * has acknowledged that end. Nothing here frees a run; statuses_acknowledge does. */
#pragma once

#include "agent/core/internal.h"

enum { DEFAULT_GRACE_MS = 3 * SECOND_MS };

/* Creates and stores a run. run_proceed starts it once that is committed. */
void run_launch(struct node *node, const RunLaunch *launch);
/* Does whatever the run's stored state now allows: has the supervisor watch or release it, and
 * sends its next status. */
void run_proceed(struct node *node, struct run *run);
/* Proceeds as if the supervisor had not been asked about the run yet. */
void run_supervise_again(struct node *node, struct run *run);

/* Prepares a restored run. The supervisor is not asked about it until run_claim. */
void run_recover(struct node *node, struct run *run);
/* Notes that the run has turned out to be this agent's own, and not from a copied directory. */
void run_claim(struct node *node, struct run *run);

/* `grace_ms` is -1 for the run's own grace period. The first cause is the one that is kept. */
void run_kill(struct node *node, struct run *run, const char *cause, int64_t grace_ms);
/* Sets the reason that the run's end will carry, unless the run is already being killed. */
void run_set_kill_reason(struct run *run, TaskStatusReason reason);
/* Calls run_set_kill_reason and run_kill. */
void run_kill_for(struct node *node, struct run *run, TaskStatusReason reason, const char *cause,
                  int64_t grace_ms);

/* These take what the supervisor reports, as node.h describes it. */
void run_busy(struct node *node, struct run *run, const Activity *activity);
void run_set_container(struct run *run, const char *container_id, const char *address);
void run_started(struct node *node, struct run *run, uint32_t pid);
void run_ended(struct node *node, struct run *run, const struct run_end *end);

/* Takes a status from the custom executor that the task runs in. */
void run_take_status(struct node *node, struct run *task, const TaskStatus *status);
/* Ends the run with a status that the agent writes itself. */
void run_finish(struct node *node, struct run *run, const RunState *end, TaskStatusSource source);
