/* Notices that the kernel has killed one of a run's processes for memory, and explains that. */
#pragma once

#include <poll.h>

#include "agent/runtime/cgroup.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_end.h"

struct memory_watch {
    const struct cgroup *cgroup;
    struct pollfd alarm;  /* its fd is -1 without a cgroup */
    int64_t next_look_ms; /* or NEVER */
    int looks_left;
    pid_t ancestor; /* of the run's processes */
    bool has_killed;
    struct process_list suspects; /* as they were at the alarm */
};

void memory_watch_start(struct memory_watch *watch, const struct cgroup *cgroup);
/* After each poll of `alarm`, and at `next_look_ms`. Returns true when it first finds a kill. */
bool memory_watch_look(struct memory_watch *watch);
/* Once every process is gone. If there was a kill, adds the lines that explain it. `victim` is the
 * task itself if SIGKILL ended it unasked, and otherwise 0. */
enum run_verdict memory_explain(struct memory_watch *watch, const char *run_id, pid_t victim,
                                struct buf *lines);
