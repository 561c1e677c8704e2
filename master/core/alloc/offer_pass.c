#include "master/core/alloc/offer_pass.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/roles.h"
#include "master/core/alloc/visit.h"
#include "master/core/alloc/worklist.h"

enum { AGENTS_PER_PASS = 1000 };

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

enum interest { WANTS_NO_OFFERS, WANTS_OFFERS_BUT_LACKS_QUOTA, WANTS_OFFERS };

/* Returns whether the framework role could take an offer of any agent at all. */
static enum interest interest_of(const struct master *master,
                                 const struct framework_role *framework_role)
{
    const struct framework *framework = framework_role->framework;
    const struct role *role = framework_role->account.role;
    bool has_reservations = role_top(role)->reserved.count > 0;
    bool has_offer = framework->offers.count || framework->allocation->unsent_offers.count;
    if (!framework->peer || framework_role->suppressed || (framework->unanswered && has_offer))
        return WANTS_NO_OFFERS;
    if (!framework_role->resource_request_count) {
        bool has_room = has_reservations || framework_role->min_allocatable ||
                        (quota_room(master, role, "cpus") && quota_room(master, role, "mem"));
        return has_room ? WANTS_OFFERS : WANTS_OFFERS_BUT_LACKS_QUOTA;
    }
    enum interest interest = WANTS_NO_OFFERS;
    for (size_t i = 0; i < framework_role->resource_request_count; i++) {
        const struct resource_request *resource_request = &framework_role->resource_requests[i];
        if (resource_request->offered >= resource_request->tasks)
            continue;
        if (has_reservations || has_room_for(master, role, &resource_request->size))
            return WANTS_OFFERS;
        interest = WANTS_OFFERS_BUT_LACKS_QUOTA;
    }
    return interest;
}

static void wake_quota_waiters(struct master *master)
{
    master->allocator->quota_eased = false;
    LIST_EACH (framework_role, &master->allocator->quota_waiters, struct framework_role,
               quota_link) {
        if (interest_of(master, framework_role) == WANTS_OFFERS_BUT_LACKS_QUOTA)
            continue;
        list_remove(&framework_role->quota_link);
        worklist_search_for(master, framework_role);
    }
}

/* Drops finished searches from the head of the list, and returns whether one remains. Each visit
 * moves an idle agent to the end of its list, so a search has seen them all after as many visits as
 * there were idle agents, whichever search those visits were for. */
static bool is_searching(struct master *master)
{
    struct allocator *allocator = master->allocator;
    LIST_DRAIN (framework_role, &allocator->searchers, struct framework_role, search_link) {
        enum interest interest = interest_of(master, framework_role);
        if (interest == WANTS_OFFERS && framework_role->search_end > allocator->idle_visits &&
            allocator->idle_agents.count)
            return true;
        list_remove(&framework_role->search_link);
        if (interest == WANTS_OFFERS_BUT_LACKS_QUOTA)
            list_append(&allocator->quota_waiters, &framework_role->quota_link);
    }
    return false;
}

static struct agent *next_agent(struct master *master)
{
    struct allocator *allocator = master->allocator;
    if (allocator->changed_agents.count)
        return LIST_HEAD_OF(&allocator->changed_agents, struct agent_allocation, link)->agent;
    if (allocator->quota_eased)
        wake_quota_waiters(master);
    if (!is_searching(master))
        return NULL;
    allocator->idle_visits++;
    return LIST_HEAD_OF(&allocator->idle_agents, struct agent_allocation, link)->agent;
}

bool offer_pass_run(struct master *master)
{
    struct allocator *allocator = master->allocator;
    if (allocator->must_visit_overdue) {
        LIST_EACH (offer, &allocator->overdue_offers, struct offer, overdue_link)
            worklist_add_agent(master, offer->agent);
    }
    allocator->must_visit_overdue = false;
    drf_refresh(master);
    size_t visited = 0;
    while (visited < AGENTS_PER_PASS) {
        struct agent *agent = next_agent(master);
        if (!agent)
            break;
        visit_agent(master, agent);
        visited++;
    }
    offers_send(master);
    if (visited)
        master->metrics.allocation_runs++;
    return visited == AGENTS_PER_PASS;
}
