#include "master/core/blacklist/probation.h"

#include "master/core/alloc/offers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"

enum { TRIAL_FRACTION = 4 }; /* of the agent, where the size of the work is not known */

void probation_begin(struct master *master, struct standing *standing, const struct entry *entry)
{
    standing->on_probation = true;
    standing->expired_entry = entry->serial;
    standing->round = ++master->blacklist->probation_rounds;
    standing->trial = 0;
    standing_changed(master, standing);
}

void probation_end(struct master *master, struct standing *standing, const char *why)
{
    if (!standing || !standing->on_probation)
        return;
    struct entry *entry = ordered_set_get(&master->blacklist->entries, standing->expired_entry);
    if (entry) {
        entry->row.on_probation = false;
        entry_save(master, entry);
    }
    if (why)
        log_info("host off probation host=%s scope=%s evidence=%s", standing->machine->name,
                 standing->framework ? standing->framework->id : "cluster", why);
    standing->on_probation = false;
    timer_stop(&master->timers, &standing->trial_timer);
    standing_changed(master, standing);
}

bool probation_allows_offer(const struct master *master, const struct standing *standing,
                            const struct agent *agent)
{
    const struct task *trial = ordered_set_get(&master->tasks, standing->trial);
    if (trial && !trial->row.vacated)
        return false;
    /* An overdue offer must not keep others from wanting it. */
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (!offer_is_overdue(offer) &&
            (!standing->framework || offer->claimant->framework == standing->framework))
            return false;
    }
    return true;
}

static struct resources trimmed(const struct standing *standing, const struct agent *agent,
                                const struct resources *offer)
{
    static const char *const names[] = { "cpus", "mem" };
    struct resources little = resources_copy(offer);
    AUTO_RESOURCES struct resources excess = { 0 };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t known = resources_amount(&standing->failed_size, names[i]);
        int64_t most = known ? known : resources_amount(&agent->total, names[i]) / TRIAL_FRACTION;
        resources_put_scalar(&excess, names[i], MAX(resources_amount(offer, names[i]) - most, 0));
    }
    resources_subtract_by_name(&little, &excess);
    return little;
}

static struct standing *on_probation_with(const struct agent *agent,
                                          const struct framework *framework)
{
    struct standing *standing = standing_find(agent->machine, framework);
    return standing && standing->on_probation ? standing : NULL;
}

bool probation_applies(const struct agent *agent, const struct framework *framework)
{
    return standings_restrict(agent->machine) &&
           (on_probation_with(agent, framework) || on_probation_with(agent, NULL));
}

bool probation_trim_offer(struct master *master, const struct agent *agent,
                          struct framework *framework, const struct resources *offer,
                          struct resources *little)
{
    if (!standings_restrict(agent->machine))
        return false;
    struct standing *standing = on_probation_with(agent, framework);
    standing = standing ? standing : on_probation_with(agent, NULL);
    if (!standing)
        return false;
    /* If that went unused it may have been too small for any task, so the next is whole. */
    struct standing *own = standing_of(master, agent->machine, framework);
    if (own->trimmed_round == standing->round)
        return false;
    own->trimmed_round = standing->round;
    *little = trimmed(standing, agent, offer);
    return true;
}

static void on_trial_over(void *core, struct timer *timer)
{
    struct master *master = core;
    struct standing *standing = CONTAINER_OF(timer, struct standing, trial_timer);
    const struct task *trial = ordered_set_get(&master->tasks, standing->trial);
    if (trial && trial->row.state == TASK_RUNNING) {
        evidence_forget(master, standing);
        probation_end(master, standing, "a task keeps running there");
        return;
    }
    /* One that is slow to start must not keep the host from all others. */
    standing->trial = 0;
    standing_changed(master, standing);
}

static void begin_trial(struct master *master, struct standing *standing, const struct task *task)
{
    if (!standing)
        return;
    standing->trial = task->serial;
    standing->round = ++master->blacklist->probation_rounds;
    timer_start(&master->timers, &standing->trial_timer, evidence_proving_time_ms(master, standing),
                on_trial_over);
}

void blacklist_note_launch(struct master *master, const struct task *task)
{
    if (!standings_restrict(task->agent->machine))
        return;
    begin_trial(master, on_probation_with(task->agent, task->framework), task);
    begin_trial(master, on_probation_with(task->agent, NULL), task);
}
