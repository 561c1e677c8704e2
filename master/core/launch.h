/* Records a valid task, and its executor if that is new, and sends them to their agent. */
#pragma once

#include "master/core/validate.h"

void launch_task(const struct request *request, const struct candidate *candidate,
                 struct agent *agent, const char *user);
