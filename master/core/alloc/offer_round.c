#include "master/core/alloc/offer_round.h"

#include "master/core/alloc/demand.h"
#include "master/core/alloc/drf.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/eligibility.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/hoarding.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/model.h"

enum { GATHER_MS = 100, PASSED_AROUND_MS = 250, AGENTS_PER_RUN = 1000 };

/* ---- One agent */

struct visit {
    struct master *master;
    struct agent *agent;
    struct resources available;
    enum { FOR_GUARANTEES, FOR_LAUNCHERS, FOR_ALL } round;
    bool skips_yielding;
    const struct offer *overdue; /* if this is only to ask who would want it */
    struct candidate_offer candidate;
};

/* A framework that hangs stays hungry, and must not pass its user's working ones that way. */
static bool counts_as_launching(const struct framework *framework)
{
    return framework->allocation->is_launching ||
           (framework->allocation->has_launched && framework->user->has_wasted_offer);
}

static bool takes(void *context, struct framework_role *framework_role)
{
    struct visit *visit = context;
    struct master *master = visit->master;
    if (framework_role->passed_in_turn == master->allocator->turns ||
        (visit->round == FOR_LAUNCHERS && !counts_as_launching(framework_role->framework)) ||
        (visit->skips_yielding && user_yields(master, framework_role->framework->user)) ||
        (visit->overdue && visit->overdue->framework_role->framework == framework_role->framework))
        return false;
    visit->candidate = (struct candidate_offer){ 0 };
    enum obstacle obstacle = eligibility_of_agent(master, framework_role, visit->agent);
    if (!obstacle)
        obstacle = eligibility_fit(master, framework_role,
                                   (struct offer_source){ visit->agent, &visit->available,
                                                          visit->round == FOR_GUARANTEES },
                                   &visit->candidate);
    if (visit->candidate.was_cut)
        list_append(&master->allocator->quota_waiters, &framework_role->quota_link);
    if (!obstacle)
        return true;
    /* What is available only shrinks, so it need not be asked again. */
    framework_role->passed_in_turn = master->allocator->turns;
    if (obstacle != OBSTACLE_BUSY || !framework_role->resource_request_count ||
        visit->round == FOR_GUARANTEES)
        return false;
    if (visit->overdue)
        return earmark_request_for(master, framework_role, visit->agent) != NULL;
    earmark_resources(master, framework_role, visit->agent, &visit->available);
    return false;
}

static struct framework_role *first_taker(struct visit *visit)
{
    struct drf_search search = { visit->round == FOR_GUARANTEES ? quota_is_owed : NULL, takes,
                                 visit };
    return visit->available.count ? drf_first(visit->master, &search) : NULL;
}

static void trim_for_probation(struct master *master, const struct framework_role *framework_role,
                               const struct agent *agent, struct resources *offer)
{
    const struct allocator *allocator = master->allocator;
    AUTO_RESOURCES struct resources trimmed = { 0 };
    if (!allocator->host_filter->trim_offer(master, agent, framework_role->framework, offer,
                                            &trimmed) ||
        !min_allocatable_is_met(framework_role->min_allocatable ? framework_role->min_allocatable
                                                                : allocator->min_allocatable,
                                &trimmed))
        return;
    resources_free(offer);
    *offer = resources_copy(&trimmed);
}

static void hand_out(struct visit *visit)
{
    struct master *master = visit->master;
    struct candidate_offer *candidate = &visit->candidate;
    for (struct framework_role *taker; (taker = first_taker(visit)) != NULL;) {
        /* The others have had their turn, unless one of them is saving. */
        if (user_yields(master, taker->framework->user) &&
            !visit->agent->allocation->earmarks.count)
            delays_clear(master, visit->agent);
        if (!candidate->resource_request)
            trim_for_probation(master, taker, visit->agent, &candidate->resources);
        resources_subtract_exclusive(&visit->available, &candidate->resources);
        struct offer *offer = offer_add(master, taker, visit->agent, &candidate->resources);
        resources_free(&candidate->resources);
        if (!candidate->resource_request)
            continue;
        demand_note_offer(offer, candidate->resource_request, candidate->tasks);
        earmark_end(master, taker);
    }
}

static const struct role *top_of(const struct role *role)
{
    return role->parent ? top_of(role->parent) : role;
}

/* What it holds here may be what keeps another from an offer anywhere. */
static bool takes_up_quota(const struct master *master, const struct framework_role *holder)
{
    LIST_EACH (waiter, &master->allocator->quota_waiters, struct framework_role, quota_link) {
        if (waiter->framework != holder->framework && waiter->framework->peer &&
            !waiter->suppressed &&
            (master->allocator->owed.count ||
             top_of(waiter->account.role) == top_of(holder->account.role)))
            return true;
    }
    return false;
}

/* An overdue offer is left alone for as long as nobody else has a use for it. */
static void reclaim_if_wanted(struct master *master, struct offer *offer)
{
    struct framework_role *holder = offer->framework_role;
    struct agent *agent = offer->agent;
    bool is_overdue = offer_is_overdue(offer);
    struct visit trial = { master, agent, agent_free_resources(agent), FOR_ALL, .overdue = offer };
    resources_add_exclusive(&trial.available, &offer->resources);
    filters_visit(master, agent);
    master->allocator->turns++;
    if (first_taker(&trial) || takes_up_quota(master, holder)) {
        log_info("offer rescinded offer=%s framework=%s reason=unanswered for %s while others wait",
                 offer->id, holder->framework->id,
                 format_duration(master->timers.now_ms - offer->made_ms).text);
        if (is_overdue)
            offer_note_unanswered(master, offer);
        offer_rescind(master, offer);
        /* Long enough for the others to have their turn. */
        filters_refuse(master, holder, agent, &trial.available,
                       MSG(Filters, SET(refuse_seconds, 1)), false);
        if (is_overdue)
            tiers_note_answer(master, holder->framework, ANSWER_NONE);
    }
    resources_free(&trial.available);
    resources_free(&trial.candidate.resources);
}

/* A user who yields also gives up what its untried frameworks have taken meanwhile. Otherwise the
 * agent would come back in pieces, one timeout after another. */
static void reclaim_offers(struct master *master, struct agent *agent)
{
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (offer_is_overdue(offer))
            reclaim_if_wanted(master, offer);
    }
    if (!agent->offers.count || !delays_visit(master, agent))
        return;
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        const struct framework *holder = offer->framework_role->framework;
        if (user_yields(master, holder->user) && !holder->allocation->answered_ms &&
            master->timers.now_ms - offer->made_ms >= PASSED_AROUND_MS)
            reclaim_if_wanted(master, offer);
    }
}

static void on_gathered(void *master, struct timer *timer)
{
    allocator_agent_changed(master, CONTAINER_OF(timer, struct agent_allocation, gathering)->agent);
}

/* The answer to a young offer is near, and what it returns is better offered together with the
 * rest. */
static bool keep_gathering(struct master *master, struct agent *agent)
{
    const struct offer *youngest = LINK_OWNER(agent->offers.last, struct offer, agent_link);
    int64_t left_ms = youngest ? youngest->made_ms + GATHER_MS - master->timers.now_ms : 0;
    if (left_ms > 0)
        timer_start(&master->timers, &agent->allocation->gathering, left_ms, on_gathered);
    else
        timer_stop(&master->timers, &agent->allocation->gathering);
    return left_ms > 0;
}

static void hand_out_by_share(struct visit *visit)
{
    struct master *master = visit->master;
    int64_t declined_ms = visit->agent->allocation->declined_since_ms;
    /* However many frameworks have no use for it, one that has need not wait for them all. */
    visit->round = FOR_LAUNCHERS;
    if (declined_ms && master->timers.now_ms - declined_ms >= PASSED_AROUND_MS)
        hand_out(visit);
    visit->round = FOR_ALL;
    hand_out(visit);
}

/* Users who yield get only what the others leave. */
static void hand_out_yielding_last(struct visit *visit, void (*rounds)(struct visit *visit))
{
    visit->master->allocator->turns++;
    visit->skips_yielding = delays_visit(visit->master, visit->agent);
    if (visit->skips_yielding)
        rounds(visit);
    visit->skips_yielding = false;
    rounds(visit);
}

static void offer_what_is_free(struct visit *visit)
{
    filters_visit(visit->master, visit->agent);
    if (visit->master->allocator->owed.count)
        hand_out_yielding_last(visit, hand_out);
    hand_out_yielding_last(visit, hand_out_by_share);
}

static void visit_agent(struct master *master, struct agent *agent)
{
    reclaim_offers(master, agent);
    list_remove(&agent->allocation->link);
    inverse_offers_make(master, agent);
    if (agent_first_hold(agent)) {
        agent->allocation->freed_ms = 0;
        return;
    }
    struct visit visit = { master, agent, agent_free_resources(agent) };
    if (visit.available.count && !keep_gathering(master, agent)) {
        uint64_t offers = master->allocator->offers.last_serial;
        offer_what_is_free(&visit);
        if (agent->allocation->freed_ms && master->allocator->offers.last_serial > offers)
            histogram_add(&master->metrics.offer_latency,
                          master->timers.now_ms - agent->allocation->freed_ms);
        agent->allocation->freed_ms = 0;
        if (visit.available.count || agent->allocation->earmarks.count)
            list_append(&master->allocator->idle_agents, &agent->allocation->link);
    }
    resources_free(&visit.available);
}

/* ---- Which agents */

static bool has_room_for(const struct master *master, const struct role *role,
                         const struct resources *size)
{
    for (size_t i = 0; i < size->count; i++) {
        const struct resource *item = &size->items[i];
        if (item->kind->type == RESOURCE_SCALAR && !item->kind->role &&
            quota_room(master, role, item->kind->name) < item->milli)
            return false;
    }
    return true;
}

enum appetite { NO_APPETITE, APPETITE_BUT_NO_QUOTA, APPETITE };

/* On any agent at all. */
static enum appetite appetite_of(const struct master *master,
                                 const struct framework_role *framework_role)
{
    const struct framework *framework = framework_role->framework;
    const struct role *role = framework_role->account.role;
    bool has_reservations = top_of(role)->reserved.count > 0;
    if (!framework->peer || framework_role->suppressed ||
        (framework->unanswered &&
         (framework->offers.count || framework->allocation->unsent_offers.count)))
        return NO_APPETITE;
    if (!framework_role->resource_request_count)
        return has_reservations || framework_role->min_allocatable ||
                       (quota_room(master, role, "cpus") && quota_room(master, role, "mem"))
                   ? APPETITE
                   : APPETITE_BUT_NO_QUOTA;
    enum appetite appetite = NO_APPETITE;
    for (size_t i = 0; i < framework_role->resource_request_count && appetite != APPETITE; i++) {
        const struct resource_request *resource_request = &framework_role->resource_requests[i];
        if (resource_request->offered < resource_request->tasks)
            appetite = has_reservations || has_room_for(master, role, &resource_request->size)
                           ? APPETITE
                           : APPETITE_BUT_NO_QUOTA;
    }
    return appetite;
}

static void wake_quota_waiters(struct master *master)
{
    master->allocator->quota_eased = false;
    LIST_EACH (framework_role, &master->allocator->quota_waiters, struct framework_role,
               quota_link) {
        if (appetite_of(master, framework_role) == APPETITE_BUT_NO_QUOTA)
            continue;
        list_remove(&framework_role->quota_link);
        allocator_search_for(master, framework_role);
    }
}

/* Each look moves an idle agent to the end of the list, so a search has seen all after as many
 * looks as there were idle agents, whoever they were for. */
static bool is_searching(struct master *master)
{
    LIST_DRAIN (framework_role, &master->allocator->searchers, struct framework_role, search_link) {
        enum appetite appetite = appetite_of(master, framework_role);
        if (appetite == APPETITE && framework_role->search_end > master->allocator->idle_looks &&
            master->allocator->idle_agents.count)
            return true;
        list_remove(&framework_role->search_link);
        if (appetite == APPETITE_BUT_NO_QUOTA)
            list_append(&master->allocator->quota_waiters, &framework_role->quota_link);
    }
    return false;
}

static struct agent *next_agent(struct master *master)
{
    if (master->allocator->changed_agents.count)
        return LIST_HEAD_OF(&master->allocator->changed_agents, struct agent_allocation, link)
            ->agent;
    if (master->allocator->quota_eased)
        wake_quota_waiters(master);
    if (!is_searching(master))
        return NULL;
    master->allocator->idle_looks++;
    return LIST_HEAD_OF(&master->allocator->idle_agents, struct agent_allocation, link)->agent;
}

bool allocator_run(struct master *master)
{
    if (master->allocator->overdue_needs_look) {
        LIST_EACH (offer, &master->allocator->overdue_offers, struct offer, overdue_link)
            allocator_agent_changed(master, offer->agent);
    }
    master->allocator->overdue_needs_look = false;
    drf_refresh(master);
    size_t visited = 0;
    for (struct agent *agent; visited < AGENTS_PER_RUN && (agent = next_agent(master)) != NULL;
         visited++)
        visit_agent(master, agent);
    offers_send(master);
    master->metrics.allocation_runs += visited > 0;
    return visited == AGENTS_PER_RUN;
}
