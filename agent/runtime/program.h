/* Runs a task's or a probe's program, in the same way on the host and in a container. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/error.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

#define SHELL_PROGRAM "/bin/sh"

/* Adds the packet's variables to the present environment, which is empty or the image's. */
int program_set_environment(const struct packet *start, const char *user, const char *home,
                            struct error *err);
/* Executes the packet's program. Returns only if that fails, with the exit code that a shell would
 * give, or 0. `helper` is the program, opened while that was allowed; or -1. */
int program_execute(const struct packet *start, int helper, struct error *err);
/* For a program that has exited with one of the two codes above, which a shell or `env` gives when
 * its own exec fails. Looks at the program and at the commands of `sh -c`, and adds a remark on the
 * first that cannot be executed. Call it as the task's user, in its directory. */
bool program_explain_exit(const struct packet *start, struct buf *remark);
/* Returns the soft rlimit of cpu time, or INT64_MAX. */
int64_t program_cpu_limit_ms(const struct packet *start);
/* Returns the usage of all the processes that this one has reaped. The peak is that of the
 * largest. */
void program_children_usage(int64_t *peak_memory, int64_t *cpu_ms);
