#include "master/core/reservations/agent_total.h"

#include "master/core/alloc/allocator.h"

/* Converts in `total` the resource that `made` was made from, or as much of it as there is. */
static void convert_origin(struct resources *total, const struct resource *made)
{
    AUTO_ARENA struct arena arena = { 0 };
    Resource *message = resource_to_message(made, REFINED, &arena);
    AUTO_RESOURCES struct resources origin = resources_of_message(resource_origin(message, &arena));
    AUTO_RESOURCES struct resources lacking = resources_copy(&origin);
    resources_subtract(&lacking, total);
    if (lacking.count && resource_kind_is_whole(made->kind))
        return;
    resources_subtract(total, &origin);
    resources_add_one(total, made);
    if (!lacking.count)
        return;
    struct resource excess = lacking.items[0];
    excess.kind = made->kind;
    resources_subtract(total, &(struct resources){ .items = &excess, .count = 1 });
}

void agent_total_set_base(struct master *master, struct agent *agent, struct resources base)
{
    const struct resources *converted = &agent->reservations->converted;
    /* Volumes get their room first, since they have data. */
    for (size_t i = 0; i < converted->count; i++) {
        if (resource_kind_volume(converted->items[i].kind))
            convert_origin(&base, &converted->items[i]);
    }
    for (size_t i = 0; i < converted->count; i++) {
        if (!resource_kind_volume(converted->items[i].kind))
            convert_origin(&base, &converted->items[i]);
    }
    allocator_set_total(master, agent, base);
}

void agent_total_recount(struct master *master, struct agent *agent)
{
    agent_total_set_base(master, agent, resources_of_list(RESOURCES_OF(agent->info, resources)));
}

struct resources agent_total_converted_after(const struct agent *agent,
                                             const struct resources *consumed,
                                             const struct resources *produced)
{
    struct resources converted = resources_copy(&agent->reservations->converted);
    resources_subtract(&converted, consumed);
    for (size_t i = 0; i < produced->count; i++) {
        if (resource_kind_is_dynamic(produced->items[i].kind))
            resources_add_one(&converted, &produced->items[i]);
    }
    return converted;
}

struct resources agent_total_missing_reservations(const struct agent *agent)
{
    struct resources missing = resources_copy(&agent->reservations->converted);
    resources_subtract(&missing, &agent->total);
    return missing;
}
