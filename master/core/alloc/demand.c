#include "master/core/alloc/demand.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/roles.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/peers.h"

enum { MAX_RESOURCE_REQUESTS = 100 };

#define MAX_TASKS ((uint64_t)1 << 48)

static const char *role_of(const DemandWish *resource_request, const FrameworkInfo *info)
{
    const ResourceAllocationInfo *allocation =
        resource_request->n_resources ? resource_request->resources[0]->allocation_info : NULL;
    if (allocation && allocation->role)
        return allocation->role;
    struct role_names roles = framework_roles(info);
    return roles.count ? roles.items[0] : "*";
}

int demand_check(const Demand *demand, const FrameworkInfo *info, struct error *err)
{
    if (demand && demand->n_wishes > MAX_RESOURCE_REQUESTS)
        return error_set(err, "a demand may have at most %d runs of equal requests",
                         MAX_RESOURCE_REQUESTS);
    for (size_t i = 0; demand && i < demand->n_wishes; i++) {
        const DemandWish *resource_request = demand->wishes[i];
        AUTO_RESOURCES struct resources size = { 0 };
        if (resources_from_list(&size, RESOURCES_OF(resource_request, resources), err) < 0)
            return error_wrap(err, "a request");
        if (!roles_include(framework_roles(info), role_of(resource_request, info)))
            return error_set(err, "a request is for '%.255s', which is not a role of the framework",
                             role_of(resource_request, info));
    }
    return 0;
}

void demand_clear(struct master *master, struct framework_role *framework_role)
{
    if (!framework_role->resource_request_count)
        return;
    earmark_end(master, framework_role);
    LIST_EACH (offer, &framework_role->framework->offers, struct offer, framework_link) {
        if (offer->framework_role != framework_role)
            continue;
        free(offer->requested_tasks);
        offer->requested_tasks = NULL;
    }
    for (size_t i = 0; i < framework_role->resource_request_count; i++) {
        resources_free(&framework_role->resource_requests[i].size);
        free(framework_role->resource_requests[i].agent_id);
    }
    free(framework_role->resource_requests);
    framework_role->resource_requests = NULL;
    framework_role->resource_request_count = 0;
}

static void add_resource_request(struct framework_role *framework_role, const DemandWish *given)
{
    struct resource_request resource_request = { .size = resources_of_list(
                                                     RESOURCES_OF(given, resources)),
                                                 .tasks = MIN(given->tasks, MAX_TASKS) };
    AUTO_RESOURCES struct resources exclusive = { 0 };
    resources_add_exclusive(&exclusive, &resource_request.size);
    if (!exclusive.count || !resource_request.tasks) {
        resources_free(&resource_request.size);
        return;
    }
    resource_request.agent_id = xstrdup(given->agent_id);
    framework_role->resource_requests =
        xreallocarray(framework_role->resource_requests, framework_role->resource_request_count + 1,
                      sizeof(resource_request));
    framework_role->resource_requests[framework_role->resource_request_count++] = resource_request;
    drf_queue_last_if_new(framework_role->account.leaf);
}

/* Counts an outstanding offer towards a new demand, since the framework had not answered that offer
 * when it counted its tasks. */
static void count_against_demand(struct offer *offer)
{
    AUTO_RESOURCES struct resources left = resources_copy(&offer->resources);
    AUTO_RESOURCES struct resources taken = { 0 };
    for (size_t i = 0; i < offer->framework_role->resource_request_count; i++) {
        struct resource_request *resource_request = &offer->framework_role->resource_requests[i];
        uint64_t tasks = MIN(resources_fit(&left, &resource_request->size),
                             resource_request->tasks - resource_request->offered);
        if (tasks &&
            (!resource_request->agent_id ||
             text_equal(resource_request->agent_id, offer->agent->id)) &&
            resources_take(&left, &resource_request->size, tasks, &taken))
            demand_note_offer(offer, resource_request, tasks);
    }
}

void demand_set(struct master *master, struct framework *framework, const Demand *demand)
{
    for (size_t i = 0; i < framework->role_count; i++)
        demand_clear(master, framework->roles[i]);
    for (size_t i = 0; demand && i < demand->n_wishes; i++)
        add_resource_request(
            framework_role_find(framework, role_of(demand->wishes[i], framework->info)),
            demand->wishes[i]);
    LIST_EACH (offer, &framework->offers, struct offer, framework_link)
        count_against_demand(offer);
    framework->allocation->is_launching |= demand_waiting_tasks(framework) > 0;
    tiers_update(master, framework);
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

void demand_note_offer(struct offer *offer, struct resource_request *resource_request,
                       uint64_t tasks)
{
    if (!offer->requested_tasks)
        offer->requested_tasks =
            xcalloc(offer->framework_role->resource_request_count, sizeof(uint64_t));
    offer->requested_tasks[resource_request - offer->framework_role->resource_requests] += tasks;
    resource_request->offered += tasks;
}

void demand_note_offer_gone(struct master *master, struct offer *offer)
{
    struct framework_role *framework_role = offer->framework_role;
    for (size_t i = 0; offer->requested_tasks && i < framework_role->resource_request_count; i++) {
        struct resource_request *resource_request = &framework_role->resource_requests[i];
        /* A request that still needed offers has found every idle agent to be of no use. Only one
         * that was fully offered needs a new search. */
        if (offer->requested_tasks[i] && resource_request->offered >= resource_request->tasks)
            worklist_search_for(master, framework_role);
        resource_request->offered -= offer->requested_tasks[i];
    }
    free(offer->requested_tasks);
    offer->requested_tasks = NULL;
}

/* Returns 2 if each size covers the other, 1 if only one does, and 0 if neither does. */
static int size_match(const struct resources *a, const struct resources *b)
{
    if (resources_cover(a, b))
        return resources_cover(b, a) ? 2 : 1;
    return resources_cover(b, a) ? 1 : 0;
}

void demand_note_launch(struct master *master, struct framework_role *framework_role,
                        const struct resources *resources)
{
    struct resource_request *best = NULL;
    int best_match = -1;
    uint64_t left = 0;
    for (size_t i = 0; i < framework_role->resource_request_count; i++) {
        struct resource_request *resource_request = &framework_role->resource_requests[i];
        int match = size_match(&resource_request->size, resources);
        left += resource_request->tasks;
        if (resource_request->tasks && match > best_match) {
            best = resource_request;
            best_match = match;
        }
    }
    if (best)
        best->tasks--;
    if (left != 1)
        return;
    /* That was the last task of the demand. */
    demand_clear(master, framework_role);
    worklist_search_for(master, framework_role);
}

uint64_t demand_waiting_tasks(const struct framework *framework)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < framework->role_count; i++) {
        for (size_t j = 0; j < framework->roles[i]->resource_request_count; j++)
            sum += framework->roles[i]->resource_requests[j].tasks;
    }
    return sum;
}
