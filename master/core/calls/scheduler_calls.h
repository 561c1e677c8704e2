/* Checks each call of the Mesos scheduler API, whatever transport brought it, and passes it to its
 * handler. Only SUBSCRIBE is handled for a connection that is not subscribed as the framework that
 * the call names. */
#pragma once

#include "master/core/base/state.h"

void on_scheduler_call(const struct request *request);
/* Fails unless the call has the members that its type needs. */
int scheduler_call_check(const SchedulerCall *call, struct error *err);

/* Tears down a framework for a peer that need not be its scheduler. */
void on_teardown_request(const struct request *request);
