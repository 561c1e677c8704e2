/* Task groups, and the default executor that most of them run in. A default executor needs no
 * process: it is a run that holds resources for as long as it has tasks. */
#pragma once

#include "agent/core/internal.h"

/* Takes a new or a restored default executor. It ends unless it has a task by the end of the turn.
 */
void task_groups_take_executor(struct node *node, struct run *default_executor);
void task_groups_add_task(struct run *default_executor, struct run *task);
/* Tries again later to lower the shared limits, since the tasks use more memory than is left to
 * them. */
void task_groups_shrink_later(struct node *node, struct run *default_executor);
/* Call this for any run before `end` becomes its state. A task leaves its default executor. */
void task_groups_release(struct node *node, struct run *run, const RunState *end);
/* Kills the tasks of a default executor that has a kill cause. It ends after the last of them. */
void task_groups_kill_executor(struct node *node, struct run *default_executor);

/* `first` has just left `tasks` with `end`. Unless it finished, this kills the rest of its group.
 */
void task_groups_kill_rest(struct node *node, const struct list *tasks, const struct run *first,
                           const RunState *end);
