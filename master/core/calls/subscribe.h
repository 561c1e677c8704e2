/* Handles SUBSCRIBE and UPDATE_FRAMEWORK. It decides who may become which framework. */
#pragma once

#include "master/core/base/state.h"

void on_subscribe(const struct request *request, const SchedulerCall *call);
void on_update_framework(const struct request *request, const SchedulerCall *call);
