/* Lets a thread use a sandbox with the file rights of its user, who may have put anything there. */
#pragma once

#include "common/base/alloc.h"

/* Opens the sandbox as O_PATH, and from then on this thread acts as its owner. The sandbox's own
 * entry is in a directory of ours, so that owner can be believed. Returns -1 with errno set. */
int fs_user_enter_sandbox(const char *path);
/* Closes the sandbox, and takes the agent's rights back. Accepts -1, and leaves errno alone. */
void fs_user_leave_sandbox(int *sandbox);

#define AUTO_LEAVE_SANDBOX AUTO(fs_user_leave_sandbox)

/* Opens a plain file of the sandbox, never through a link. Anything else gives ELOOP. */
int fs_user_open_file(int sandbox, const char *name, int flags);
