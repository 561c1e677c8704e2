/* An agent's total: what it says it has, with the dynamic reservations and volumes made of that.
 * The master alone stores those. They are kept even while the agent has too little for them. */
#pragma once

#include "master/core/base/state.h"

/* Takes over `base`. */
void agent_total_set_base(struct master *master, struct agent *agent, struct resources base);
/* Call when its set of reservations has changed. */
void agent_total_recount(struct master *master, struct agent *agent);
/* What the agent has no room for at present. The caller frees them. */
struct resources agent_total_missing_reservations(const struct agent *agent);

/* What the `converted` of the agent's set would be after that conversion. */
struct resources converted_after_operation(const struct agent *agent,
                                           const struct resources *consumed,
                                           const struct resources *produced);
