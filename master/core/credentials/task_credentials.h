/* A task's processes may call the master as the task's user, to list, to start work and to manage
 * what they started. That lasts while the task runs and its framework's own access has not expired.
 */
#pragma once

#include "master/core/credentials/internal.h"

/* Revokes the credentials of the tasks that the user owns or runs. Otherwise whoever has stolen a
 * certificate could stay for ever, each task launching the next. */
void task_credentials_revoke(struct master *master, const char *user);
