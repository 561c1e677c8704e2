#include "master/core/alloc/eligibility.h"

#include <math.h>

#include "master/core/alloc/constraints.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/quota.h"
#include "master/core/base/model.h"

/* While several framework roles want offers, one step of a round gives a request only about
 * 1/STEPS_PER_AGENT of the tasks that it could have, to keep the shares level. */
enum { STEPS_PER_AGENT = 32, MAX_TASKS_PER_OFFER_STEP = 1000 };

struct resources eligibility_usable_resources(const struct framework_role *framework_role,
                                              const struct resources *resources)
{
    struct resources usable = { 0 };
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource_kind *kind = resources->items[i].kind;
        if (!kind->role || (role_is_within(framework_role->account.role->name, kind->role) &&
                            (framework_role->takes_refined || !resource_kind_is_refined(kind)) &&
                            (framework_role->takes_shared || !resource_kind_is_shared(kind))))
            resources_add_one(&usable, &resources->items[i]);
    }
    return usable;
}

enum obstacle eligibility_by_size(const struct framework_role *framework_role,
                                  const struct resource_request *resource_request,
                                  const struct agent *agent)
{
    if (resource_request && resource_request->agent_id &&
        !text_equal(resource_request->agent_id, agent->id))
        return OBSTACLE_CONSTRAINT;
    if (resource_request && !resources_fit(&agent->total, &resource_request->size))
        return OBSTACLE_TOO_SMALL;
    AUTO_RESOURCES struct resources usable =
        eligibility_usable_resources(framework_role, &agent->total);
    if (resource_request)
        return resources_fit(&usable, &resource_request->size) ? NO_OBSTACLE : OBSTACLE_RESERVED;
    bool has_room = resources_amount(&usable, "cpus") || resources_amount(&usable, "mem") ||
                    usable.count == agent->total.count;
    return has_room ? NO_OBSTACLE : OBSTACLE_RESERVED;
}

/* ---- The agent and the framework role */

static enum obstacle obstacle_of_host(const struct master *master,
                                      const struct framework_role *framework_role,
                                      const struct agent *agent)
{
    enum host_restriction restriction =
        master->allocator->host_filter->restriction(master, agent, framework_role->framework);
    if (restriction == HOST_BLACKLISTED)
        return OBSTACLE_BLACKLISTED;
    if (agent_first_hold(agent))
        return agent->holds[HOLD_DRAINED] ? OBSTACLE_DRAINING : OBSTACLE_HELD;
    return restriction == HOST_BACKED_OFF ? OBSTACLE_BACKED_OFF : NO_OBSTACLE;
}

/* After a takeover, the role's limit may be used up by tasks that no agent has reported yet. */
static bool awaits_recovery(const struct master *master, const struct role *role)
{
    for (; timer_is_running(&master->recovery) && role; role = role->parent) {
        if (role->quota && role->quota->n_limits)
            return true;
    }
    return false;
}

static const char *region_of(const DomainInfo *domain)
{
    return domain && domain->fault_domain ? domain->fault_domain->region->name : NULL;
}

static bool is_remote(const struct master *master, const struct agent *agent)
{
    const char *region = region_of(agent->info->domain);
    return region && region_of(master->config.domain) &&
           !text_equal(region, region_of(master->config.domain));
}

/* An unsent offer that is still being put together for this agent does not count. */
static bool has_other_offer(const struct framework *framework, const struct agent *agent)
{
    const struct offer *unsent =
        LIST_HEAD_OF(&framework->allocation->unsent_offers, struct offer, framework_link);
    return framework->offers.count || (unsent && unsent->agent != agent);
}

enum obstacle eligibility_of_agent(const struct master *master,
                                   const struct framework_role *framework_role,
                                   const struct agent *agent)
{
    const struct framework *framework = framework_role->framework;
    if (!constraints_allow(framework_role->constraints, agent_as_typed(agent)))
        return OBSTACLE_CONSTRAINT;
    if (!framework_role->takes_gpus && master->config.keeps_gpu_agents &&
        master->allocator->agents_without_gpus && resources_amount(&agent->total, "gpus"))
        return OBSTACLE_GPU_AGENT;
    if (!framework_role->knows_regions && is_remote(master, agent))
        return OBSTACLE_REGION;
    enum obstacle obstacle = obstacle_of_host(master, framework_role, agent);
    if (!obstacle && awaits_recovery(master, framework_role->account.role))
        return OBSTACLE_RECOVERING;
    if (obstacle || !framework)
        return obstacle;
    if (!framework->peer)
        return OBSTACLE_DISCONNECTED;
    if (framework_role->suppressed)
        return OBSTACLE_SUPPRESSED;
    return framework->unanswered && has_other_offer(framework, agent) ? OBSTACLE_UNANSWERED
                                                                      : NO_OBSTACLE;
}

/* ---- What is free */

static enum obstacle obstacle_of(enum quota_cut cut)
{
    return cut == CUT_BY_LIMIT ? OBSTACLE_LIMIT : OBSTACLE_GUARANTEES;
}

static bool is_owed_any(const struct framework_role *framework_role,
                        const struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource_kind *kind = resources->items[i].kind;
        if (!kind->role && quota_entitlement(framework_role->account.role, kind->name))
            return true;
    }
    return false;
}

/* Moves `part` into the candidate, unless the round or a filter rules it out. */
static enum obstacle complete_candidate(const struct master *master,
                                        const struct framework_role *framework_role,
                                        struct offer_source source, struct resources *part,
                                        struct candidate_offer *candidate)
{
    if (source.only_for_guarantees && !is_owed_any(framework_role, part))
        return OBSTACLE_SATISFIED;
    if (filters_blocking(master, framework_role, part))
        return OBSTACLE_FILTER;
    candidate->resources = *part;
    *part = (struct resources){ 0 };
    return NO_OBSTACLE;
}

enum obstacle eligibility_fit_request(const struct master *master,
                                      const struct framework_role *framework_role,
                                      struct resource_request *resource_request,
                                      struct offer_source source, struct candidate_offer *candidate)
{
    if (resource_request->offered >= resource_request->tasks)
        return OBSTACLE_SATISFIED;
    if ((resource_request->agent_id && !text_equal(resource_request->agent_id, source.agent->id)) ||
        !resources_fit(source.available, &resource_request->size))
        return OBSTACLE_BUSY;
    AUTO_RESOURCES struct resources usable =
        eligibility_usable_resources(framework_role, source.available);
    uint64_t wanted = MIN(resources_fit(&usable, &resource_request->size),
                          resource_request->tasks - resource_request->offered);
    if (!wanted)
        return OBSTACLE_BUSY;
    enum quota_cut cut =
        quota_trim(master, framework_role->account.role, &usable, BESIDE_GUARANTEES);
    uint64_t tasks = cut ? MIN(resources_fit(&usable, &resource_request->size), wanted) : wanted;
    candidate->was_cut |= tasks < wanted;
    if (!tasks)
        return obstacle_of(cut);
    if (master->allocator->host_filter->is_on_probation(source.agent, framework_role->framework))
        tasks = 1;
    else if (master->allocator->ranked_framework_roles > 1)
        tasks = MAX(tasks / STEPS_PER_AGENT, 1);
    candidate->resource_request = resource_request;
    candidate->tasks = MIN(tasks, (uint64_t)MAX_TASKS_PER_OFFER_STEP);
    AUTO_RESOURCES struct resources part = { 0 };
    resources_take(&usable, &resource_request->size, candidate->tasks, &part);
    return complete_candidate(master, framework_role, source, &part, candidate);
}

static bool is_worth_offering(const struct master *master,
                              const struct framework_role *framework_role,
                              const struct resources *part)
{
    bool has_exclusive = false;
    for (size_t i = 0; i < part->count; i++)
        has_exclusive |= !resource_kind_is_shared(part->items[i].kind);
    return has_exclusive &&
           min_allocatable_is_met(allocator_minimum_for(master->allocator, framework_role), part);
}

/* Returns why quota allows none of the cpus or memory that `part` lacks, if that is so. Without
 * this check, a role that may have no more cpus would be offered all the cluster's memory. A
 * framework that has set its own minimum has said what is of use to it, and is exempt. */
static enum quota_cut lacks_essentials(const struct master *master,
                                       const struct framework_role *framework_role,
                                       const struct resources *part, enum quota_rule rule)
{
    static const char *const essentials[] = { "cpus", "mem" };
    AUTO_RESOURCES struct resources least = { 0 };
    for (size_t i = 0; !framework_role->min_allocatable && i < COUNT_OF(essentials); i++) {
        if (!resources_amount(part, essentials[i]))
            resources_put_scalar(&least, essentials[i], 1);
    }
    return quota_trim(master, framework_role->account.role, &least, rule);
}

static enum obstacle fit_all(const struct master *master,
                             const struct framework_role *framework_role,
                             struct offer_source source, struct candidate_offer *candidate)
{
    /* A filter that blocks all that is available blocks any part of it, and is quick to find. */
    if (filters_blocking(master, framework_role, source.available))
        return source.available->count ? OBSTACLE_FILTER : OBSTACLE_BUSY;
    AUTO_RESOURCES struct resources part =
        eligibility_usable_resources(framework_role, source.available);
    if (!is_worth_offering(master, framework_role, &part))
        return resources_amount(&part, "cpus") || resources_amount(&part, "mem")
                   ? OBSTACLE_BELOW_MINIMUM
                   : OBSTACLE_BUSY;
    enum quota_rule rule = source.only_for_guarantees ? UP_TO_GUARANTEE : BESIDE_GUARANTEES;
    enum quota_cut cut = quota_trim(master, framework_role->account.role, &part, rule);
    enum quota_cut lack = lacks_essentials(master, framework_role, &part, rule);
    candidate->was_cut = (cut || lack) && !source.only_for_guarantees;
    if (lack || (cut && !is_worth_offering(master, framework_role, &part)))
        return obstacle_of(lack ? lack : cut);
    return complete_candidate(master, framework_role, source, &part, candidate);
}

enum obstacle eligibility_fit(const struct master *master,
                              const struct framework_role *framework_role,
                              struct offer_source source, struct candidate_offer *candidate)
{
    if (!framework_role->resource_request_count)
        return fit_all(master, framework_role, source, candidate);
    /* If no request fits, OBSTACLE_BUSY prevails, because it lets the caller earmark. */
    enum obstacle result = OBSTACLE_SATISFIED;
    for (size_t i = 0; result && i < framework_role->resource_request_count; i++) {
        enum obstacle obstacle = eligibility_fit_request(
            master, framework_role, &framework_role->resource_requests[i], source, candidate);
        if (!obstacle || obstacle == OBSTACLE_BUSY || result == OBSTACLE_SATISFIED)
            result = obstacle;
    }
    return result;
}

double resource_request_coverage(const struct resource_request *resource_request,
                                 const struct resources *there)
{
    double least = INFINITY;
    for (size_t i = 0; i < resource_request->size.count; i++) {
        const char *name = resource_request->size.items[i].kind->name;
        least = MIN(least, (double)resources_amount(there, name) /
                               (double)resources_amount(&resource_request->size, name));
    }
    return least;
}
