/* The agent's end of the spools, which agent/runtime/spool_format.h describes. These functions
 * block. */
#pragma once

#include "agent/host/output_piece.h"
#include "common/base/error.h"

/* Opens a run's spool or, for "", the directory that holds them all. Returns -1 with errno set on
 * failure. */
int spool_open(const char *work_dir, const char *run_id);
/* Removes what lies before each piece's offset, and reads from there. Each piece's `fd` is then the
 * directory. */
int spool_consume(int spool, size_t max_bytes, struct output_piece pieces[OUTPUT_STREAMS],
                  struct error *err);
/* Returns whether an output that had nothing more has been written to since the piece was read. */
bool spool_piece_is_stale(const struct output_piece *piece, const char *name);
void spool_remove(const char *work_dir, const char *run_id);
/* Makes the directory that holds the spools, and removes those for which `is_wanted` is false. */
int spool_prepare_all(const char *work_dir, bool (*is_wanted)(void *context, const char *run_id),
                      void *context, struct error *err);
