/* Automatic entries: who may be listed and for how long, and what lists a host for everyone. */
#pragma once

#include "master/core/blacklist/internal.h"

/* The work of the standing's framework fails there, and does well elsewhere. Returns whether the
 * machine is now listed for it, which the limits may forbid. */
bool policy_add_for_failures(struct master *master, struct host_record *host_record,
                             const char *evidence);
/* It has turned out to fail elsewhere too. */
void policy_withdraw(struct master *master, struct framework *framework);
/* Ends an automatic entry, and forgets what led to it. */
void policy_remove(struct master *master, struct blacklist_entry *entry, const char *ending);

/* Call when the entry has just run out, and for such an entry after a restart. */
void policy_note_expiry(struct master *master, struct host_record *host_record,
                        const struct blacklist_entry *entry);
void policy_restore_expiry(struct master *master, struct host_record *host_record,
                           const struct blacklist_entry *entry);

/* Whether its framework's work, or anyone's, has somewhere else to go. */
bool policy_has_other_machine(const struct master *master, const struct host_record *host_record);

/* Those of one owner, or all if that is NULL. Accepts a NULL standing. */
void policy_forget_reports(struct host_record *cluster_record, const char *owner);
