/* Handles requests to kill a task. A kill is kept until the task has ended, so its agent need not
 * be connected. */
#pragma once

#include "master/core/base/state.h"

/* Handles a framework's KILL. */
void on_kill(const struct request *request, const SchedulerCall *call);
/* Handles `masterctl kill`. */
void on_kill_task(const struct request *request);
