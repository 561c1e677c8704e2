#include "master/core/blacklist/policy.h"

#include <inttypes.h>

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/agent_faults.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/probation.h"

enum { REVIEW_DELAY_MS = SECOND_MS, MAX_ENTRIES_SEEN = 64 };

/* A failure report says that one user's work has failed on a machine and done well elsewhere. */
struct failure_report {
    char *owner;
    int64_t made_ms;
    struct link link;
};

/* ---- The limits */

static size_t max_covered_machines(const struct master *master)
{
    return MAX(master->present_machines * (size_t)master->config.blacklist.max_percent / 100, 1);
}

/* Returns whether the machine has an agent that is large enough. A disconnected agent counts until
 * it is unreachable, because all are disconnected after a restart of the master. */
static bool could_take(const struct machine *machine, const struct resources *size)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (agent->state != AGENT_UNREACHABLE && !agent->holds[HOLD_AGENT_ERROR] &&
            resources_cover(&agent->total, size))
            return true;
    }
    return false;
}

bool policy_has_other_machine(const struct master *master, const struct host_record *host_record)
{
    const struct framework *framework = host_record->framework;
    ORDERED_SET_EACH (other, &master->machines, const struct machine) {
        if (other != host_record->machine && machine_is_usable(other) &&
            could_take(other, &host_record->failed_size) &&
            !(framework && host_record_entry(host_record_find(other, framework))))
            return true;
    }
    return false;
}

/* Counts the owner's entries among the oldest, which are the ones that may have to yield. */
static size_t count_entries_of(const struct master *master, const char *owner)
{
    size_t seen = 0;
    size_t count = 0;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct blacklist_entry, link) {
        if (text_equal(entry->row.framework_owner, owner))
            count++;
        seen++;
        if (seen == MAX_ENTRIES_SEEN)
            break;
    }
    return count;
}

/* Returns whether the entry must make room for the candidate. One user must not use up the
 * allowance, so an entry yields to the cluster, and to a user who has at least two fewer. The same
 * rule applies between one user's frameworks. */
static bool yields_to(const struct master *master, const struct blacklist_entry *entry,
                      const struct host_record *candidate)
{
    const struct framework *holder = entry->host_record->framework;
    const struct framework *framework = candidate->framework;
    if (!holder || !framework)
        return holder != NULL;
    if (entry->host_record->machine->blacklist->automatic_entries > 1)
        return false;
    if (text_equal(holder->owner, framework->owner))
        return holder->blacklist->automatic_entries > framework->blacklist->automatic_entries + 1;
    return count_entries_of(master, holder->owner) > count_entries_of(master, framework->owner) + 1;
}

static void end_automatic_entries(struct master *master, const struct machine *machine,
                                  const char *ending)
{
    LIST_EACH (host_record, &machine->blacklist->records, struct host_record, machine_link) {
        if (host_record->entries[ORIGIN_AUTOMATIC])
            entry_end(master, host_record->entries[ORIGIN_AUTOMATIC], ending);
    }
}

static bool make_room(struct master *master, const struct host_record *candidate)
{
    size_t seen = 0;
    if (candidate->machine->blacklist->automatic_entries ||
        master->blacklist->covered_machines < max_covered_machines(master))
        return true;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct blacklist_entry, link) {
        const struct machine *other = entry->host_record->machine;
        if (seen == MAX_ENTRIES_SEEN)
            break;
        seen++;
        if (yields_to(master, entry, candidate) && !other->holds[HOLD_BLACKLISTED_AUTOMATICALLY]) {
            end_automatic_entries(master, other, "another host needed its place under the limit");
            break;
        }
    }
    return master->blacklist->covered_machines < max_covered_machines(master);
}

static void warn_of_limit(struct master *master, const struct host_record *host_record,
                          const char *reason, const char *limit)
{
    bool should_log = !master->blacklist->limit_warning ||
                      master->timers.now_ms - master->blacklist->limit_logged_ms >= MINUTE_MS;
    free(master->blacklist->limit_warning);
    master->blacklist->limit_warning =
        xasprintf("%s was not blacklisted at %s, though %s: %s", host_record->machine->name,
                  format_time(master->timers.wall_ms).text, reason, limit);
    master->blacklist->limit_met_ms = master->timers.now_ms;
    if (!should_log)
        return;
    master->blacklist->limit_logged_ms = master->timers.now_ms;
    log_warn("blacklist limit reached host=%s scope=%s reason=%s limit=%s",
             host_record->machine->name,
             host_record->framework ? host_record->framework->id : "cluster", reason, limit);
}

const char *blacklist_limit_warning(const struct master *master)
{
    bool is_recent = master->timers.now_ms - master->blacklist->limit_met_ms <
                     master->config.blacklist.window_ms;
    LIST_EACH (faulty, &master->blacklist->faulty_machines, struct machine_blacklist, faulty_link) {
        if (!faulty->machine->holds[HOLD_BLACKLISTED_AUTOMATICALLY])
            is_recent = true;
    }
    return is_recent ? master->blacklist->limit_warning : NULL;
}

static bool limits_allow(struct master *master, const struct host_record *host_record,
                         const char *reason)
{
    struct error limit;
    if (!policy_has_other_machine(master, host_record))
        error_set(&limit, "it is the last host that is left for that work");
    else if (!make_room(master, host_record))
        error_set(&limit,
                  "automatic entries cover %zu of %zu hosts already, which is the limit "
                  "(--blacklist_max_percent=%" PRId64 ")",
                  master->blacklist->covered_machines, master->present_machines,
                  master->config.blacklist.max_percent);
    else
        return true;
    warn_of_limit(master, host_record, reason, limit.text);
    return false;
}

/* ---- Adding and removing entries */

/* Returns how long the record's next automatic entry lasts. */
static int64_t next_timeout_ms(const struct master *master, const struct host_record *host_record)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    bool is_relapse = master->timers.wall_ms - host_record->returned_ms < policy->max_timeout_ms;
    int64_t timeout_ms = policy->timeout_ms;
    if (is_relapse)
        timeout_ms = MAX(timeout_ms, 2 * host_record->last_timeout_ms);
    return MIN(timeout_ms, policy->max_timeout_ms);
}

bool policy_add(struct master *master, struct host_record *host_record, const char *reason,
                const char *evidence)
{
    if (host_record->entries[ORIGIN_AUTOMATIC])
        return true;
    if (!master->config.blacklist.automatic || !limits_allow(master, host_record, reason))
        return false;
    probation_end(master, host_record, NULL);
    const struct blacklist_entry *entry =
        entry_add(master, host_record,
                  (struct entry_spec){ .origin = ORIGIN_AUTOMATIC,
                                       .reason = reason,
                                       .evidence = evidence,
                                       .duration_ms = next_timeout_ms(master, host_record) });
    if (host_record->framework)
        peer_notify(master, host_record->framework->peer,
                    "%s is blacklisted for this work for %s: %s", entry->row.hostname,
                    format_duration(entry->row.expires_ms - entry->row.listed_ms).text, evidence);
    return true;
}

static void free_report(struct failure_report *report)
{
    list_remove(&report->link);
    free(report->owner);
    free(report);
}

void policy_forget_reports(struct host_record *cluster_record, const char *owner)
{
    if (!cluster_record)
        return;
    LIST_EACH (report, &cluster_record->failure_reports, struct failure_report, link) {
        if (!owner || text_equal(report->owner, owner))
            free_report(report);
    }
}

/* Blacklists the machine for everyone once enough users have reported it. Reports count by owner,
 * not by the user that tasks run as: an operator or an anonymous caller can name many of those. */
static void report_failure(struct master *master, struct machine *machine, const char *owner)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    struct host_record *host_record = host_record_get(master, machine, NULL);
    policy_forget_reports(host_record, owner);
    struct failure_report *newest =
        NEW(struct failure_report, .owner = xstrdup(owner), .made_ms = master->timers.now_ms);
    list_append(&host_record->failure_reports, &newest->link);
    host_record_keep(master, host_record, policy->window_ms);
    AUTO_BUF struct buf owners = { 0 };
    LIST_EACH (report, &host_record->failure_reports, struct failure_report, link) {
        if (master->timers.now_ms - report->made_ms >= policy->window_ms) {
            free_report(report);
            continue;
        }
        buf_separate(&owners, ", ");
        buf_puts(&owners, report->owner);
    }
    if ((int64_t)host_record->failure_reports.count < policy->users)
        return;
    AUTO_FREE char *evidence =
        xasprintf("within %s, work of %s failed there and did well elsewhere",
                  format_duration(policy->window_ms).text, buf_text(&owners));
    if (policy_add(master, host_record, "the work of several users fails there", evidence))
        policy_forget_reports(host_record, NULL);
}

bool policy_add_for_failures(struct master *master, struct host_record *host_record,
                             const char *evidence)
{
    bool listed =
        policy_add(master, host_record, "its work fails there but not elsewhere", evidence);
    host_record->framework->blacklist->has_reported_failures = true;
    report_failure(master, host_record->machine, host_record->framework->owner);
    return listed;
}

void policy_remove(struct master *master, struct blacklist_entry *entry, const char *ending)
{
    struct host_record *host_record = entry->host_record;
    entry_end(master, entry, ending);
    host_record->last_timeout_ms = 0;
    policy_forget_reports(host_record->machine->blacklist->cluster_record,
                          host_record->framework ? host_record->framework->owner : NULL);
    failures_forget(master, host_record);
}

void policy_withdraw(struct master *master, struct framework *framework)
{
    LIST_EACH (host_record, &framework->blacklist->records, struct host_record, framework_link) {
        policy_forget_reports(host_record->machine->blacklist->cluster_record, framework->owner);
        if (host_record->entries[ORIGIN_AUTOMATIC])
            entry_end(master, host_record->entries[ORIGIN_AUTOMATIC],
                      "the work fails elsewhere too");
    }
    framework->blacklist->has_reported_failures = false;
}

/* ---- Expiry and review */

void policy_restore_expiry(struct master *master, struct host_record *host_record,
                           const struct blacklist_entry *entry)
{
    int64_t left_ms = MIN(entry->row.ended_ms - master->timers.wall_ms, 0) +
                      master->config.blacklist.max_timeout_ms;
    if (left_ms <= 0)
        return;
    host_record->last_timeout_ms = entry->row.expires_ms - entry->row.listed_ms;
    host_record->returned_ms = entry->row.ended_ms;
    host_record_keep(master, host_record, left_ms);
    if (!entry->row.on_probation)
        return;
    probation_begin(master, host_record, entry);
    failures_note_expiry(master, host_record);
}

void policy_note_expiry(struct master *master, struct host_record *host_record,
                        const struct blacklist_entry *entry)
{
    policy_restore_expiry(master, host_record, entry);
    if (!host_record->framework)
        agent_faults_check(master, host_record->machine);
}

/* Ends the entries that the limits no longer allow, and tries again those that they kept out. */
static void review(void *core, struct timer *timer UNUSED)
{
    struct master *master = core;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct blacklist_entry, link) {
        const struct host_record *host_record = entry->host_record;
        if (!host_record->machine->present_agents)
            continue;
        if (master->blacklist->covered_machines > max_covered_machines(master))
            entry_end(master, entry, "too few hosts are left for so many to be listed");
        else if (!policy_has_other_machine(master, host_record))
            entry_end(master, entry, "it is the last host that is left");
    }
    struct list faulty = { 0 };
    list_append_all(&faulty, &master->blacklist->faulty_machines);
    LIST_DRAIN (host, &faulty, struct machine_blacklist, faulty_link)
        agent_faults_check(master, host->machine);
}

/* The review is delayed, so that its cost does not grow with the number of changes, and so that an
 * agent that is being replaced by another has time to be. */
void blacklist_review_soon(struct master *master)
{
    if ((master->blacklist->automatic_entries.count || master->blacklist->faulty_machines.count) &&
        !timer_is_running(&master->blacklist->review))
        timer_start(&master->timers, &master->blacklist->review, REVIEW_DELAY_MS, review);
}
