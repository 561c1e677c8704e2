/* Looks for the cause of a task's failure where its own error message misleads: an exec that failed
 * in its shell, a sandbox whose path its user cannot pass, or its rlimit of cpu time. It is for a
 * run without an image. */
#pragma once

#include "agent/runtime/packet.h"
#include "agent/runtime/run_end.h"

/* Call this once every process is gone. Adds any finding to `remarks`, within a second. */
void post_mortem_explain(const struct packet *start, const struct run_end *end,
                         struct buf *remarks);
