/* Which GPUs a run gets, and which of them a custom executor's processes can find.
 *
 * An executor's environment is fixed when it starts, and its tasks come later. Where the devices
 * cgroup keeps it from others' GPUs it has no CUDA_VISIBLE_DEVICES, so it finds whatever the cgroup
 * allows at the time. Elsewhere the variable names the GPUs that it started with, and a later task
 * can have only those.
 *
 * The cgroup does not close a device that is open, and CUDA looks for GPUs once in a process. So an
 * executor takes no task with GPUs while it has another run's open. */
#pragma once

#include "agent/core/internal.h"

/* Chooses the GPUs of a new run. The error is a message for the task, and `reason` goes with it. */
int run_gpus_assign(struct node *node, struct run *run, TaskStatusReason *reason,
                    struct error *err);
/* Call this before a custom executor is started, and before its limits are taken for that. */
void run_gpus_fix_visible(struct node *node, struct run *executor_run);
/* Returns the GPUs of all other runs, if a task with GPUs waits to be handed to that executor; or
 * NULL. The caller frees the result. */
char *run_gpus_of_others(const struct node *node, const struct executor *executor);
