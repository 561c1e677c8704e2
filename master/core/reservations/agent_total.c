#include "master/core/reservations/agent_total.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/offer_round.h"
#include "master/core/alloc/quota.h"
#include "master/core/reservations/reservation_sets.h"

void reservations_count_agent(struct master *master, const struct agent *agent,
                              enum direction direction)
{
    fairness_change_capacity(master, &agent->total, direction);
    quota_change_reservations(master, &agent->total, direction);
    if (!agent->total.count || resources_amount(&agent->total, "gpus"))
        return;
    if (direction == ACQUIRE)
        master->agents_without_gpus++;
    else if (--master->agents_without_gpus == 0)
        allocator_search_for_all(master);
}

/* Moves as much as there is of its origin in `total` over to `made`'s kind. */
static void convert_origin(struct resources *total, const struct resource *made)
{
    AUTO_ARENA struct arena arena = { 0 };
    Resource *message = resource_to_message(made, REFINED, &arena);
    AUTO_RESOURCES struct resources origin = resources_of_message(resource_origin(message, &arena));
    AUTO_RESOURCES struct resources lacking = resources_copy(&origin);
    resources_subtract(&lacking, total);
    if (lacking.count && kind_is_whole(made->kind))
        return;
    resources_subtract(total, &origin);
    resources_add_one(total, made);
    if (!lacking.count)
        return;
    struct resource excess = lacking.items[0];
    excess.kind = made->kind;
    resources_subtract(total, &(struct resources){ &excess, 1 });
}

void reservations_set_base(struct master *master, struct agent *agent, struct resources base)
{
    const struct resources *converted = &agent->reservations->converted;
    /* Volumes first, since they hold data. */
    for (int volumes = 1; volumes >= 0; volumes--) {
        for (size_t i = 0; i < converted->count; i++) {
            if ((kind_volume(converted->items[i].kind) != NULL) == volumes)
                convert_origin(&base, &converted->items[i]);
        }
    }
    /* Counted before the old is taken out, so that its roles and counts do not pass through zero.
     */
    struct agent before = { .total = agent->total };
    agent->total = base;
    if (agent->state != AGENT_UNREACHABLE) {
        reservations_count_agent(master, agent, ACQUIRE);
        reservations_count_agent(master, &before, RELEASE);
    }
    resources_free(&before.total);
    allocator_agent_changed(master, agent);
}

void reservations_recount(struct master *master, struct agent *agent)
{
    reservations_set_base(master, agent, resources_of_list(RESOURCES_OF(agent->info, resources)));
}

struct resources reservations_after(const struct agent *agent, const struct resources *consumed,
                                    const struct resources *produced)
{
    struct resources converted = resources_copy(&agent->reservations->converted);
    resources_subtract(&converted, consumed);
    for (size_t i = 0; i < produced->count; i++) {
        if (kind_is_dynamic(produced->items[i].kind))
            resources_add_one(&converted, &produced->items[i]);
    }
    return converted;
}

void reservations_convert(struct master *master, struct agent *agent,
                          const struct resources *consumed, const struct resources *produced)
{
    struct resources converted = reservations_after(agent, consumed, produced);
    resources_free(&agent->reservations->converted);
    agent->reservations->converted = converted;
    reservations_recount(master, agent);
    reservation_set_save(master, agent->reservations);
    agent->conversion_ticket = journal_ticket(&master->journal);
}

struct resources reservations_missing(const struct agent *agent)
{
    struct resources missing = resources_copy(&agent->reservations->converted);
    resources_subtract(&missing, &agent->total);
    return missing;
}
