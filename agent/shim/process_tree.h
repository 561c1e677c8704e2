/* Finding and signalling all the processes of a task. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Each of this process's descendants, once. As a subreaper it keeps even those that daemonise.
 * Returns false if the kernel does not list children. */
bool signal_descendants(int signal, pid_t except_group);

/* For a run whose shim is dead: kills every process that has its id in the environment, or is in
 * `session` (0 for none). Returns whether there were any. */
bool kill_strays(const char *run_id, pid_t session);
