/* Custom executors: which a task joins, and what passes between one and its framework. */
#pragma once

#include "master/core/base/state.h"

/* The one that may still be alive, or NULL. */
struct task *executor_find(const struct agent *agent, const struct framework *framework,
                           const char *id);

/* All that must agree between two descriptions of one executor, in a few bytes. An ExecutorInfo can
 * be 50 MB, so the master keeps only this. The caller frees it. */
char *executor_digest(const ExecutorInfo *info, const struct resources *resources);
/* The name of the first field in which two digests differ, or NULL. */
const char *executor_difference(const char *digest, const char *other);

void on_shutdown(const struct request *request, const SchedulerCall *call);
void on_framework_message(const struct request *request, const SchedulerCall *call);
void on_executor_message(const struct request *request);
