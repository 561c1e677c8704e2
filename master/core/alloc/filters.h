/* What a claimant has refused on an agent. A filter blocks an offer only while that offer would
 * hold nothing beyond what was refused. */
#pragma once

#include "master/core/alloc/types.h"

/* `filters` may be NULL. With a refusal of no time, nothing is remembered unless `pause` is set:
 * then the same resources come back after a pause that doubles each time. */
void filters_refuse(struct master *master, struct framework_role *framework_role,
                    struct agent *agent, const struct resources *resources, const Filters *filters,
                    bool pause);
int64_t filters_duration_ms(const Filters *filters);
void filters_clear_framework_role(struct master *master, struct framework_role *framework_role);
void filters_clear_agent(struct master *master, struct agent *agent);

/* One walk over the agent's filters, which then answers for all claimants until a filter goes. */
void filters_visit(struct master *master, const struct agent *agent);
/* For how much longer the claimant refuses `resources` on that agent; or 0. */
int64_t filters_blocking(const struct master *master, const struct framework_role *framework_role,
                         const struct resources *resources);
