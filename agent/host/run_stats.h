/* A run as its file and the kernel show it, whatever the core knows. These block. */
#pragma once

#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_file.h"

/* Returns whether a shim has the run, and it has not ended. */
bool live_run_read(const char *work_dir, const char *run_id, struct run_facts *facts);

/* The times and the memory of its processes, added up. */
struct process live_run_sum(const struct run_facts *facts, uint32_t *processes);
/* The cgroup's figure, or `summed` where there is none. */
int64_t live_run_figure(const struct run_facts *facts, enum cgroup_figure figure, int64_t summed);
