/* Reading a task's output with no more rights than its user has. The user controls the sandbox,
 * and may have put anything in place of these files. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

enum { OUTPUT_STREAMS = 2 }; /* stdout, stderr */

struct output_piece {
    uint64_t offset; /* where to read; afterwards, where to read next */
    struct buf data;
    bool more;
    int fd; /* left open, or -1 if there is no such file */
};

/* Blocks, and changes the calling thread's credentials for a while: call it only from a worker.
 * Fails with err->sys == ENOENT if there is no sandbox. */
int sandbox_read_output(const char *work_dir, const char *run_id, size_t max_bytes,
                        struct output_piece pieces[OUTPUT_STREAMS], struct error *err);
