#include "master/core/allocator.h"

#include "master/core/fairness.h"
#include "master/core/filters.h"
#include "master/core/inverse_offers.h"
#include "master/core/minimums.h"
#include "master/core/offers.h"
#include "master/core/probation.h"
#include "master/core/standings.h"

enum { GATHER_MS = 100, AGENTS_PER_RUN = 1000 };

void allocator_agent_changed(struct master *master, struct agent *agent)
{
    if (agent->allocation_link.list != &master->changed_agents)
        list_append(&master->changed_agents, &agent->allocation_link);
}

void allocator_demand_grew(struct master *master)
{
    master->demand_grew = true;
}

void allocator_set_hold(struct master *master, struct agent *agent, enum hold hold,
                        const char *reason)
{
    replace_string(&agent->holds[hold], reason);
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (reason)
            offer_rescind(master, offer);
    }
    allocator_agent_changed(master, agent);
}

const char *agent_first_hold(const struct agent *agent)
{
    for (size_t i = 0; i < HOLD_KINDS; i++) {
        if (agent->holds[i])
            return agent->holds[i];
    }
    return NULL;
}

struct resources agent_free_resources(const struct agent *agent)
{
    struct resources free = resources_copy(&agent->total);
    resources_subtract(&free, &agent->used);
    if (!resources_contain(&agent->total, &agent->used)) {
        /* The agent has restarted with less, or with other reservations, than its tasks hold. */
        AUTO_RESOURCES struct resources excess = resources_copy(&agent->used);
        resources_subtract(&excess, &agent->total);
        resources_subtract_by_name(&free, &excess);
    }
    resources_subtract(&free, &agent->offered);
    return free;
}

/* If so, *part is what it would be offered. */
static bool would_take(const struct master *master, const struct claimant *claimant,
                       const struct resources *available, struct resources *part)
{
    if (claimant->suppressed || claimant->blocked_in_visit == master->visits)
        return false;
    *part = resources_usable_by(available, claimant->role);
    if (minimums_are_met(claimant->minimums ? claimant->minimums : master->minimums, part))
        return true;
    resources_free(part);
    return false;
}

/* The first in the ranking who would take any of `available`, leaving out `except`. */
static struct claimant *first_taker(struct master *master, const struct agent *agent,
                                    const struct resources *available,
                                    const struct framework *except, struct resources *part)
{
    if (!available->count || !master->ranked_count)
        return NULL;
    filters_mark_blocked(master, agent, available);
    if (!standings_mark_blocked(master, agent))
        return NULL;
    for (size_t i = 0; i < master->ranked_count; i++) {
        const struct framework *framework = master->ranking[i];
        for (size_t j = 0; framework != except && j < framework->claimant_count; j++) {
            /* Its roles take turns at coming first. */
            struct claimant *claimant =
                framework->claimants[(framework->allocations + j) % framework->claimant_count];
            if (would_take(master, claimant, available, part))
                return claimant;
        }
    }
    return NULL;
}

/* An overdue offer is left alone for as long as nobody else has a use for it. */
static void reclaim_if_wanted(struct master *master, struct offer *offer)
{
    struct claimant *holder = offer->claimant;
    struct agent *agent = offer->agent;
    AUTO_RESOURCES struct resources available = agent_free_resources(agent);
    AUTO_RESOURCES struct resources part = { 0 };
    resources_add(&available, &offer->resources);
    if (!first_taker(master, agent, &available, holder->framework, &part))
        return;
    log_info("offer rescinded offer=%s framework=%s reason=unanswered for %s while others wait",
             offer->id, holder->framework->id,
             format_duration(master->timers.now_ms - offer->made_ms).text);
    offer_rescind(master, offer);
    /* Long enough for the others to have their turn. */
    filters_refuse(master, holder, agent, &available, MSG(Filters, SET(refuse_seconds, 1)), false);
    fairness_note_decline(master, holder->framework);
}

static void on_gathered(void *master, struct timer *timer)
{
    allocator_agent_changed(master, CONTAINER_OF(timer, struct agent, gathering));
}

/* The answer to a young offer is near, and what it returns is better offered together with the
 * rest. */
static bool keep_gathering(struct master *master, struct agent *agent)
{
    const struct offer *youngest = LINK_OWNER(agent->offers.last, struct offer, agent_link);
    int64_t left_ms = youngest ? youngest->made_ms + GATHER_MS - master->timers.now_ms : 0;
    if (left_ms > 0)
        timer_start(&master->timers, &agent->gathering, left_ms, on_gathered);
    else
        timer_stop(&master->timers, &agent->gathering);
    return left_ms > 0;
}

static void visit(struct master *master, struct agent *agent)
{
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (offer_is_overdue(offer))
            reclaim_if_wanted(master, offer);
    }
    list_remove(&agent->allocation_link);
    inverse_offers_make(master, agent);
    if (agent_first_hold(agent))
        return;
    AUTO_RESOURCES struct resources available = agent_free_resources(agent);
    if (!available.count || keep_gathering(master, agent))
        return;
    struct resources part = { 0 };
    for (struct claimant *taker;
         (taker = first_taker(master, agent, &available, NULL, &part)) != NULL;) {
        probation_trim_offer(master, taker, agent, &part);
        resources_subtract(&available, &part);
        offer_create(master, taker, agent, part);
    }
    if (available.count)
        list_append(&master->idle_agents, &agent->allocation_link);
}

bool allocator_run(struct master *master)
{
    if (master->demand_grew) {
        master->demand_grew = false;
        list_append_all(&master->changed_agents, &master->idle_agents);
        LIST_EACH (offer, &master->overdue_offers, struct offer, overdue_link)
            allocator_agent_changed(master, offer->agent);
    }
    fairness_refresh(master);
    for (size_t visited = 0; visited < AGENTS_PER_RUN && master->changed_agents.count; visited++)
        visit(master, LIST_HEAD_OF(&master->changed_agents, struct agent, allocation_link));
    offers_send(master);
    return master->changed_agents.count > 0;
}
