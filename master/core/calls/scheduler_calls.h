/* The calls of the Mesos scheduler API, whatever transport brought them. */
#pragma once

#include "master/core/base/state.h"

void on_scheduler_call(const struct request *request);
/* Whether it has the members that its type needs. */
int scheduler_call_check(const SchedulerCall *call, struct error *err);
/* Of a framework other than the caller's. */
void on_teardown_request(const struct request *request);
