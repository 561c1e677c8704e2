/* Counts the failures of each framework's tasks on each host. After --blacklist_hold_failures in a
 * row, the framework backs off from the host for a moment. After --blacklist_failures, if the same
 * work does well elsewhere, policy.h is asked to blacklist the host for that framework. */
#pragma once

#include "master/core/blacklist/internal.h"

/* Call this when an automatic entry has expired. One more failure is then enough for another. */
void failures_note_expiry(struct master *master, struct host_record *host_record);
/* Ends the record's streak of failures, and any back-off. */
void failures_forget(struct master *master, struct host_record *host_record);

/* Returns whether the framework's last task on the machine failed, so that it should see other
 * offers first. */
bool failures_are_recent(const struct framework *framework, const struct machine *machine);
/* Returns how long a task must run to count as doing better than those that failed. */
int64_t failures_proving_time_ms(const struct master *master,
                                 const struct host_record *host_record);
