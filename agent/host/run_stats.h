/* Reads a run's state and use from its file and from the kernel, whatever the core knows. These
 * functions block. */
#pragma once

#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_file.h"

/* Returns whether a shim has the run, and it has not ended. */
bool run_stats_read_if_live(const char *work_dir, const char *run_id, struct run_facts *facts);

/* Adds up the times and the memory of the run's processes, and counts them. */
struct process run_stats_sum(const struct run_facts *facts, uint32_t *processes);

/* How a cap on its cpus has held a run back. Tasks that share their limits have the same figures.
 */
struct throttling {
    bool is_known; /* the run has a cgroup with the cpu controller */
    int64_t periods;
    int64_t throttled_periods;
    int64_t throttled_ms;
};

struct throttling run_stats_throttling(const struct run_facts *facts);
/* Returns the cgroup's value, or `summed` if it has none. */
int64_t run_stats_value(const struct run_facts *facts, enum cgroup_metric metric, int64_t summed);
