/* An agent announces itself and what it runs, and the master's picture is corrected from that. */
#pragma once

#include "master/core/base/state.h"

void on_registration(const struct request *request);
