/* Pings agents, and decides when a silent one is given up. */
#pragma once

#include "master/core/base/state.h"

void liveness_start_pings(struct master *master, struct agent *agent);  /* it has registered */
void liveness_await_return(struct master *master, struct agent *agent); /* it is from the store */
void liveness_stop(struct master *master, struct agent *agent);
/* What is being waited for, as sentences. */
void liveness_add_warnings(const struct master *master, ClusterStatus *status, struct arena *arena);

void on_pong(const struct request *request);
