/* Reads and trims a task's logs, with no more rights than its user has. The user controls the
 * sandbox, and may have put anything in place of these files. agent/runtime/log_format.h describes
 * them.
 *
 * These functions block, and change the calling thread's credentials for a while: call them from a
 * worker. */
#pragma once

#include "agent/host/output_piece.h"
#include "common/base/error.h"

/* Fails with err->sys == ENOENT if there is no sandbox. */
int task_logs_read(const char *sandbox_path, size_t max_bytes,
                   struct output_piece pieces[OUTPUT_STREAMS], struct error *err);
/* Returns whether a file that had nothing more has been written to or rotated since the piece was
 * read. Does not block. */
bool task_logs_piece_is_stale(const struct output_piece *piece);
/* Removes the oldest rotated file of the log that has more of them. Returns false if there is none.
 */
bool task_logs_remove_oldest(const char *sandbox_path);
