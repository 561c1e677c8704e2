#include "master/core/blacklist/probation.h"

#include "master/core/alloc/offers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"

enum {
    TRIAL_FRACTION = 4
}; /* a trial gets this fraction of the agent if the work's size is unknown */

void probation_begin(struct master *master, struct host_record *host_record,
                     const struct blacklist_entry *entry)
{
    host_record->on_probation = true;
    host_record->expired_entry = entry->serial;
    host_record->round = ++master->blacklist->probation_rounds;
    host_record->trial = 0;
    host_record_changed(master, host_record);
}

void probation_end(struct master *master, struct host_record *host_record, const char *why)
{
    if (!host_record || !host_record->on_probation)
        return;
    struct blacklist_entry *entry =
        ordered_set_get(&master->blacklist->entries, host_record->expired_entry);
    if (entry) {
        entry->row.on_probation = false;
        entry_save(master, entry);
    }
    if (why)
        log_info("host off probation host=%s scope=%s evidence=%s", host_record->machine->name,
                 host_record->framework ? host_record->framework->id : "cluster", why);
    host_record->on_probation = false;
    timer_stop(&master->timers, &host_record->trial_timer);
    host_record_changed(master, host_record);
}

bool probation_allows_offer(const struct master *master, const struct host_record *host_record,
                            const struct agent *agent)
{
    const struct task *trial = ordered_set_get(&master->tasks, host_record->trial);
    if (trial && !trial->row.vacated)
        return false;
    /* An overdue offer does not count, or it would keep the host from others that want it. */
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (!offer_is_overdue(offer) &&
            (!host_record->framework || offer->framework_role->framework == host_record->framework))
            return false;
    }
    return true;
}

static struct resources trim_to_trial_size(const struct host_record *host_record,
                                           const struct agent *agent, const struct resources *offer)
{
    static const char *const names[] = { "cpus", "mem" };
    struct resources trimmed = resources_copy(offer);
    AUTO_RESOURCES struct resources excess = { 0 };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t known = resources_amount(&host_record->failed_size, names[i]);
        int64_t most = known ? known : resources_amount(&agent->total, names[i]) / TRIAL_FRACTION;
        resources_put_scalar(&excess, names[i], MAX(resources_amount(offer, names[i]) - most, 0));
    }
    resources_subtract_by_name(&trimmed, &excess);
    return trimmed;
}

static struct host_record *on_probation_with(const struct agent *agent,
                                             const struct framework *framework)
{
    struct host_record *host_record = host_record_find(agent->machine, framework);
    return host_record && host_record->on_probation ? host_record : NULL;
}

bool probation_applies(const struct agent *agent, const struct framework *framework)
{
    return host_records_restrict(agent->machine) &&
           (on_probation_with(agent, framework) || on_probation_with(agent, NULL));
}

bool probation_trim_offer(struct master *master, const struct agent *agent,
                          struct framework *framework, const struct resources *offer,
                          struct resources *trimmed)
{
    if (!host_records_restrict(agent->machine))
        return false;
    struct host_record *host_record = on_probation_with(agent, framework);
    if (!host_record)
        host_record = on_probation_with(agent, NULL);
    if (!host_record)
        return false;
    /* If the small offer went unused it may have been too small for any task, so the next offer is
     * whole. */
    struct host_record *own = host_record_get(master, agent->machine, framework);
    if (own->trimmed_round == host_record->round)
        return false;
    own->trimmed_round = host_record->round;
    *trimmed = trim_to_trial_size(host_record, agent, offer);
    return true;
}

static void on_trial_over(void *core, struct timer *timer)
{
    struct master *master = core;
    struct host_record *host_record = CONTAINER_OF(timer, struct host_record, trial_timer);
    const struct task *trial = ordered_set_get(&master->tasks, host_record->trial);
    if (trial && trial->row.state == TASK_RUNNING) {
        failures_forget(master, host_record);
        probation_end(master, host_record, "a task keeps running there");
        return;
    }
    /* A task that is slow to start must not keep the host from all others. */
    host_record->trial = 0;
    host_record_changed(master, host_record);
}

static void begin_trial(struct master *master, struct host_record *host_record,
                        const struct task *task)
{
    if (!host_record)
        return;
    host_record->trial = task->serial;
    host_record->round = ++master->blacklist->probation_rounds;
    timer_start(&master->timers, &host_record->trial_timer,
                failures_proving_time_ms(master, host_record), on_trial_over);
}

void blacklist_note_launch(struct master *master, const struct task *task)
{
    if (!host_records_restrict(task->agent->machine))
        return;
    begin_trial(master, on_probation_with(task->agent, task->framework), task);
    begin_trial(master, on_probation_with(task->agent, NULL), task);
}
