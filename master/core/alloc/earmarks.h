/* Earmarks keep a large task from being starved by small ones, as Slurm's backfill reservations do.
 * When a visit reaches a framework role whose request does not fit, what is free on one agent is
 * withheld from those who come after it, until the request fits or the earmark times out.
 *
 * A framework role has at most one earmark. An earmark names only its agent: what it withholds is
 * worked out anew in each visit, and is charged to nobody. */
#pragma once

#include "master/core/alloc/types.h"

/* Returns the first request that still needs an offer, and that would fit on the agent, within its
 * role's limits, if the agent were empty; or NULL. */
const struct resource_request *earmark_request_for(const struct master *master,
                                                   const struct framework_role *framework_role,
                                                   const struct agent *agent);
/* Withholds free resources for a request that does not fit yet, by subtracting them from
 * `available`. Does nothing unless the framework role's earmark is on this agent, or would cover
 * more of a task here, in which case it moves. */
void earmark_resources(struct master *master, struct framework_role *framework_role,
                       struct agent *agent, struct resources *available);
/* Call this when the framework role has got its offer, or no longer wants one. */
void earmark_end(struct master *master, struct framework_role *framework_role);
void earmarks_drop_agent(struct master *master, struct agent *agent);

/* Subtracts from `available` what is earmarked on the agent for others than `framework_role`. */
void earmarks_subtract_others(const struct master *master,
                              const struct framework_role *framework_role,
                              const struct agent *agent, struct resources *available);
/* Returns the framework role with the oldest earmark on the agent, or NULL. */
const struct framework_role *earmarks_first(const struct agent *agent);
