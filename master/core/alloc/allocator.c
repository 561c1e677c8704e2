#include "master/core/alloc/allocator.h"

#include <assert.h>

#include "master/core/alloc/drf.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/hoarding.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/role_settings.h"
#include "master/core/alloc/worklist.h"

struct allocator *allocator_create(const struct master_config *config,
                                   const struct host_filter *host_filter, struct error *err)
{
    struct min_allocatable *min_allocatable =
        min_allocatable_parse(config->min_allocatable_resources, err);
    if (!min_allocatable) {
        error_in_flag(err, "min_allocatable_resources");
        return NULL;
    }
    return NEW(struct allocator, .host_filter = host_filter, .min_allocatable = min_allocatable);
}

void allocator_destroy(struct master *master)
{
    struct allocator *allocator = master->allocator;
    assert(!allocator->offers.count);
    ordered_set_free(&allocator->offers);
    map_free(&allocator->offers_by_id);
    map_free(&allocator->inverse_offers_by_id);
    role_settings_destroy(master);
    drf_destroy(master);
    min_allocatable_destroy(allocator->min_allocatable);
    resources_free(&allocator->used);
    free(allocator);
}

/* ---- Agents */

void allocator_add_agent(struct agent *agent)
{
    agent->allocation = NEW(struct agent_allocation, .agent = agent);
}

static void count_total(struct master *master, const struct resources *total,
                        enum direction direction)
{
    struct allocator *allocator = master->allocator;
    drf_change_capacity(master, total, direction);
    quota_change_reservations(master, total, direction);
    if (!total->count || resources_amount(total, "gpus"))
        return;
    if (direction == ACQUIRE) {
        allocator->agents_without_gpus++;
        return;
    }
    assert(allocator->agents_without_gpus);
    allocator->agents_without_gpus--;
    /* Once every agent has GPUs, none is kept for the frameworks that use them. */
    if (!allocator->agents_without_gpus)
        worklist_add_idle_agents(master);
}

void allocator_count_agent(struct master *master, const struct agent *agent,
                           enum direction direction)
{
    count_total(master, &agent->total, direction);
}

void allocator_set_total(struct master *master, struct agent *agent, struct resources total)
{
    AUTO_RESOURCES struct resources before = agent->total;
    agent->total = total;
    /* The new total is counted first, so that its roles and counts do not pass through zero. */
    if (agent->state != AGENT_UNREACHABLE) {
        count_total(master, &agent->total, ACQUIRE);
        count_total(master, &before, RELEASE);
    }
    worklist_add_agent(master, agent);
}

void allocator_remove_agent(struct master *master, struct agent *agent)
{
    assert(!agent->offers.count);
    timer_stop(&master->timers, &agent->allocation->coalesce_timer);
    filters_clear_agent(master, agent);
    earmarks_drop_agent(master, agent);
    hoarding_clear(master, agent);
    if (agent->state != AGENT_UNREACHABLE)
        count_total(master, &agent->total, RELEASE);
    inverse_offers_drop_agent(master, agent);
    list_remove(&agent->allocation->link);
    for (size_t i = 0; i < HOLD_KINDS; i++)
        free(agent->holds[i]);
    resources_free(&agent->total);
    resources_free(&agent->used);
    resources_free(&agent->offered);
    resources_free(&agent->allocation->free_unreserved);
    free(agent->allocation);
}

/* ---- Holds */

void allocator_set_hold(struct master *master, struct agent *agent, enum hold hold,
                        const char *reason)
{
    replace_string(&agent->holds[hold], reason);
    if (reason) {
        LIST_EACH (offer, &agent->offers, struct offer, agent_link)
            offer_rescind(master, offer);
    }
    worklist_add_agent(master, agent);
}

void allocator_set_machine_hold(struct master *master, struct machine *machine, enum hold hold,
                                const char *reason)
{
    assert((int)hold < MACHINE_HOLD_KINDS);
    replace_string(&machine->holds[hold], reason);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        allocator_set_hold(master, agent, hold, reason);
}

void allocator_apply_machine_holds(struct master *master, struct agent *agent)
{
    for (enum hold hold = 0; (int)hold < MACHINE_HOLD_KINDS; hold++)
        allocator_set_hold(master, agent, hold, agent->machine->holds[hold]);
}

void allocator_forget_machine(struct machine *machine)
{
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++)
        free(machine->holds[i]);
}

/* ---- Reading */

const struct resources *allocator_capacity(const struct master *master)
{
    return &master->allocator->capacity;
}

const struct resources *allocator_used(const struct master *master)
{
    return &master->allocator->used;
}

const struct ordered_set *allocator_offers(const struct master *master)
{
    return &master->allocator->offers;
}

const struct ordered_set *allocator_roles(const struct master *master)
{
    return &master->allocator->roles;
}

double allocator_share(const struct master *master, const struct resources *amounts)
{
    return drf_share(master, amounts);
}
