/* The directories of the agent's work directory, which anything may remove or change while it runs.
 */
#pragma once

#include "common/base/error.h"

/* Makes those that every task needs, and corrects the owner and mode of all that are there. Fails
 * if no task could start, and not for a full disk. Blocks. */
int work_dir_repair(const char *work_dir, struct error *err);

/* Version 0.1.0 opened sandboxes to the user's group, and a user can open her own. These block. */
int work_dir_make_sandbox_private(int directory, const char *path);
void sandboxes_make_private(const char *work_dir);
/* Returns the sandbox, or -1. From now on the caller gets SIGIO when its mode may have changed, as
 * it does when a task unpacks an archive that has an entry for ".". */
int watch_sandbox(const char *run_id);
