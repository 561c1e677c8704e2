/* Lets a thread use a sandbox with the file rights of its user, who may have put anything there. */
#pragma once

#include <sys/stat.h>

#include "common/base/alloc.h"

/* Opens the sandbox as O_PATH, and from then on this thread acts as its owner. The sandbox's own
 * entry is in a directory of ours, so that owner can be believed. Returns -1 with errno set. */
int fs_user_enter_sandbox(const char *path);
/* Closes the sandbox, and takes the agent's rights back. Accepts -1, and leaves errno alone. */
void fs_user_leave_sandbox(int *sandbox);

#define AUTO_LEAVE_SANDBOX AUTO(fs_user_leave_sandbox)

/* Opens a plain file of the sandbox, never through a link. Anything else gives ELOOP. */
int fs_user_open_file(int sandbox, const char *name, int flags);

/* ---- A sandbox whose container had a root, who can give files to other owners */

/* The files of these uids count as the user's. It is stored in an extended attribute of the sandbox
 * as it lies in memory, so its layout must stay. */
struct sandbox_owners {
    uint32_t user;
    uint32_t first;
    uint32_t count;
};

/* Takes root. `sandbox` may be O_PATH. Returns -1 with errno set. */
int fs_user_record_owners(int sandbox, const struct sandbox_owners *owners);
/* Returns false if the sandbox has none but its user. */
bool fs_user_read_owners(int sandbox, struct sandbox_owners *owners);
bool fs_user_owners_include(const struct sandbox_owners *owners, uid_t uid);

/* These work as openat and fstatat do, on one name and never through a link. If the user is denied,
 * they go on with the agent's rights, provided that both directory and file are of those owners. */
int fs_user_open(int directory, const char *name, int flags);
int fs_user_stat(int directory, const char *name, struct stat *status);
