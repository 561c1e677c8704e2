/* Task groups, and the default executor that most of them run in. That needs no process: it is a
 * run that holds resources for as long as it has tasks. */
#pragma once

#include "agent/core/internal.h"

bool run_is_pod(const struct run *run);

/* For a new or a restored pod. It ends unless it has a task by the end of the turn. */
void pod_open(struct node *node, struct run *pod);
/* Its tasks use more memory than they are left with. */
void pod_shrink_later(struct node *node, struct run *pod);
void pod_add(struct run *pod, struct run *task);
/* Call before `end` becomes the state of a task that has a pod. */
void pod_release(struct node *node, struct run *task, const RunState *end);
void pod_kill(struct node *node, struct run *pod);

/* Kills those among `tasks` that are in the group of one that has just left them. */
void group_fall(struct node *node, const struct list *tasks, const struct run *first,
                const RunState *end);
