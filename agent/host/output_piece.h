/* One read of a task's stdout or stderr, from its log or from its spool. */
#pragma once

#include <sys/types.h>

#include "common/base/buf.h"

enum { OUTPUT_STREAMS = 2 };

extern const char *const output_names[OUTPUT_STREAMS];

struct output_piece {
    /* An offset into the whole output: where to read and, afterwards, where to read next. */
    uint64_t offset;
    uint64_t skipped;
    struct buf data;
    bool more;
    bool is_incomplete;
    bool is_absent; /* the log is not there, though the shim may yet put it back */
    int fd;         /* left open, to be watched for more; or -1 */
    uint64_t base;  /* the offset of the first byte of the file that was read */
};

/* Reads the piece from `file`, which begins at piece->base and has `size` bytes. Returns -1 with
 * errno set on failure. */
int output_piece_read(struct output_piece *piece, int file, off_t size, size_t max_bytes);
