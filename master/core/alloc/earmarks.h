/* Keeps a large task from being starved by small ones. When it is a claimant's turn and its task
 * does not fit, what is free on one agent is kept from those who come after it, until it does. */
#pragma once

#include "master/core/alloc/types.h"

/* A wish that waits for room and could have it on that agent; or NULL. */
const struct resource_request *earmark_request_for(const struct master *master,
                                                   const struct framework_role *framework_role,
                                                   const struct agent *agent);
/* In its turn. If it saves on this agent, or begins to, takes its part out of `available`. */
void earmark_resources(struct master *master, struct framework_role *framework_role,
                       struct agent *agent, struct resources *available);
/* It has its offer, or no longer wants one. */
void earmark_end(struct master *master, struct framework_role *framework_role);
void earmarks_drop_agent(struct master *master, struct agent *agent);
/* Subtracts from `available` what is earmarked on the agent for others than `claimant`. */
void earmarks_subtract_others(const struct master *master,
                              const struct framework_role *framework_role,
                              const struct agent *agent, struct resources *available);
/* Returns the framework role with the oldest earmark on the agent, or NULL. */
const struct framework_role *earmarks_first(const struct agent *agent);
