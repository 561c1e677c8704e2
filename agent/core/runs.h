/* The life of a run: stored, then started, perhaps killed, ended, and forgotten once its framework
 * has acknowledged that end. */
#pragma once

#include "agent/core/internal.h"

enum { DEFAULT_GRACE_MS = 3 * SECOND_MS };

void run_launch(struct node *node, const RunLaunch *launch);
/* `grace_ms` is -1 for the task's own. */
void run_kill(struct node *node, struct run *run, const char *cause, int64_t grace_ms);
/* The same, with a reason that marks its end if it is the first kill. */
void run_kill_for(struct node *node, struct run *run, TaskStatusReason reason, const char *cause,
                  int64_t grace_ms);
void run_started(struct node *node, struct run *run, uint32_t pid);
void run_busy(struct node *node, struct run *run, const Activity *activity);
/* From the executor that the task runs in. */
void run_take_status(struct node *node, struct run *task, const TaskStatus *status);
/* On the agent's own word. */
void run_finish(struct node *node, struct run *run, const RunState *end, TaskStatusSource source);
void run_ended(struct node *node, struct run *run, const struct run_end *end);
/* Does whatever the run's stored state now allows. */
void run_proceed(struct node *node, struct run *run);
bool run_has_ended(const struct run *run);
bool run_has_processes(const struct run *run); /* of its own */
