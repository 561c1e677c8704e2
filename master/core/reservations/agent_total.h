/* An agent's total is its base, which is what it says it has, with parts of that converted to
 * dynamic reservations and volumes. The master alone stores those. They are kept even while the
 * agent has too little for them. */
#pragma once

#include "master/core/base/state.h"

/* Computes the total from `base`, and takes ownership of `base`. */
void agent_total_set_base(struct master *master, struct agent *agent, struct resources base);
/* Call this when the agent's reservation set has changed. */
void agent_total_recount(struct master *master, struct agent *agent);
/* Returns the reservations and volumes that the agent has no room for. The caller frees them. */
struct resources agent_total_missing_reservations(const struct agent *agent);

/* Returns what the `converted` of the agent's set would be after an operation. The caller frees
 * it. */
struct resources agent_total_converted_after(const struct agent *agent,
                                             const struct resources *consumed,
                                             const struct resources *produced);
