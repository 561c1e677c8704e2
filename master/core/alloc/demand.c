#include "master/core/alloc/demand.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/roles.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/peers.h"

enum { MAX_WISHES = 100 };

#define MAX_TASKS ((uint64_t)1 << 48)

static const char *role_of(const DemandWish *wish, const FrameworkInfo *info)
{
    const ResourceAllocationInfo *allocation =
        wish->n_resources ? wish->resources[0]->allocation_info : NULL;
    struct role_names roles = framework_roles(info);
    return allocation && allocation->role ? allocation->role : roles.count ? roles.items[0] : "*";
}

int demand_check(const Demand *demand, const FrameworkInfo *info, struct error *err)
{
    if (demand && demand->n_wishes > MAX_WISHES)
        return error_set(err, "a demand may have at most %d runs of equal requests", MAX_WISHES);
    for (size_t i = 0; demand && i < demand->n_wishes; i++) {
        const DemandWish *wish = demand->wishes[i];
        AUTO_RESOURCES struct resources size = { 0 };
        if (resources_from_list(&size, RESOURCES_OF(wish, resources), err) < 0)
            return error_wrap(err, "a request");
        if (!roles_include(framework_roles(info), role_of(wish, info)))
            return error_set(err, "a request is for '%.255s', which is not a role of the framework",
                             role_of(wish, info));
    }
    return 0;
}

void demand_clear(struct master *master, struct claimant *claimant)
{
    if (!claimant->wish_count)
        return;
    saving_end(master, claimant);
    LIST_EACH (offer, &claimant->framework->offers, struct offer, framework_link) {
        if (offer->claimant != claimant)
            continue;
        free(offer->wished);
        offer->wished = NULL;
    }
    for (size_t i = 0; i < claimant->wish_count; i++) {
        resources_free(&claimant->wishes[i].size);
        free(claimant->wishes[i].agent_id);
    }
    free(claimant->wishes);
    claimant->wishes = NULL;
    claimant->wish_count = 0;
}

static void add_wish(struct claimant *claimant, const DemandWish *given)
{
    struct wish wish = { resources_of_list(RESOURCES_OF(given, resources)),
                         .tasks = MIN(given->tasks, MAX_TASKS) };
    AUTO_RESOURCES struct resources exclusive = { 0 };
    resources_add_exclusive(&exclusive, &wish.size);
    if (!exclusive.count || !wish.tasks) {
        resources_free(&wish.size);
        return;
    }
    wish.agent_id = xstrdup(given->agent_id);
    claimant->wishes = xreallocarray(claimant->wishes, claimant->wish_count + 1, sizeof(wish));
    claimant->wishes[claimant->wish_count++] = wish;
    fairness_join_queue(claimant->seat.leaf);
}

/* The framework had not answered this offer when it counted its tasks. */
static void count_against_wishes(struct offer *offer)
{
    AUTO_RESOURCES struct resources left = resources_copy(&offer->resources);
    AUTO_RESOURCES struct resources taken = { 0 };
    for (size_t i = 0; i < offer->claimant->wish_count; i++) {
        struct wish *wish = &offer->claimant->wishes[i];
        uint64_t tasks = MIN(resources_fit(&left, &wish->size), wish->tasks - wish->offered);
        if (tasks && (!wish->agent_id || text_equal(wish->agent_id, offer->agent->id)) &&
            resources_take(&left, &wish->size, tasks, &taken))
            demand_note_offer(offer, wish, tasks);
    }
}

void demand_set(struct master *master, struct framework *framework, const Demand *demand)
{
    for (size_t i = 0; i < framework->claimant_count; i++)
        demand_clear(master, framework->claimants[i]);
    for (size_t i = 0; demand && i < demand->n_wishes; i++)
        add_wish(framework_claimant(framework, role_of(demand->wishes[i], framework->info)),
                 demand->wishes[i]);
    LIST_EACH (offer, &framework->offers, struct offer, framework_link)
        count_against_wishes(offer);
    framework->allocation->is_hungry |= demand_waiting_tasks(framework) > 0;
    claimants_want_offers(master, framework);
}

void on_request(const struct request *request, const SchedulerCall *call)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct framework *framework = request->peer->framework;
    const Demand *given = request->frame->call->demand;
    const Demand *demand = given ? given : demand_of_requests(call->request, &arena);
    struct error err;
    if (demand_check(demand, framework->info, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    demand_set(request->master, framework, demand);
    request_done(request);
}

void demand_note_offer(struct offer *offer, struct wish *wish, uint64_t tasks)
{
    if (!offer->wished)
        offer->wished = xcalloc(offer->claimant->wish_count, sizeof(uint64_t));
    offer->wished[wish - offer->claimant->wishes] += tasks;
    wish->offered += tasks;
}

void demand_note_offer_gone(struct master *master, struct offer *offer)
{
    struct claimant *claimant = offer->claimant;
    for (size_t i = 0; offer->wished && i < claimant->wish_count; i++) {
        struct wish *wish = &claimant->wishes[i];
        /* While it wanted more, every idle agent was found to be of no use. */
        if (offer->wished[i] && wish->offered >= wish->tasks)
            allocator_search_for(master, claimant);
        wish->offered -= offer->wished[i];
    }
    free(offer->wished);
    offer->wished = NULL;
}

void demand_note_launch(struct master *master, struct claimant *claimant,
                        const struct resources *resources)
{
    struct wish *best = NULL;
    int best_match = -1;
    uint64_t left = 0;
    for (size_t i = 0; i < claimant->wish_count; i++) {
        struct wish *wish = &claimant->wishes[i];
        int match =
            resources_cover(&wish->size, resources) + resources_cover(resources, &wish->size);
        left += wish->tasks;
        if (wish->tasks && match > best_match) {
            best = wish;
            best_match = match;
        }
    }
    if (best)
        best->tasks--;
    if (left != 1)
        return;
    demand_clear(master, claimant);
    allocator_search_for(master, claimant);
}

uint64_t demand_waiting_tasks(const struct framework *framework)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < framework->claimant_count; i++) {
        for (size_t j = 0; j < framework->claimants[i]->wish_count; j++)
            sum += framework->claimants[i]->wishes[j].tasks;
    }
    return sum;
}
