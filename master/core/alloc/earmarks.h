/* Keeps a large task from being starved by small ones. When it is a claimant's turn and its task
 * does not fit, what is free on one agent is kept from those who come after it, until it does. */
#pragma once

#include "master/core/base/state.h"

/* A wish that waits for room and could have it on that agent; or NULL. */
const struct wish *saving_wish_for(const struct master *master, const struct claimant *claimant,
                                   const struct agent *agent);
/* In its turn. If it saves on this agent, or begins to, takes its part out of `available`. */
void saving_set_aside(struct master *master, struct claimant *claimant, struct agent *agent,
                      struct resources *available);
/* What it would set aside. The caller frees them. */
struct resources saving_part(const struct master *master, const struct claimant *claimant,
                             const struct wish *wish, const struct resources *available);
/* It has its offer, or no longer wants one. */
void saving_end(struct master *master, struct claimant *claimant);
void savings_drop_agent(struct master *master, struct agent *agent);
