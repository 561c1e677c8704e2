/* Why a task of a given size is not running: how many agents each cause rules out. */
#pragma once

#include "master/core/base/state.h"

void on_explain(const struct request *request);
