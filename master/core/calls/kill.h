/* Killing a task, by its framework or by `masterctl kill`. */
#pragma once

#include "master/core/base/state.h"

void on_kill(const struct request *request, const SchedulerCall *call);
/* The same from outside the framework: `masterctl kill`. */
void on_kill_task(const struct request *request);
