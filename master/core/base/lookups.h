/* Finds the agent, framework or task that a person names, and says what is wrong if there is none.
 */
#pragma once

#include "master/core/base/state.h"

/* By id, HOST:PORT, or the name of a host with one agent. */
struct agent *agent_find_or_refuse(const struct request *request, const char *name);
/* The same for an id that a person gave, who is told so through `err`. */
struct framework *framework_find_or_fail(const struct master *master, const char *id,
                                         struct error *err);
/* By task id or run id, preferring one that the peer may control and that has not ended. */
struct task *task_find(const struct request *request, const TaskName *name);
/* Refuses the request if it is no hostname. */
bool machine_check_name(const struct request *request, const char *hostname);
