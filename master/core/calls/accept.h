/* A framework's answers to offers. */
#pragma once

#include "master/core/base/state.h"

void on_accept(const struct request *request, const SchedulerCall *call);
void on_decline(const struct request *request, const SchedulerCall *call);
