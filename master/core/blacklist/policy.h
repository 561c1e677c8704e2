/* The policy for automatic entries: how long they last, and how many there may be.
 *
 *   - An entry lasts for --blacklist_timeout. Each further one lasts twice as long as the last, up
 *     to --blacklist_max_timeout, until the host has been back for that long.
 *   - Entries cover at most --blacklist_max_percent of the hosts, but one host always may be. They
 *     never cover the last host that is left for the work.
 *   - Once --blacklist_users have each had their work fail on a host within --blacklist_window,
 *     the host is blacklisted for everyone.
 *
 * failure_tracking.h and agent_faults.h find the bad hosts. */
#pragma once

#include "master/core/blacklist/internal.h"

/* Adds an automatic entry in the record's scope, unless it has one. Returns whether it now has
 * one, which the limits or --no-auto_blacklist may forbid. */
bool policy_add(struct master *master, struct host_record *host_record, const char *reason,
                const char *evidence);
/* Call this when the work of the record's framework fails on the machine, and does well elsewhere.
 * Returns whether the machine is now blacklisted for that framework, which the limits may
 * forbid. */
bool policy_add_for_failures(struct master *master, struct host_record *host_record,
                             const char *evidence);
/* Ends the framework's automatic entries and failure reports, as its work fails elsewhere too. */
void policy_withdraw(struct master *master, struct framework *framework);
/* Ends an automatic entry, and forgets what led to it. */
void policy_remove(struct master *master, struct blacklist_entry *entry, const char *ending);

/* Call this when an automatic entry has just expired. Probation begins. */
void policy_note_expiry(struct master *master, struct host_record *host_record,
                        const struct blacklist_entry *entry);
/* Recovers the probation and the last timeout from an expired entry, as after a restart. */
void policy_restore_expiry(struct master *master, struct host_record *host_record,
                           const struct blacklist_entry *entry);

/* Returns whether the work of the record's framework, or anyone's for the cluster's record, has
 * another machine to go to. */
bool policy_has_other_machine(const struct master *master, const struct host_record *host_record);

/* Forgets the failure reports of one owner, or all if `owner` is NULL. Accepts a NULL record. */
void policy_forget_reports(struct host_record *cluster_record, const char *owner);
