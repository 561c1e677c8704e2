/* What the ends of a framework's tasks say about the hosts that they ran on. */
#pragma once

#include "master/core/blacklist/internal.h"

/* From the blacklist: one more failure is then enough. */
void failures_note_expiry(struct master *master, struct host_record *host_record);
/* Ends its streak of failures, and any hold. */
void failures_forget(struct master *master, struct host_record *host_record);

/* Whether the framework's last task there failed, so that it should see other offers first. */
bool failures_are_recent(const struct framework *framework, const struct machine *machine);
/* How long a task must run to count as doing better than those that failed. */
int64_t failures_proving_time_ms(const struct master *master,
                                 const struct host_record *host_record);
