/* Handles ACCEPT and DECLINE, a framework's answers to offers.
 *
 * An ACCEPT uses up every outstanding offer of the framework that it names, even if it fails. Its
 * operations are applied in order, and each task is either launched or rejected with a status
 * update. */
#pragma once

#include "master/core/base/state.h"

void on_accept(const struct request *request, const SchedulerCall *call);
void on_decline(const struct request *request, const SchedulerCall *call);
