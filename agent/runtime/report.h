/* What the shim's child, the fetcher and mezzo-container tell the shim on the way to the task. The
 * pipe is closed when that has started. The fetcher is the user's process, so the shim trusts none
 * of it.
 */
#pragma once

#include "common/base/error.h"

enum report_kind {
    REPORT_FAILED,
    REPORT_FETCHING, /* repeated whenever there is progress */
    REPORT_FETCHED,
};

/* Small enough to be written whole or not at all. */
struct report {
    enum report_kind kind;
    int exit_code; /* of a failure, as a shell would give it; or 0 */
    struct error message;
};

/* As a message's `sys`: the task has only itself to blame if this step fails, or has failed. */
enum { REPORT_TASK_FAULT = -1 };

static inline int report_task_fault(struct error *err)
{
    err->sys = REPORT_TASK_FAULT;
    return -1;
}

/* Where the fetcher finds these, and mezzo-container the first. The standard input of each is the
 * "start" packet. */
enum { REPORT_FD = 3, FETCHER_CACHE_FD = 4 };
/* Where mezzo-container finds the task's standard input. */
enum { CONTAINER_INPUT_FD = 4 };
