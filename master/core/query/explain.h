/* Answers `masterctl why`: why a task of a given size is not running, as the number of agents that
 * each cause rules out. */
#pragma once

#include "master/core/base/state.h"

void on_explain(const struct request *request);
