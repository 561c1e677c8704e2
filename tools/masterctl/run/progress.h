/* What `masterctl run` tells the person who is waiting, on stderr: notes, an array's progress line,
 * and its summary of failures. A zeroed struct with `total` and `quiet` set is ready. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct report {
    uint64_t total;
    bool quiet;
    struct follower *follower; /* while tasks' output is being copied; otherwise NULL */
    uint64_t running;
    uint64_t finished;
    uint64_t failed;
    uint64_t retried;

    int64_t started_ms;
    int64_t printed_ms;
    bool line_is_drawn;
    struct map failures_by_message;
    struct list failures;
};

/* Prints nothing if `quiet` is set. */
void report_note(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_error(struct report *report, const char *format, ...) PRINTF_LIKE(2, 3);
void report_failure(struct report *report, uint64_t index, const char *task_id, const char *host,
                    const char *message);

/* Shows an array's progress line. It is redrawn in place on a terminal; elsewhere a line is printed
 * now and then. */
void report_progress(struct report *report);
void report_clear_line(struct report *report);
/* Prints an array's summary, and frees what the struct holds. */
void report_finish(struct report *report);
