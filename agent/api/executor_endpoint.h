/* Where executors call their agent. An executor cannot tell who answers, so the endpoint must be
 * one that no other user can take while the agent is down. */
#pragma once

#include "common/base/arena.h"
#include "common/net/listener.h"

/* Listens on the endpoint, and returns it as IP:PORT, or NULL on failure. It follows from the
 * agent's port alone, so it is the same after a restart. An agent that may not use a privileged
 * port gets its own port. */
const char *executor_endpoint_open(struct listener *listener, uint16_t agent_port,
                                   struct arena *arena, struct error *err);
