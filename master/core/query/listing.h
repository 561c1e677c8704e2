/* What `masterctl agents`, `frameworks`, `tasks` and the other lists show. Each answer is one
 * page, so that no list can hold up the loop. */
#pragma once

#include "master/core/base/state.h"

void on_list(const struct request *request);
void on_show_task(const struct request *request);
