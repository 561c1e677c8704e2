/* What a run's resources come to on this machine: which GPUs it gets, and its limits. */
#pragma once

#include "agent/core/internal.h"

/* Chooses the GPUs of a new run. Returns false if too few are free. */
bool run_resources_assign_gpus(const struct node *node, struct run *run);
/* A custom executor's limits include its tasks', and a task that shares its group's limits gets
 * the cpus and memory of all in its default executor. The caller frees the result. */
struct limits run_resources_limits(const struct run *run);
/* Adds the cpus and memory of that run alone. */
void run_resources_add_own(struct limits *limits, const struct run *run);
/* Returns how many bytes the run's sandbox may hold, or 0 for any amount. A default executor's
 * sandbox holds its group's shared volumes, so its tasks' requests count too. */
int64_t run_resources_disk_limit(const struct run *run);
