/* A filter is what a framework role has refused on an agent, for a time. It blocks an offer only
 * while that offer would have nothing beyond what was refused. */
#pragma once

#include "master/core/alloc/types.h"

/* Adds a filter for as long as `filters` says, which may be NULL. A refusal of no time adds none
 * unless `pause` is set: then the same resources come back after a pause that doubles each time. */
void filters_refuse(struct master *master, struct framework_role *framework_role,
                    struct agent *agent, const struct resources *resources, const Filters *filters,
                    bool pause);
/* Returns Mesos's default if `filters` is NULL or has no valid time. */
int64_t filters_duration_ms(const Filters *filters);
void filters_clear_framework_role(struct master *master, struct framework_role *framework_role);
void filters_clear_agent(struct master *master, struct agent *agent);

/* Indexes the agent's filters by framework role, for filters_blocking. The index is valid until the
 * next call, or until a filter is added or removed. */
void filters_index_agent(struct master *master, const struct agent *agent);
/* Returns for how many more milliseconds the framework role refuses `resources` on the indexed
 * agent; or 0. */
int64_t filters_blocking(const struct master *master, const struct framework_role *framework_role,
                         const struct resources *resources);
