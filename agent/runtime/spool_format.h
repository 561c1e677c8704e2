/* spool/RUN: the output of a run whose scheduler is attached, until that has consumed it. The task
 * cannot reach it, so nothing that it does to its sandbox changes what the scheduler gets.
 *
 * The shim makes the directory before the task starts, and appends to stdout.0, stdout.1 and so on,
 * and the same for stderr. Each has SPOOL_SEGMENT bytes but the last. The agent removes those that
 * are consumed, oldest first, which gives the shim credit for more; and it removes the directory
 * once the task's end is acknowledged.
 *
 * While the agent hears from the master, it holds a read lock on spool/ itself. Without that lock
 * no credit can come, so the shim does not wait for any.
 *
 * `stdin` is a SOCK_SEQPACKET socket, for a task that is given input. On each connection the agent
 * sends a `struct input_header` followed by data. Once the shim has room for that, it answers with
 * a uint64_t: how much input it has taken in all.
 *
 * A shim outlives upgrades of the agent, so later versions must go on speaking this. */
#pragma once

#include <inttypes.h>

#define SPOOL_DIRECTORY "spool"
#define SPOOL_SEGMENT_NAME "%s.%" PRIu64
#define SPOOL_INPUT_SOCKET "stdin"

enum { SPOOL_SEGMENT = 1 << 20, SPOOL_INPUT_PIECE = 128 << 10 };

struct input_header {
    uint64_t offset;
    uint64_t is_last;
};
