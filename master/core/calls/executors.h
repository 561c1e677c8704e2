/* Finds the executor that a task joins, and passes messages between an executor and its framework.
 * An executor is a struct task, which cluster/tasks.h owns. */
#pragma once

#include "master/core/base/state.h"

/* Returns the framework's executor of that id on the agent, if it may still be alive; or else
 * NULL. */
struct task *executor_find(const struct agent *agent, const struct framework *framework,
                           const char *id);

/* Returns a short digest of all that must agree between two descriptions of one executor. An
 * ExecutorInfo can be 50 MB, so the master keeps only this. The caller frees it. */
char *executor_digest(const ExecutorInfo *info, const struct resources *resources);
/* Returns the name of the first field in which two digests differ, or NULL. */
const char *executor_difference(const char *digest, const char *other);

void on_shutdown(const struct request *request, const SchedulerCall *call);
void on_framework_message(const struct request *request, const SchedulerCall *call);
void on_executor_message(const struct request *request);
