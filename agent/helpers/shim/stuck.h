/* Notices that a run's processes have survived SIGKILL, finds what they are stuck on, and puts that
 * in the run's note. From there it travels to the master as the run's activity. */
#pragma once

#include "agent/runtime/run_file.h"

struct stuck_watch {
    const char *run_id;
    const struct cgroup *cgroup;
    pid_t orphan;         /* the task, if its own shim has died; otherwise 0 */
    int64_t next_look_ms; /* 0 starts the patience afresh */
};

/* Call this after each round of SIGKILLs, for as long as processes are left. */
void stuck_watch_step(struct stuck_watch *watch);
