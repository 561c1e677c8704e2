/* Who is offered what. There is no allocation tick: an agent is looked at when something about it
 * changes. Agents with idle resources are looked at when a claimant comes to want more, and only
 * for as long as it does. */
#pragma once

#include "master/core/base/state.h"

void allocator_agent_changed(struct master *master, struct agent *agent);
/* A task there has given back its resources. */
void allocator_note_release(struct master *master, struct agent *agent);
/* It may want something that it did not before. */
void allocator_search_for(struct master *master, struct claimant *claimant);
void allocator_search_for_all(struct master *master);

/* While an agent has any hold, it has no offers; its tasks run on. A NULL reason lifts the hold. */
void allocator_set_hold(struct master *master, struct agent *agent, enum hold hold,
                        const char *reason);
const char *agent_first_hold(const struct agent *agent); /* NULL if it has none */

/* Neither used nor offered; shared volumes always are. The caller frees them. */
struct resources agent_free_resources(const struct agent *agent);

/* Makes and sends offers. It looks at a bounded number of agents, and says whether more wait. */
bool allocator_run(struct master *master);
