/* A task's processes may call the master as the task's user, for as long as it runs. */
#pragma once

#include "master/core/state.h"

/* Call when the task may have ended. Those who logged in as it are cut off soon after. */
void run_logins_review(struct master *master, const struct task *task);
/* Or else whoever has stolen a certificate could stay for ever, each task launching the next. */
void run_logins_revoke(struct master *master, const char *user);
/* Whether that has happened to a task since another master launched it. */
bool run_login_was_revoked(const struct master *master, const struct task *task);
