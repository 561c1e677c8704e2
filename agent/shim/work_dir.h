/* The directories of the agent's work directory, which anything may remove or change while it runs.
 */
#pragma once

#include "common/base/error.h"

/* Makes those that every task needs, and corrects the owner and mode of all that are there. Fails
 * if no task could start, and not for a full disk. Blocks. */
int work_dir_repair(const char *work_dir, struct error *err);
