/* A host that is back from the blacklist gets one small offer at a time, until a task succeeds or
 * keeps running there. */
#pragma once

#include "master/core/blacklist/internal.h"

/* `entry` is the one that ran out. */
void probation_begin(struct master *master, struct host_record *host_record,
                     const struct blacklist_entry *entry);
/* Does nothing for a NULL standing, or one that is not on probation. `why` is logged unless NULL.
 */
void probation_end(struct master *master, struct host_record *host_record, const char *why);

bool probation_allows_offer(const struct master *master, const struct host_record *host_record,
                            const struct agent *agent);
bool probation_applies(const struct agent *agent, const struct framework *framework);
/* Returns true, and fills in `little`, if the framework is to have only that part of `offer`. */
bool probation_trim_offer(struct master *master, const struct agent *agent,
                          struct framework *framework, const struct resources *offer,
                          struct resources *trimmed);
