/* Lets a thread use a sandbox with the file rights of its user, who may have put anything there. */
#pragma once

#include "common/base/alloc.h"

/* Opens the sandbox as O_PATH, and from then on this thread acts as its owner. The sandbox's own
 * entry is in a directory of ours, so that owner can be believed. Returns -1 with errno set. */
int sandbox_visit(const char *path);
/* Closes the sandbox, and takes the agent's rights back. Accepts -1, and leaves errno alone. */
void sandbox_leave(int *sandbox);

#define AUTO_LEAVE AUTO(sandbox_leave)

/* Opens a plain file of the sandbox, never through a link. Anything else gives ELOOP. */
int sandbox_open(int sandbox, const char *name, int flags);
