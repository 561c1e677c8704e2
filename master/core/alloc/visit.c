#include "master/core/alloc/visit.h"

#include <assert.h>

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
#include "master/core/alloc/roles.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/model.h"

/* An offer is young for this long. */
enum { COALESCE_MS = 100 };
/* After an agent has been declined for this long, launchers go first. After an offer to a user who
 * yields has been outstanding for this long, it may be reclaimed. */
enum { UNUSED_TOO_LONG_MS = 250 };

enum round { FOR_GUARANTEES, FOR_LAUNCHERS, FOR_ALL };

struct visit {
    struct master *master;
    struct agent *agent;
    struct resources available; /* what is neither offered nor earmarked so far */
    enum round round;
    bool skips_yielding;              /* users who yield are left out */
    const struct offer *overdue;      /* set in a trial, which asks who else wants it */
    struct candidate_offer candidate; /* for the framework role that first_taker returned */
};

/* A framework that hangs keeps its `is_launching`. So after a user has wasted an offer, the user's
 * frameworks that have launched before count too, or the hung ones would overtake them. */
static bool counts_as_launching(const struct framework *framework)
{
    return framework->allocation->is_launching ||
           (framework->allocation->has_launched && framework->user->has_wasted_offer);
}

static bool is_left_out(const struct visit *visit, const struct framework_role *framework_role)
{
    const struct framework *framework = framework_role->framework;
    if (framework_role->rejected_at == visit->master->allocator->logical_time)
        return true;
    if (visit->round == FOR_LAUNCHERS && !counts_as_launching(framework))
        return true;
    if (visit->skips_yielding && hoarding_user_yields(visit->master, framework->user))
        return true;
    return visit->overdue && visit->overdue->framework_role->framework == framework;
}

/* Returns true, and sets `visit->candidate`, if the framework role can be offered something. One
 * whose request does not fit may earmark resources instead; in a trial, that counts as taking. */
static bool takes(void *context, struct framework_role *framework_role)
{
    struct visit *visit = context;
    struct master *master = visit->master;
    if (is_left_out(visit, framework_role))
        return false;
    visit->candidate = (struct candidate_offer){ 0 };
    enum obstacle obstacle = eligibility_of_agent(master, framework_role, visit->agent);
    struct offer_source source = { .agent = visit->agent,
                                   .available = &visit->available,
                                   .only_for_guarantees = visit->round == FOR_GUARANTEES };
    if (!obstacle)
        obstacle = eligibility_fit(master, framework_role, source, &visit->candidate);
    if (visit->candidate.was_cut)
        list_append(&master->allocator->quota_waiters, &framework_role->quota_link);
    if (!obstacle)
        return true;
    /* What is available only shrinks, so the framework role need not be asked again. */
    framework_role->rejected_at = master->allocator->logical_time;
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
    if (!visit->available.count)
        return NULL;
    struct drf_search search = { .enters = visit->round == FOR_GUARANTEES ? quota_is_owed : NULL,
                                 .takes = takes,
                                 .context = visit };
    return drf_first(visit->master, &search);
}

static void trim_for_probation(struct master *master, const struct framework_role *framework_role,
                               const struct agent *agent, struct resources *offer)
{
    const struct allocator *allocator = master->allocator;
    AUTO_RESOURCES struct resources trimmed = { 0 };
    if (!allocator->host_filter->trim_offer(master, agent, framework_role->framework, offer,
                                            &trimmed) ||
        !min_allocatable_is_met(allocator_minimum_for(allocator, framework_role), &trimmed))
        return;
    resources_free(offer);
    *offer = resources_copy(&trimmed);
}

static void run_round(struct visit *visit)
{
    struct master *master = visit->master;
    struct candidate_offer *candidate = &visit->candidate;
    for (struct framework_role *taker = first_taker(visit); taker; taker = first_taker(visit)) {
        /* A user who yields is reached only once the others have taken what they want. That ends
         * the yielding, unless one of them still waits with an earmark. */
        if (hoarding_user_yields(master, taker->framework->user) &&
            !visit->agent->allocation->earmarks.count)
            hoarding_clear(master, visit->agent);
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

/* Returns whether the offeree's offers may be why quota keeps another framework from an offer, on
 * any agent. */
static bool takes_up_quota(const struct master *master, const struct framework_role *offeree)
{
    LIST_EACH (waiter, &master->allocator->quota_waiters, struct framework_role, quota_link) {
        if (waiter->framework != offeree->framework && waiter->framework->peer &&
            !waiter->suppressed &&
            (master->allocator->owed.count ||
             role_top(waiter->account.role) == role_top(offeree->account.role)))
            return true;
    }
    return false;
}

/* Rescinds the offer only if another framework has a use for its resources or its quota. */
static void reclaim_if_wanted(struct master *master, struct offer *offer)
{
    struct framework_role *offeree = offer->framework_role;
    struct agent *agent = offer->agent;
    bool is_overdue = offer_is_overdue(offer);
    struct visit trial = { .master = master,
                           .agent = agent,
                           .available = agent_free_resources(agent),
                           .round = FOR_ALL,
                           .overdue = offer };
    resources_add_exclusive(&trial.available, &offer->resources);
    filters_index_agent(master, agent);
    master->allocator->logical_time++;
    if (first_taker(&trial) || takes_up_quota(master, offeree)) {
        log_info("offer rescinded offer=%s framework=%s reason=unanswered for %s while others wait",
                 offer->id, offeree->framework->id,
                 format_duration(master->timers.now_ms - offer->made_ms).text);
        if (is_overdue)
            offer_note_unanswered(master, offer);
        offer_rescind(master, offer);
        /* The filter lasts long enough for the others to be offered these resources. */
        filters_refuse(master, offeree, agent, &trial.available,
                       MSG(Filters, SET(refuse_seconds, 1)), false);
        if (is_overdue)
            tiers_note_answer(master, offeree->framework, ANSWER_NONE);
    }
    resources_free(&trial.available);
    resources_free(&trial.candidate.resources);
}

/* Reclaims the overdue offers. A user who yields also loses the offers of its frameworks that have
 * never answered one. Otherwise the agent would come back in pieces, one timeout after another. */
static void reclaim_offers(struct master *master, struct agent *agent)
{
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        if (offer_is_overdue(offer))
            reclaim_if_wanted(master, offer);
    }
    if (!agent->offers.count || !hoarding_mark_yielders(master, agent))
        return;
    LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
        const struct framework *offeree = offer->framework_role->framework;
        if (hoarding_user_yields(master, offeree->user) && !offeree->allocation->answered_ms &&
            master->timers.now_ms - offer->made_ms >= UNUSED_TOO_LONG_MS)
            reclaim_if_wanted(master, offer);
    }
}

static void on_coalesce_timeout(void *master, struct timer *timer)
{
    worklist_add_agent(master, CONTAINER_OF(timer, struct agent_allocation, coalesce_timer)->agent);
}

/* Returns true, and arranges another visit, while the agent has a young offer. The answer to that
 * is near, and what it returns is better offered together with the rest. */
static bool waits_to_coalesce(struct master *master, struct agent *agent)
{
    const struct offer *youngest = LINK_OWNER(agent->offers.last, struct offer, agent_link);
    int64_t left_ms = youngest ? youngest->made_ms + COALESCE_MS - master->timers.now_ms : 0;
    if (left_ms > 0)
        timer_start(&master->timers, &agent->allocation->coalesce_timer, left_ms,
                    on_coalesce_timeout);
    else
        timer_stop(&master->timers, &agent->allocation->coalesce_timer);
    return left_ms > 0;
}

static void run_share_rounds(struct visit *visit)
{
    struct master *master = visit->master;
    int64_t declined_ms = visit->agent->allocation->declined_since_ms;
    /* A framework that has a use for the agent need not wait for all those that decline it. */
    visit->round = FOR_LAUNCHERS;
    if (declined_ms && master->timers.now_ms - declined_ms >= UNUSED_TOO_LONG_MS)
        run_round(visit);
    visit->round = FOR_ALL;
    run_round(visit);
}

/* Users who yield get only what the others leave. */
static void run_with_yielders_last(struct visit *visit, void (*rounds)(struct visit *visit))
{
    visit->master->allocator->logical_time++;
    visit->skips_yielding = hoarding_mark_yielders(visit->master, visit->agent);
    if (visit->skips_yielding)
        rounds(visit);
    visit->skips_yielding = false;
    rounds(visit);
}

static void offer_free_resources(struct visit *visit)
{
    filters_index_agent(visit->master, visit->agent);
    if (visit->master->allocator->owed.count)
        run_with_yielders_last(visit, run_round);
    run_with_yielders_last(visit, run_share_rounds);
}

void visit_agent(struct master *master, struct agent *agent)
{
    struct allocator *allocator = master->allocator;
    reclaim_offers(master, agent);
    list_remove(&agent->allocation->link);
    inverse_offers_make(master, agent);
    if (agent_first_hold(agent)) {
        assert(!agent->offers.count);
        agent->allocation->freed_ms = 0;
        return;
    }
    struct visit visit = { .master = master,
                           .agent = agent,
                           .available = agent_free_resources(agent),
                           .round = FOR_GUARANTEES };
    if (visit.available.count && !waits_to_coalesce(master, agent)) {
        uint64_t last_offer = allocator->offers.last_serial;
        offer_free_resources(&visit);
        if (agent->allocation->freed_ms && allocator->offers.last_serial > last_offer)
            histogram_add(&master->metrics.offer_latency,
                          master->timers.now_ms - agent->allocation->freed_ms);
        agent->allocation->freed_ms = 0;
        if (visit.available.count || agent->allocation->earmarks.count)
            list_append(&allocator->idle_agents, &agent->allocation->link);
    }
    resources_free(&visit.available);
}
