/* Pings agents, and decides when a silent one is marked unreachable and when an unreachable one is
 * removed. It owns the one timer of each agent that serves all three. agent_removal.h decides what
 * then becomes of the agent's tasks. */
#pragma once

#include "master/core/base/state.h"

/* Call this when the agent has registered. */
void liveness_start_pings(struct master *master, struct agent *agent);
/* Call this for an agent that was restored from the store. */
void liveness_await_return(struct master *master, struct agent *agent);
void liveness_stop(struct master *master, struct agent *agent);
/* Adds a sentence for each reason why silent agents are not yet marked unreachable. */
void liveness_add_warnings(const struct master *master, ClusterStatus *status, struct arena *arena);

void on_pong(const struct request *request);
