#include "master/core/alloc/eligibility.h"

#include <math.h>

#include "master/core/alloc/constraints.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/quota.h"
#include "master/core/base/model.h"

/* Where there are rivals, an agent is handed out in about so many turns, to keep the shares level.
 */
enum { TURNS_PER_AGENT = 32, MAX_TASKS_PER_PORTION = 1000 };

struct resources eligible_resources(const struct claimant *claimant,
                                    const struct resources *resources)
{
    struct resources usable = { 0 };
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource_kind *kind = resources->items[i].kind;
        if (!kind->role || (role_is_within(claimant->seat.role->name, kind->role) &&
                            (claimant->takes_refined || !kind_is_refined(kind)) &&
                            (claimant->takes_shared || !kind_is_shared(kind))))
            resources_add_one(&usable, &resources->items[i]);
    }
    return usable;
}

enum obstacle eligibility_by_size(const struct claimant *claimant, const struct wish *wish,
                                  const struct agent *agent)
{
    if (wish && wish->agent_id && !text_equal(wish->agent_id, agent->id))
        return OBSTACLE_CONSTRAINT;
    if (wish && !resources_fit(&agent->total, &wish->size))
        return OBSTACLE_TOO_SMALL;
    AUTO_RESOURCES struct resources usable = eligible_resources(claimant, &agent->total);
    bool has_room = wish ? resources_fit(&usable, &wish->size) > 0
                         : resources_amount(&usable, "cpus") || resources_amount(&usable, "mem") ||
                               usable.count == agent->total.count;
    return has_room ? NO_OBSTACLE : OBSTACLE_RESERVED;
}

/* ---- The agent and the claimant */

static enum obstacle judge_host(const struct master *master, const struct claimant *claimant,
                                const struct agent *agent)
{
    enum host_restriction restriction =
        master->allocator->host_filter->restriction(master, agent, claimant->framework);
    if (restriction == HOST_BLACKLISTED)
        return OBSTACLE_LISTED;
    if (agent_first_hold(agent))
        return agent->holds[HOLD_DRAINED] ? OBSTACLE_DRAINING : OBSTACLE_HELD;
    return restriction == HOST_BACKED_OFF ? OBSTACLE_DOUBTED : NO_OBSTACLE;
}

/* After a takeover, the role's limit may be used up by tasks that no agent has reported yet. */
static bool awaits_recovery(const struct master *master, const struct role *role)
{
    for (; timer_is_running(&master->learning) && role; role = role->parent) {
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

/* One that is still being put together for this agent does not count. */
static bool has_other_offer(const struct framework *framework, const struct agent *agent)
{
    const struct offer *unsent =
        LIST_HEAD_OF(&framework->allocation->unsent_offers, struct offer, framework_link);
    return framework->offers.count || (unsent && unsent->agent != agent);
}

enum obstacle eligibility_of_agent(const struct master *master, const struct claimant *claimant,
                                   const struct agent *agent)
{
    const struct framework *framework = claimant->framework;
    if (!constraints_allow(claimant->constraints, agent->info))
        return OBSTACLE_CONSTRAINT;
    if (!claimant->takes_gpus && master->config.keeps_gpu_agents &&
        master->allocator->agents_without_gpus && resources_amount(&agent->total, "gpus"))
        return OBSTACLE_GPU_AGENT;
    if (!claimant->knows_regions && is_remote(master, agent))
        return OBSTACLE_REGION;
    enum obstacle obstacle = judge_host(master, claimant, agent);
    if (!obstacle && awaits_recovery(master, claimant->seat.role))
        return OBSTACLE_LEARNING;
    if (obstacle || !framework)
        return obstacle;
    if (!framework->peer || claimant->suppressed)
        return framework->peer ? OBSTACLE_SUPPRESSED : OBSTACLE_DISCONNECTED;
    return framework->unanswered && has_other_offer(framework, agent) ? OBSTACLE_UNANSWERED
                                                                      : NO_OBSTACLE;
}

/* ---- What is free */

static enum obstacle obstacle_of(enum quota_cut cut)
{
    return cut == CUT_BY_LIMIT ? OBSTACLE_LIMIT : OBSTACLE_GUARANTEES;
}

static bool is_owed_any(const struct claimant *claimant, const struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource_kind *kind = resources->items[i].kind;
        if (!kind->role && quota_entitlement(claimant->seat.role, kind->name))
            return true;
    }
    return false;
}

static enum obstacle hand_over(const struct master *master, const struct claimant *claimant,
                               struct stock stock, struct resources *part, struct portion *portion)
{
    if (stock.only_for_guarantees && !is_owed_any(claimant, part))
        return OBSTACLE_SATISFIED;
    if (filters_blocking(master, claimant, part))
        return OBSTACLE_FILTER;
    portion->resources = *part;
    *part = (struct resources){ 0 };
    return NO_OBSTACLE;
}

enum obstacle eligibility_carve_wish(const struct master *master, const struct claimant *claimant,
                                     struct wish *wish, struct stock stock, struct portion *portion)
{
    if (wish->offered >= wish->tasks)
        return OBSTACLE_SATISFIED;
    if ((wish->agent_id && !text_equal(wish->agent_id, stock.agent->id)) ||
        !resources_fit(stock.available, &wish->size))
        return OBSTACLE_BUSY;
    AUTO_RESOURCES struct resources usable = eligible_resources(claimant, stock.available);
    uint64_t wanted = MIN(resources_fit(&usable, &wish->size), wish->tasks - wish->offered);
    if (!wanted)
        return OBSTACLE_BUSY;
    enum quota_cut cut = quota_trim(master, claimant->seat.role, &usable, BESIDE_GUARANTEES);
    uint64_t tasks = cut ? MIN(resources_fit(&usable, &wish->size), wanted) : wanted;
    portion->was_cut |= tasks < wanted;
    if (!tasks)
        return obstacle_of(cut);
    if (master->allocator->host_filter->is_on_probation(stock.agent, claimant->framework))
        tasks = 1;
    else if (master->allocator->ranked_claimants > 1)
        tasks = MAX(tasks / TURNS_PER_AGENT, 1);
    portion->wish = wish;
    portion->tasks = MIN(tasks, (uint64_t)MAX_TASKS_PER_PORTION);
    AUTO_RESOURCES struct resources part = { 0 };
    resources_take(&usable, &wish->size, portion->tasks, &part);
    return hand_over(master, claimant, stock, &part, portion);
}

static bool is_worth_offering(const struct master *master, const struct claimant *claimant,
                              const struct resources *part)
{
    bool has_exclusive = false;
    for (size_t i = 0; i < part->count; i++)
        has_exclusive |= !kind_is_shared(part->items[i].kind);
    return has_exclusive &&
           minimums_are_met(claimant->minimums ? claimant->minimums : master->allocator->minimums,
                            part);
}

/* Or else a role that may have no more cpus would be offered all the cluster's memory. A framework
 * that has set its own minimums has said what is of use to it. */
static enum quota_cut lacks_essentials(const struct master *master, const struct claimant *claimant,
                                       const struct resources *part, enum quota_rule rule)
{
    static const char *const essentials[] = { "cpus", "mem" };
    AUTO_RESOURCES struct resources least = { 0 };
    for (size_t i = 0; !claimant->minimums && i < COUNT_OF(essentials); i++) {
        if (!resources_amount(part, essentials[i]))
            resources_put_scalar(&least, essentials[i], 1);
    }
    return quota_trim(master, claimant->seat.role, &least, rule);
}

static enum obstacle carve_all(const struct master *master, const struct claimant *claimant,
                               struct stock stock, struct portion *portion)
{
    /* What blocks everything blocks any part, and is quick to find. */
    if (filters_blocking(master, claimant, stock.available))
        return stock.available->count ? OBSTACLE_FILTER : OBSTACLE_BUSY;
    AUTO_RESOURCES struct resources part = eligible_resources(claimant, stock.available);
    if (!is_worth_offering(master, claimant, &part))
        return resources_amount(&part, "cpus") || resources_amount(&part, "mem")
                   ? OBSTACLE_BELOW_MINIMUM
                   : OBSTACLE_BUSY;
    enum quota_rule rule = stock.only_for_guarantees ? UP_TO_GUARANTEE : BESIDE_GUARANTEES;
    enum quota_cut cut = quota_trim(master, claimant->seat.role, &part, rule);
    enum quota_cut lack = lacks_essentials(master, claimant, &part, rule);
    portion->was_cut = (cut || lack) && !stock.only_for_guarantees;
    if (lack || (cut && !is_worth_offering(master, claimant, &part)))
        return obstacle_of(lack ? lack : cut);
    return hand_over(master, claimant, stock, &part, portion);
}

enum obstacle eligibility_carve(const struct master *master, const struct claimant *claimant,
                                struct stock stock, struct portion *portion)
{
    if (!claimant->wish_count)
        return carve_all(master, claimant, stock, portion);
    enum obstacle telling = OBSTACLE_SATISFIED;
    for (size_t i = 0; telling && i < claimant->wish_count; i++) {
        enum obstacle obstacle =
            eligibility_carve_wish(master, claimant, &claimant->wishes[i], stock, portion);
        if (!obstacle || obstacle == OBSTACLE_BUSY || telling == OBSTACLE_SATISFIED)
            telling = obstacle;
    }
    return telling;
}

double wish_coverage(const struct wish *wish, const struct resources *there)
{
    double least = INFINITY;
    for (size_t i = 0; i < wish->size.count; i++) {
        const char *name = wish->size.items[i].kind->name;
        least = MIN(least, (double)resources_amount(there, name) /
                               (double)resources_amount(&wish->size, name));
    }
    return least;
}
