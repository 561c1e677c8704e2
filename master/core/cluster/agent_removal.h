/* Decides what becomes of an agent, and of its tasks, when it is marked unreachable, removed or
 * marked gone. An unreachable agent keeps its record. A removed one may register again under its
 * id, unless it was marked gone. */
#pragma once

#include "master/core/base/state.h"

/* Tasks of partition-aware frameworks become TASK_UNREACHABLE, and the master ends all others. */
void agent_mark_unreachable(struct master *master, struct agent *agent, const char *why);
/* Ends the agent's tasks in `state`, and frees the agent. `why` completes "The agent on HOST
 * ...". */
void agent_remove(struct master *master, struct agent *agent, TaskState state, const char *why);
/* Removes the agent as agent_remove does, and tells it to shut down, now or when it returns. */
void agent_mark_gone(struct master *master, struct agent *agent, TaskState state, const char *why);

void on_mark_gone(const struct request *request);
void on_unregister(const struct request *request);
