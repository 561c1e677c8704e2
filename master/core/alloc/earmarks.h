/* Keeps a large task from being starved by small ones. When it is a claimant's turn and its task
 * does not fit, what is free on one agent is kept from those who come after it, until it does. */
#pragma once

#include "master/core/alloc/types.h"

/* A wish that waits for room and could have it on that agent; or NULL. */
const struct wish *saving_wish_for(const struct master *master, const struct claimant *claimant,
                                   const struct agent *agent);
/* In its turn. If it saves on this agent, or begins to, takes its part out of `available`. */
void saving_set_aside(struct master *master, struct claimant *claimant, struct agent *agent,
                      struct resources *available);
/* It has its offer, or no longer wants one. */
void saving_end(struct master *master, struct claimant *claimant);
void savings_drop_agent(struct master *master, struct agent *agent);
/* Subtracts from `available` what is earmarked on the agent for others than `claimant`. */
void savings_subtract_others(const struct master *master, const struct claimant *claimant,
                             const struct agent *agent, struct resources *available);
/* Returns the framework role with the oldest earmark on the agent, or NULL. */
const struct claimant *savings_first(const struct agent *agent);
