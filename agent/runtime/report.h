/* What the shim's child, the fetcher and mezzo-container report to the shim, over a pipe that is
 * closed when the task has started. The fetcher is the user's process, so the shim trusts none of
 * it.
 *
 * A running shim of an earlier release reads the reports of the present helpers, so the numbers and
 * the layout here must stay. */
#pragma once

#include "common/base/error.h"

enum report_kind {
    REPORT_FAILED,
    REPORT_FETCHING, /* repeated whenever there is progress */
    REPORT_FETCHED,
};

/* A report is small enough to be written whole or not at all. */
struct report {
    enum report_kind kind;
    int exit_code; /* of a failure, as a shell would give it; or 0 */
    struct error message;
};

/* The `sys` of a report's message when a failure of this step is the task's own fault, and not the
 * host's. */
enum { REPORT_TASK_FAULT = -1 };

/* Marks `err` as the task's fault, and returns -1. */
static inline int report_task_fault(struct error *err)
{
    err->sys = REPORT_TASK_FAULT;
    return -1;
}

/* The descriptors that the helpers inherit. The standard input of each is the "start" packet. */
enum {
    REPORT_FD = 3,
    FETCHER_CACHE_FD = 4,
    CONTAINER_INPUT_FD = 4, /* the task's standard input */
};
