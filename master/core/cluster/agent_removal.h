/* What becomes of an agent, and of its tasks, when it is unreachable, removed or marked gone. */
#pragma once

#include "master/core/base/state.h"

void agent_mark_unreachable(struct master *master, struct agent *agent, const char *why);
/* Its tasks end in `state`. `why` completes "The agent on HOST ...". */
void agent_remove(struct master *master, struct agent *agent, TaskState state, const char *why);
/* Removes the agent as agent_remove does, and tells it to shut down, now or when it returns. */
void agent_mark_gone(struct master *master, struct agent *agent, TaskState state, const char *why);
void on_mark_gone(const struct request *request);
void on_unregister(const struct request *request);
