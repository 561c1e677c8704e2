/* Records a valid task, and its executor if that is new, and sends them to their agent. */
#pragma once

#include "master/core/calls/validate.h"

/* Launches one task, or the tasks of one group, in one frame. */
void launch_tasks(const struct request *request, const struct proposed_task *proposed, size_t count,
                  struct agent *agent);
