/* What a run's resources come to on this machine: its limits. */
#pragma once

#include "agent/core/internal.h"

/* Returns how many GPUs the run itself asks for. */
int64_t run_resources_gpu_count(const struct run *run);
/* A custom executor's limits include its tasks', and a task that shares its group's limits gets
 * the cpus and memory of all in its default executor. That executor's own GPUs are for all of its
 * tasks. The caller frees the result. */
struct limits run_resources_limits(const struct run *run);
/* Adds the cpus and memory of that run alone. */
void run_resources_add_own(struct limits *limits, const struct run *run);
/* Returns how many bytes the run's sandbox may hold, or 0 for any amount. A default executor's
 * sandbox holds its group's shared volumes, so its tasks' requests count too. */
int64_t run_resources_disk_limit(const struct run *run);
