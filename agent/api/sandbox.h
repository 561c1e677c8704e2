/* Reading a task's output with no more rights than its user has. The user controls the sandbox,
 * and may have put anything in place of these files. agent/shim/capture.h describes the rotation.
 */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

enum { OUTPUT_STREAMS = 2 }; /* stdout, stderr */

struct output_piece {
    uint64_t offset; /* into the whole output: where to read; afterwards, where to read next */
    uint64_t skipped;
    struct buf data;
    bool more;
    int fd; /* left open, or -1 if there is no such file */
    bool is_rotated;
    uint64_t base; /* the offset of that file's first byte */
};

/* Blocks, and changes the calling thread's credentials for a while: call it only from a worker.
 * Fails with err->sys == ENOENT if there is no sandbox. */
int sandbox_read_output(const char *work_dir, const char *run_id, size_t max_bytes,
                        struct output_piece pieces[OUTPUT_STREAMS], struct error *err);
/* Whether its file has been written to or rotated since. */
bool output_piece_is_stale(const struct output_piece *piece);
