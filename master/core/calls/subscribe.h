/* Handles SUBSCRIBE and UPDATE_FRAMEWORK. It decides who may become which framework, and as which
 * user a framework's tasks may run. */
#pragma once

#include "master/core/base/state.h"

void on_subscribe(const struct request *request, const SchedulerCall *call);
void on_update_framework(const struct request *request, const SchedulerCall *call);

/* Fails unless the peer may run tasks as `user`. The shim applies --root_submissions again
 * (agent/helpers/shim/child.c), since only the host knows which names have uid 0. */
int subscribe_check_run_as(const struct master *master, const struct peer *peer, const char *user,
                           struct error *err);
