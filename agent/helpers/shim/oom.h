/* Notices that the kernel has killed one of a run's processes for memory, and explains that.
 * The text travels in the run's end, and agent/core/runs.c makes it the status's message and
 * chooses the reason. */
#pragma once

#include <poll.h>

#include "agent/runtime/cgroup.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_end.h"

struct oom_watch {
    const struct cgroup *cgroup;
    struct pollfd alarm;   /* its fd is -1 without a cgroup */
    int64_t next_check_ms; /* or NEVER */
    int checks_left;
    pid_t ancestor; /* the common ancestor of the run's processes */
    bool has_killed;
    int64_t shared_memory;          /* as it was at the alarm; the kill may free it */
    struct process_list candidates; /* the run's processes, as they were at the alarm */
};

void oom_watch_start(struct oom_watch *watch, const struct cgroup *cgroup);
/* Call this after each poll of `alarm`, and at `next_check_ms`. Returns true when it first finds a
 * kill. */
bool oom_watch_check(struct oom_watch *watch);
/* Call this once every process is gone. If there was a kill, it adds the lines that explain it.
 * `victim` is the task itself if SIGKILL ended it unasked, and otherwise 0. */
enum run_failure oom_explain(struct oom_watch *watch, const char *run_id, pid_t victim,
                             struct buf *lines);
