#include "master/core/alloc/earmarks.h"

#include <math.h>

#include "master/core/alloc/delays.h"
#include "master/core/alloc/eligibility.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/worklist.h"

/* What runs on the agent may never end, so a saving that does not grow is given up. Each time it
 * may last twice as long, so that it outlasts the tasks that do end. That is for one claimant of a
 * user at a time, or many of them could keep every agent idle for ever longer. */
enum { FIRST_PATIENCE_MS = 10 * SECOND_MS, MAX_PATIENCE_MS = 7 * DAY_MS };

const struct wish *saving_wish_for(const struct master *master, const struct claimant *claimant,
                                   const struct agent *agent)
{
    for (size_t i = 0; i < claimant->wish_count; i++) {
        const struct wish *wish = &claimant->wishes[i];
        if (wish->offered >= wish->tasks || eligibility_by_size(claimant, wish, agent))
            continue;
        AUTO_RESOURCES struct resources usable = eligible_resources(claimant, &agent->total);
        quota_trim(master, claimant->seat.role, &usable, WITHIN_LIMITS);
        if (resources_fit(&usable, &wish->size))
            return wish;
    }
    return NULL;
}

/* Returns what an earmark would withhold. The caller frees it. */
static struct resources saving_part(const struct master *master, const struct claimant *claimant,
                                    const struct wish *wish, const struct resources *available)
{
    AUTO_RESOURCES struct resources usable = eligible_resources(claimant, available);
    struct resources part = { 0 };
    quota_trim(master, claimant->seat.role, &usable, BESIDE_GUARANTEES);
    for (size_t i = 0; i < wish->size.count; i++) {
        struct resource item = wish->size.items[i];
        struct resources one = { &item, 1 };
        if (item.kind->type == RESOURCE_SCALAR && !kind_is_whole(item.kind))
            item.milli = MIN(item.milli, resources_amount(&usable, item.kind->name));
        resources_take(&usable, &one, 1, &part);
    }
    return part;
}

static double progress(const struct wish *wish, const struct resources *there)
{
    return fmin(wish_coverage(wish, there), 1);
}

static void leave_agent(struct master *master, struct claimant *claimant)
{
    if (claimant->saving_on)
        allocator_agent_changed(master, claimant->saving_on);
    claimant->saving_on = NULL;
    claimant->saved_part = 0;
    list_remove(&claimant->saver_link);
    timer_stop(&master->timers, &claimant->patience);
}

static void on_patience_over(void *core, struct timer *timer)
{
    struct master *master = core;
    struct claimant *claimant = CONTAINER_OF(timer, struct claimant, patience);
    struct user *user = claimant->framework->user;
    if (!user->patient_saver)
        user->patient_saver = claimant;
    if (user->patient_saver == claimant)
        claimant->patience_ms = MIN(2 * claimant->patience_ms, (int64_t)MAX_PATIENCE_MS);
    delays_note_saving_failed(master, claimant->saving_on, user);
    claimant->gave_up_in_turn = ++master->allocator->turns;
    leave_agent(master, claimant);
}

static bool could_do_better(const struct claimant *claimant, const struct agent *agent,
                            const struct resources *available)
{
    bool is_closer = false;
    for (size_t i = 0; i < claimant->wish_count; i++)
        is_closer |= progress(&claimant->wishes[i], available) > claimant->saved_part;
    return is_closer && agent->allocation->freed_in_turn >= claimant->gave_up_in_turn;
}

void saving_set_aside(struct master *master, struct claimant *claimant, struct agent *agent,
                      struct resources *available)
{
    bool is_here = claimant->saving_on == agent;
    if (!is_here &&
        (master->allocator->ranked_claimants < 2 || !could_do_better(claimant, agent, available)))
        return;
    const struct wish *wish = saving_wish_for(master, claimant, agent);
    if (!wish)
        return;
    AUTO_RESOURCES struct resources part = saving_part(master, claimant, wish, available);
    double saved = progress(wish, &part);
    if (!is_here && saved <= claimant->saved_part)
        return;
    if (!is_here) {
        leave_agent(master, claimant);
        claimant->saving_on = agent;
        list_append(&agent->allocation->savers, &claimant->saver_link);
    }
    claimant->patience_ms = MAX(claimant->patience_ms, (int64_t)FIRST_PATIENCE_MS);
    if (saved > claimant->saved_part) {
        /* Another framework of the user, or the same demand again, does not restart the time. */
        int64_t spent_ms = delays_note_saving(master, agent, claimant->framework->user);
        timer_start(&master->timers, &claimant->patience, MAX(claimant->patience_ms - spent_ms, 0),
                    on_patience_over);
    }
    claimant->saved_part = saved;
    resources_subtract_exclusive(available, &part);
}

void saving_end(struct master *master, struct claimant *claimant)
{
    if (claimant->framework->user->patient_saver == claimant)
        claimant->framework->user->patient_saver = NULL;
    claimant->patience_ms = 0;
    claimant->gave_up_in_turn = 0;
    leave_agent(master, claimant);
}

void savings_drop_agent(struct master *master, struct agent *agent)
{
    LIST_DRAIN (claimant, &agent->allocation->savers, struct claimant, saver_link)
        leave_agent(master, claimant);
}

void savings_subtract_others(const struct master *master, const struct claimant *claimant,
                             const struct agent *agent, struct resources *available)
{
    LIST_EACH (saver, &agent->allocation->savers, struct claimant, saver_link) {
        const struct wish *wish = saver == claimant ? NULL : saving_wish_for(master, saver, agent);
        if (!wish)
            continue;
        AUTO_RESOURCES struct resources part = saving_part(master, saver, wish, available);
        resources_subtract_exclusive(available, &part);
    }
}

const struct claimant *savings_first(const struct agent *agent)
{
    return LIST_HEAD_OF(&agent->allocation->savers, struct claimant, saver_link);
}
