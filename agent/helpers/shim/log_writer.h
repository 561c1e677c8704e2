/* Writes and rotates one of a task's logs, and repairs what the task does to it. The format is in
 * agent/runtime/log_format.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/runtime/log_format.h"

struct log_writer {
    const char *run_id;
    const char *name;
    int64_t file_size;
    uint64_t kept_files; /* 0 for all */

    int file; /* -1 until there is something to write to it */
    int64_t length;
    uint64_t rotations;
    uint64_t removed; /* how many of the rotated files */
    bool mark_is_due;
    bool is_incomplete;
};

/* Returns as write(2) does, and stops at the end of a file. EEXIST means that the task has replaced
 * the file. */
ssize_t log_writer_add(struct log_writer *log, const char *data, size_t length);
/* Puts back what the task has removed or moved away, as `rm *` does. log_writer_add does that too.
 * Returns -1 with errno set. */
int log_writer_repair(struct log_writer *log);
void log_writer_mark_incomplete(struct log_writer *log);
/* Returns false if no rotated file is left. */
bool log_writer_remove_oldest(struct log_writer *log);
/* Drops what the current file holds, if that is more than `size`. Returns whether it did. */
bool log_writer_empty_if_over(struct log_writer *log, int64_t size);
