/* The dispatch table: every frame that the master takes, who may send it, and whether it is
 * audited. */
#pragma once

#include "master/core/base/state.h"

/* Passes the request to its handler, or refuses it. */
void dispatch(const struct request *request);
