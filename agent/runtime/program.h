/* Runs a task's or a probe's program, in the same way on the host and in a container. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/error.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

/* Adds the packet's variables to the present environment, which is empty or the image's. */
int program_set_environment(const struct packet *start, const char *user, const char *home,
                            struct error *err);
/* Executes the packet's program. Returns only if that fails, with the exit code that a shell would
 * give, or 0. `helper` is the program, opened while that was allowed; or -1. */
int program_execute(const struct packet *start, int helper, struct error *err);
/* Returns the usage of all the processes that this one has reaped. The peak is that of the
 * largest. */
void program_children_usage(int64_t *peak_memory, int64_t *cpu_ms);
