#include "master/core/query/role_views.h"

#include "master/core/alloc/allocator.h"
#include "master/core/alloc/reservers.h"
#include "master/core/alloc/roles.h"
#include "master/core/reservations/agent_total.h"
#include "master/core/reservations/volumes.h"

RoleView *role_view(const struct master *master, const struct role *role, struct arena *arena)
{
    const SetRolesQuota *quota = role->quota ? role->quota : MSG(SetRolesQuota);
    struct resource_list consumed = resources_to_list(&role->consumed, REFINED, arena);
    AUTO_RESOURCES struct resources held = role_allocated(role);
    struct resource_list allocated = resources_to_list(&held, REFINED, arena);
    struct resource_list reserved = resources_to_list(&role->reserved, REFINED, arena);
    return ARENA_MSG(arena, RoleView, .name = role->name, .weight = role_weight(role),
                     .share = allocator_share(master, &role->charged),
                     LIST(guarantees, RESOURCES_OF(quota, guarantees)),
                     LIST(limits, RESOURCES_OF(quota, limits)), LIST(consumed, consumed),
                     LIST(allocated, allocated), LIST(reserved, reserved),
                     .frameworks = (uint32_t)role->frameworks, .shares_as = role_shares_as(role));
}

static const char *kind_of(const struct reservation_set *set, const Resource *resource,
                           bool is_missing)
{
    if (is_missing)
        return set->agent ? "missing" : "away";
    return resource_is_reserved_dynamically(resource) ? "dynamic" : "static";
}

/* Finds or adds the row that the resource belongs in. The set's rows begin at `first`. */
static ReservationView *row_for(Listing *listing, size_t first, const struct reservation_set *set,
                                const Resource *resource, bool is_missing, struct arena *arena)
{
    const ResourceReservationInfo *last = resource->reservations[resource->n_reservations - 1];
    const char *kind = kind_of(set, resource, is_missing);
    for (size_t i = first; i < listing->n_reservations; i++) {
        ReservationView *row = listing->reservations[i];
        if (text_equal(row->role, last->role) && text_equal(row->kind, kind) &&
            text_equal(row->principal, last->principal))
            return row;
    }
    PB_APPEND(arena, listing, reservations,
              ARENA_MSG(arena, ReservationView, .agent_id = set->agent_id,
                        .hostname = set->hostname, .port = set->port, .role = last->role,
                        .kind = kind, .principal = last->principal));
    return listing->reservations[listing->n_reservations - 1];
}

void reservation_views_append(Listing *listing, const struct reservation_set *set,
                              struct arena *arena)
{
    enum { TOTAL, USED, MISSING, BAGS };
    const struct agent *agent = set->agent;
    const struct resources none = { 0 };
    AUTO_RESOURCES struct resources missing =
        agent ? agent_total_missing_reservations(agent) : resources_copy(&set->converted);
    const struct resources *bags[BAGS] = { agent ? &agent->total : &none,
                                           agent ? &agent->used : &none, &missing };
    size_t first = listing->n_reservations;
    for (size_t which = 0; which < BAGS; which++) {
        for (size_t i = 0; i < bags[which]->count; i++) {
            if (!bags[which]->items[i].kind->role)
                continue;
            Resource *resource = resource_to_message(&bags[which]->items[i], REFINED, arena);
            ReservationView *row = row_for(listing, first, set, resource, which == MISSING, arena);
            if (which == USED)
                PB_APPEND(arena, row, used, resource);
            else
                PB_APPEND(arena, row, resources, resource);
        }
    }
    for (size_t i = first; i < listing->n_reservations; i++)
        reservers_describe(set, listing->reservations[i], arena);
}

static const char *state_of(const struct volume *volume)
{
    AUTO_RESOURCES struct resources itself = resources_of_message(volume->resource);
    if (volume->is_destroyed)
        return "deleting";
    if (!volume->set->agent)
        return "away";
    if (volume_used_by(volume))
        return "in use";
    return resources_contain(&volume->set->agent->total, &itself) ? "free" : "missing";
}

VolumeView *volume_view(const struct volume *volume, struct arena *arena)
{
    const Resource *resource = volume->resource;
    const struct reservation_set *set = volume->set;
    AUTO_FREE char *directory = volume_directory(resource, ".");
    return ARENA_MSG(arena, VolumeView, .id = resource->disk->persistence->id,
                     .role = resource_role(resource), .agent_id = set->agent_id,
                     .hostname = set->hostname, .port = set->port, .owner = volume->owner,
                     .state = state_of(volume), .resources = BORROW(&volume->resource),
                     .n_resources = 1, .shared = resource->shared != NULL,
                     .directory = arena_strdup(arena, directory), .problem = volume->problem);
}
