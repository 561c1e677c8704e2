/* Keeps a custom executor's limits in step with its tasks, by asking the supervisor to resize it.
 * Limits grow before a task is handed over, and shrink a while after one has ended. */
#pragma once

#include "agent/core/internal.h"

enum { SHRINK_DELAY_MS = SECOND_MS };

/* Returns whether the limits in force cover the executor's tasks. If they do not, a resize is
 * under way when it returns. */
bool executor_limits_ensure(struct node *node, struct executor *executor);
/* Lowers the limits after a delay, since another task usually follows one that has ended. GPUs are
 * taken back at once. */
void executor_limits_shrink_soon(struct node *node, struct executor *executor);
/* Forgets which limits are in force, so that the next task has them set again. */
void executor_limits_forget(struct node *node, struct executor *executor);
void executor_limits_note_result(struct node *node, struct executor *executor,
                                 enum resize_result result);
