/* What a claimant has refused on an agent. A filter blocks an offer only while that offer would
 * hold nothing beyond what was refused. */
#pragma once

#include "master/core/state.h"

/* `filters` may be NULL. With a refusal of no time, nothing is remembered unless `pause` is set:
 * then the same resources come back after a pause that doubles each time. */
void filters_refuse(struct master *master, struct claimant *claimant, struct agent *agent,
                    const struct resources *resources, const Filters *filters, bool pause);
int64_t filters_duration_ms(const Filters *filters);
void filters_clear_claimant(struct master *master, struct claimant *claimant);
void filters_clear_agent(struct master *master, struct agent *agent);

/* Begins a new visit, and sets `blocked_in_visit` for each claimant that refuses its part of
 * `resources`. One walk over the agent's filters then answers for all claimants. */
void filters_mark_blocked(struct master *master, const struct agent *agent,
                          const struct resources *resources);
