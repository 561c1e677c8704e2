/* Builds the parts of a TaskStatus that describe a run's container, its check, and a limit that it
 * has exceeded. These only read the run, and each result is in the arena. */
#pragma once

#include "agent/core/internal.h"

ContainerStatus *status_details_container(const struct node *node, const struct run *run,
                                          struct arena *arena);
/* For a DOCKER container, sets `data` to what `docker inspect` would print, as Mesos does. */
void status_details_add_inspection(const struct run *run, TaskStatus *status, struct arena *arena);
/* Returns NULL unless the state's reason is a limit of memory or disk. */
TaskResourceLimitation *status_details_limitation(const TaskInfo *task, const RunState *state,
                                                  struct arena *arena);
/* Describes one try of a check. `result` is NULL if there has been none. */
CheckStatusInfo *status_details_check(const CheckInfo *check, const struct probe_result *result,
                                      struct arena *arena);
/* Returns what the run's check has last found, which is empty before the first result, or NULL if
 * the agent runs no check for it. */
CheckStatusInfo *status_details_last_check(const struct run *run, struct arena *arena);
