/* The table of every frame that the master takes, and of who may send it. */
#pragma once

#include "master/core/base/state.h"

void dispatch(const struct request *request);
