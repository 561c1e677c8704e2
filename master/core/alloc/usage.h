/* Counts a task's resources as used: on its agent, for its framework, and in its role's account. */
#pragma once

#include "master/core/base/state.h"

/* The task must have an agent. Repeating a call changes nothing. */
void usage_set_charged(struct master *master, struct task *task, bool charged);
/* Call this before the task leaves its framework. It stays charged to its agent and its account. */
void usage_leave_framework(const struct task *task);
/* Call this after taking an agent's reports. A run that has ended may have had the same ports as
 * one that has not, and releasing the one then frees what the other uses. */
void usage_recount(struct agent *agent);
/* Call this before the task is freed. */
void usage_forget_task(struct master *master, struct task *task);
