/* Makes one try of a task's health check or check. */
#pragma once

#include "agent/runtime/packet.h"

/* Runs the probe as the task's user, kills whatever that leaves, and writes one "probed" packet to
 * `results`. Call it in a child of the launcher. */
_Noreturn void probe_run(const struct packet *probe, int results);
/* Makes the packet for a probe that timed out or could not be started. */
void probe_describe_timeout(struct buf *result, const struct packet *probe, const char *why);
