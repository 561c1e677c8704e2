#include "master/core/blacklist/policy.h"

#include <inttypes.h>

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/probation.h"

enum { REVIEW_DELAY_MS = SECOND_MS, MAX_RIVALS_SEEN = 64, MAX_FAULT_LENGTH = 500 };

/* One user's work has failed on a machine and done well elsewhere. */
struct accusation {
    char *owner;
    int64_t made_ms;
    struct link link;
};

/* ---- The limits */

static size_t most_covered(const struct master *master)
{
    return MAX(master->present_machines * (size_t)master->config.blacklist.max_percent / 100, 1);
}

/* One that is away counts until it is unreachable: after a restart of the master, all are away. */
static bool could_take(const struct machine *machine, const struct resources *size)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (agent->state != AGENT_UNREACHABLE && !agent->holds[HOLD_TROUBLE] &&
            resources_cover(&agent->total, size))
            return true;
    }
    return false;
}

bool verdicts_has_other_machine(const struct master *master, const struct standing *standing)
{
    const struct framework *framework = standing->framework;
    ORDERED_SET_EACH (other, &master->machines, const struct machine) {
        if (other != standing->machine && machine_is_usable(other) &&
            could_take(other, &standing->failed_size) &&
            !(framework && standing_entry(standing_find(other, framework))))
            return true;
    }
    return false;
}

/* Among the oldest entries, which are the ones that may have to yield. */
static size_t entries_of(const struct master *master, const char *owner)
{
    size_t seen = 0;
    size_t count = 0;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct entry, link) {
        count += text_equal(entry->row.framework_owner, owner);
        if (++seen == MAX_RIVALS_SEEN)
            break;
    }
    return count;
}

/* So that one user cannot use up the allowance: an entry yields to the cluster, and to a user who
 * has fewer by two. Between one user's frameworks the same holds. */
static bool yields_to(const struct master *master, const struct entry *entry,
                      const struct standing *claim)
{
    const struct framework *holder = entry->standing->framework;
    const struct framework *claimant = claim->framework;
    if (!holder || !claimant)
        return holder != NULL;
    if (entry->standing->machine->blacklist->automatic_entries > 1)
        return false;
    return text_equal(holder->owner, claimant->owner)
               ? holder->blacklist->automatic_entries > claimant->blacklist->automatic_entries + 1
               : entries_of(master, holder->owner) > entries_of(master, claimant->owner) + 1;
}

static void end_automatic_entries(struct master *master, const struct machine *machine,
                                  const char *ending)
{
    LIST_EACH (standing, &machine->blacklist->standings, struct standing, machine_link) {
        if (standing->entries[ORIGIN_AUTOMATIC])
            entry_end(master, standing->entries[ORIGIN_AUTOMATIC], ending);
    }
}

static bool make_room(struct master *master, const struct standing *claim)
{
    size_t seen = 0;
    if (claim->machine->blacklist->automatic_entries ||
        master->blacklist->covered_machines < most_covered(master))
        return true;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct entry, link) {
        const struct machine *rival = entry->standing->machine;
        if (seen++ == MAX_RIVALS_SEEN)
            break;
        if (yields_to(master, entry, claim) && !rival->holds[HOLD_LISTED_AUTOMATICALLY]) {
            end_automatic_entries(master, rival, "another host needed its place under the limit");
            break;
        }
    }
    return master->blacklist->covered_machines < most_covered(master);
}

static void warn_of_limit(struct master *master, const struct standing *standing,
                          const char *reason, const char *limit)
{
    bool is_news = !master->blacklist->limit_warning ||
                   master->timers.now_ms - master->blacklist->limit_logged_ms >= MINUTE_MS;
    free(master->blacklist->limit_warning);
    master->blacklist->limit_warning =
        xasprintf("%s was not blacklisted at %s, though %s: %s", standing->machine->name,
                  format_time(master->timers.wall_ms).text, reason, limit);
    master->blacklist->limit_met_ms = master->timers.now_ms;
    if (!is_news)
        return;
    master->blacklist->limit_logged_ms = master->timers.now_ms;
    log_warn("blacklist limit reached host=%s scope=%s reason=%s limit=%s", standing->machine->name,
             standing->framework ? standing->framework->id : "cluster", reason, limit);
}

const char *blacklist_limit_warning(const struct master *master)
{
    bool is_recent = master->timers.now_ms - master->blacklist->limit_met_ms <
                     master->config.blacklist.window_ms;
    LIST_EACH (faulty, &master->blacklist->faulty_machines, struct machine_blacklist, faulty_link)
        is_recent |= !faulty->machine->holds[HOLD_LISTED_AUTOMATICALLY];
    return is_recent ? master->blacklist->limit_warning : NULL;
}

static bool limits_allow(struct master *master, const struct standing *standing, const char *reason)
{
    struct error limit;
    if (!verdicts_has_other_machine(master, standing))
        error_set(&limit, "it is the last host that is left for that work");
    else if (!make_room(master, standing))
        error_set(&limit,
                  "automatic entries cover %zu of %zu hosts already, which is the limit "
                  "(--blacklist_max_percent=%" PRId64 ")",
                  master->blacklist->covered_machines, master->present_machines,
                  master->config.blacklist.max_percent);
    else
        return true;
    warn_of_limit(master, standing, reason, limit.text);
    return false;
}

/* ---- Listing */

static int64_t next_timeout_ms(const struct master *master, const struct standing *standing)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    bool is_relapse = master->timers.wall_ms - standing->returned_ms < policy->max_timeout_ms;
    return MIN(MAX(is_relapse ? 2 * standing->last_timeout_ms : 0, policy->timeout_ms),
               policy->max_timeout_ms);
}

static bool list(struct master *master, struct standing *standing, const char *reason,
                 const char *evidence)
{
    if (standing->entries[ORIGIN_AUTOMATIC])
        return true;
    if (!master->config.blacklist.automatic || !limits_allow(master, standing, reason))
        return false;
    probation_end(master, standing, NULL);
    const struct entry *entry =
        entry_add(master, standing,
                  (struct listing_order){ ORIGIN_AUTOMATIC, NULL, reason, evidence,
                                          next_timeout_ms(master, standing) });
    if (standing->framework)
        peer_notify(master, standing->framework->peer, "%s is blacklisted for this work for %s: %s",
                    entry->row.hostname,
                    format_duration(entry->row.expires_ms - entry->row.listed_ms).text, evidence);
    return true;
}

static void forget(struct accusation *accusation)
{
    list_remove(&accusation->link);
    free(accusation->owner);
    free(accusation);
}

void verdicts_forget_accusations(struct standing *with_cluster, const char *owner)
{
    if (!with_cluster)
        return;
    LIST_EACH (accusation, &with_cluster->accusations, struct accusation, link) {
        if (!owner || text_equal(accusation->owner, owner))
            forget(accusation);
    }
}

/* By owner, not by the user that tasks run as: an operator or an anonymous caller can name many. */
static void accuse(struct master *master, struct machine *machine, const char *owner)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    struct standing *standing = standing_of(master, machine, NULL);
    verdicts_forget_accusations(standing, owner);
    list_append(&standing->accusations,
                &NEW(struct accusation, xstrdup(owner), master->timers.now_ms)->link);
    standing_keep(master, standing, policy->window_ms);
    AUTO_BUF struct buf owners = { 0 };
    LIST_EACH (accusation, &standing->accusations, struct accusation, link) {
        if (master->timers.now_ms - accusation->made_ms >= policy->window_ms) {
            forget(accusation);
            continue;
        }
        buf_separate(&owners, ", ");
        buf_puts(&owners, accusation->owner);
    }
    if ((int64_t)standing->accusations.count < policy->users)
        return;
    AUTO_FREE char *evidence =
        xasprintf("within %s, work of %s failed there and did well elsewhere",
                  format_duration(policy->window_ms).text, buf_text(&owners));
    if (list(master, standing, "the work of several users fails there", evidence))
        verdicts_forget_accusations(standing, NULL);
}

bool verdicts_convict(struct master *master, struct standing *standing, const char *evidence)
{
    bool listed = list(master, standing, "its work fails there but not elsewhere", evidence);
    standing->framework->blacklist->has_accused = true;
    accuse(master, standing->machine, standing->framework->owner);
    return listed;
}

void verdicts_pardon(struct master *master, struct entry *entry, const char *ending)
{
    struct standing *standing = entry->standing;
    entry_end(master, entry, ending);
    standing->last_timeout_ms = 0;
    verdicts_forget_accusations(standing->machine->blacklist->with_cluster,
                                standing->framework ? standing->framework->owner : NULL);
    evidence_forget(master, standing);
}

void verdicts_withdraw(struct master *master, struct framework *framework)
{
    LIST_EACH (standing, &framework->blacklist->standings, struct standing, framework_link) {
        verdicts_forget_accusations(standing->machine->blacklist->with_cluster, framework->owner);
        if (standing->entries[ORIGIN_AUTOMATIC])
            entry_end(master, standing->entries[ORIGIN_AUTOMATIC], "the work fails elsewhere too");
    }
    framework->blacklist->has_accused = false;
}

/* ---- Faults that no task could have caused */

static void judge_faults(struct master *master, struct machine *machine)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (!agent->blacklist->fault || !agent->peer)
            continue;
        AUTO_FREE char *reason = xasprintf("its agent %s", agent->blacklist->fault);
        AUTO_FREE char *evidence = xasprintf("the agent at %s says so", agent->address);
        struct standing *standing = standing_of(master, machine, NULL);
        list_append(&master->blacklist->faulty_machines, &machine->blacklist->faulty_link);
        list(master, standing, reason, evidence);
        return;
    }
    if (machine->blacklist)
        list_remove(&machine->blacklist->faulty_link);
}

void blacklist_note_health(struct master *master, struct agent *agent, const AgentHealth *health)
{
    free(agent->blacklist->fault);
    agent->blacklist->fault = text_shorten(health->fault, MAX_FAULT_LENGTH);
    agent->blacklist->may_leave = health->planned;
    judge_faults(master, agent->machine);
    blacklist_review_soon(master);
}

void blacklist_note_connection(struct master *master, struct agent *agent)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    bool master_was_paused = master->timers.paused_ms - agent->blacklist->paused_before_ms >=
                             master->config.agent_ping_timeout_ms;
    agent->blacklist->paused_before_ms = master->timers.paused_ms;
    if (agent->blacklist->may_leave || master_was_paused || agent->machine->holds[HOLD_DRAINED] ||
        agent->machine->holds[HOLD_DOWN])
        return;
    if (!agent->blacklist->flaps ||
        master->timers.now_ms - agent->blacklist->first_flap_ms >= policy->window_ms) {
        agent->blacklist->flaps = 0;
        agent->blacklist->first_flap_ms = master->timers.now_ms;
    }
    if (++agent->blacklist->flaps < policy->flaps)
        return;
    AUTO_FREE char *evidence =
        xasprintf("the agent at %s reconnected %" PRId64 " times in %s", agent->address,
                  agent->blacklist->flaps,
                  format_duration(master->timers.now_ms - agent->blacklist->first_flap_ms).text);
    list(master, standing_of(master, agent->machine, NULL), "its agent keeps flapping", evidence);
}

/* ---- Returning */

void verdicts_recall_expiry(struct master *master, struct standing *standing,
                            const struct entry *entry)
{
    int64_t left_ms = MIN(entry->row.ended_ms - master->timers.wall_ms, 0) +
                      master->config.blacklist.max_timeout_ms;
    if (left_ms <= 0)
        return;
    standing->last_timeout_ms = entry->row.expires_ms - entry->row.listed_ms;
    standing->returned_ms = entry->row.ended_ms;
    standing_keep(master, standing, left_ms);
    if (!entry->row.on_probation)
        return;
    probation_begin(master, standing, entry);
    evidence_note_return(master, standing);
}

void verdicts_note_expiry(struct master *master, struct standing *standing,
                          const struct entry *entry)
{
    verdicts_recall_expiry(master, standing, entry);
    if (!standing->framework)
        judge_faults(master, standing->machine);
}

static void review(void *core, struct timer *timer UNUSED)
{
    struct master *master = core;
    LIST_EACH (entry, &master->blacklist->automatic_entries, struct entry, link) {
        const struct standing *standing = entry->standing;
        if (!standing->machine->present_agents)
            continue;
        if (master->blacklist->covered_machines > most_covered(master))
            entry_end(master, entry, "too few hosts are left for so many to be listed");
        else if (!verdicts_has_other_machine(master, standing))
            entry_end(master, entry, "it is the last host that is left");
    }
    struct list faulty = { 0 };
    list_append_all(&faulty, &master->blacklist->faulty_machines);
    LIST_DRAIN (host, &faulty, struct machine_blacklist, faulty_link)
        judge_faults(master, host->machine);
}

/* Not at once: the cost then does not grow with the number of changes, and an agent that is
 * replaced by another has time to be. */
void blacklist_review_soon(struct master *master)
{
    if ((master->blacklist->automatic_entries.count || master->blacklist->faulty_machines.count) &&
        !timer_is_running(&master->blacklist->review))
        timer_start(&master->timers, &master->blacklist->review, REVIEW_DELAY_MS, review);
}
