/* Follows the shim's child until that has become the task: reads its reports, and notices a stalled
 * fetch. */
#pragma once

#include "agent/runtime/run_file.h"
#include "common/base/error.h"

struct startup {
    const char *run_id;
    int report; /* until the child has executed or failed; then -1 */
    bool has_failed;
    bool is_task_fault;
    int exit_code;
    struct error failure;

    bool fetching;
    struct run_note note;
    int64_t stall_timeout_ms;
    int64_t progress_ms; /* when the fetcher last made progress */
};

/* Returns true when the child has just become the task. */
bool startup_read(struct startup *startup, bool child_is_dead);
int64_t startup_deadline(const struct startup *startup); /* or NEVER */
/* Returns true when it has just given up on the fetch. */
bool startup_watch(struct startup *startup);
