/* What `masterctl run` tells the person who is waiting, on stderr: notes, an array's progress line,
 * and its summary of failures. A zeroed struct with `total` and `quiet` set is ready. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct progress {
    uint64_t total;
    bool quiet;
    struct tail_group *tails; /* while tasks' output is being copied; otherwise NULL */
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
void progress_note(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_error(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_failure(struct progress *progress, uint64_t index, const char *task_id,
                      const char *host, const char *message);

/* Shows an array's progress line. It is redrawn in place on a terminal; elsewhere a line is printed
 * now and then. */
void progress_show(struct progress *progress);
void progress_clear_line(struct progress *progress);
/* Prints an array's summary, and frees what the struct holds. */
void progress_finish(struct progress *progress);
