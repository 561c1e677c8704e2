/* Probation follows an automatic entry. The host gets one small offer at a time, until a task
 * succeeds or keeps running there. The task that is being watched is the trial. */
#pragma once

#include "master/core/blacklist/internal.h"

/* `entry` is the one that ran out. */
void probation_begin(struct master *master, struct host_record *host_record,
                     const struct blacklist_entry *entry);
/* Does nothing for a NULL record, or one that is not on probation. `why` is logged unless it is
 * NULL. */
void probation_end(struct master *master, struct host_record *host_record, const char *why);

/* Returns false while the trial's resources are in use, or an offer in the record's scope is
 * open. */
bool probation_allows_offer(const struct master *master, const struct host_record *host_record,
                            const struct agent *agent);
/* Returns whether the agent's host is on probation, with the framework or with the cluster. */
bool probation_applies(const struct agent *agent, const struct framework *framework);
/* Returns true, and fills in `trimmed`, if the framework is to have only that part of `offer`. */
bool probation_trim_offer(struct master *master, const struct agent *agent,
                          struct framework *framework, const struct resources *offer,
                          struct resources *trimmed);
