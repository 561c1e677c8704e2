/* Finds the agent, framework or task that a person names. If there is none, each function returns
 * NULL and says why, by refusing the request or through `err`. */
#pragma once

#include "master/core/base/state.h"

/* `name` is an agent's id, its HOST:PORT, or the name of a host with one agent. */
struct agent *agent_find_or_refuse(const struct request *request, const char *name);
struct framework *framework_find_or_fail(const struct master *master, const char *id,
                                         struct error *err);
/* Finds a task by its id or its run id, preferring one that the peer may control and that has not
 * ended. Refuses a task that is not the peer's, and an id that several frameworks use. */
struct task *task_find_or_refuse(const struct request *request, const TaskName *name);
/* Returns false, and refuses the request, if `hostname` is not valid. */
bool hostname_check_or_refuse(const struct request *request, const char *hostname);
