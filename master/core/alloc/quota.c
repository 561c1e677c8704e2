#include "master/core/alloc/quota.h"

#include <math.h>

#include "master/core/alloc/internal.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/model.h"

static bool is_scalar(const struct resource *resource)
{
    return resource->kind->type == RESOURCE_SCALAR;
}

/* From the role of its reservation upwards, a resource is consumed whether or not it is used. */
static bool is_charged_to(const struct role *role, const struct resource *resource)
{
    return role && !text_equal(role->name, resource->kind->role);
}

static void change_owed_above(struct master *master, const struct role *role,
                              enum direction direction)
{
    struct resources *above = role->parent ? &role->parent->owed_below : &master->allocator->owed;
    amounts_change(above, &role->owed, direction);
    amounts_change(above, &role->owed_below, direction);
}

/* Whatever decides what is owed to a role, or to those above it, may change only between
 * uncount_owed and recount_owed. */
static void uncount_owed(struct master *master, const struct role *role)
{
    if (!role || !master->allocator->roles_with_guarantees)
        return;
    uncount_owed(master, role->parent);
    change_owed_above(master, role, RELEASE);
}

static void recount_owed(struct master *master, struct role *role)
{
    for (; role && master->allocator->roles_with_guarantees; role = role->parent) {
        resources_free(&role->owed);
        role->owed = resources_copy(&role->guarantees);
        resources_subtract(&role->owed, &role->consumed);
        resources_subtract(&role->owed, &role->owed_below);
        change_owed_above(master, role, ACQUIRE);
    }
}

static void charge_unreserved(struct master *master, struct role *role, const struct resource *item,
                              enum direction direction)
{
    resources_adjust(&role->unreserved, item->kind->name, direction * item->milli);
    if (role_is_invented(role))
        resources_adjust(&master->allocator->invented_use, item->kind->name,
                         direction * item->milli);
}

void quota_recount_invented(struct master *master)
{
    struct allocator *allocator = master->allocator;
    resources_free(&allocator->invented_use);
    ORDERED_SET_EACH (role, &allocator->roles, const struct role) {
        if (role_is_invented(role))
            resources_add(&allocator->invented_use, &role->unreserved);
    }
    allocator->quota_eased = true;
}

void quota_charge(struct master *master, struct role *role, const struct resources *resources,
                  enum direction direction)
{
    uncount_owed(master, role);
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource *item = &resources->items[i];
        if (is_scalar(item) && !item->kind->role)
            charge_unreserved(master, role, item, direction);
        for (struct role *each = role;
             is_scalar(item) && !resource_kind_is_shared(item->kind) && is_charged_to(each, item);
             each = each->parent)
            resources_adjust(&each->consumed, item->kind->name, direction * item->milli);
    }
    recount_owed(master, role);
    master->allocator->quota_eased |= direction == RELEASE;
}

void quota_change_reservations(struct master *master, const struct resources *total,
                               enum direction direction)
{
    for (size_t i = 0; i < total->count; i++) {
        const struct resource *item = &total->items[i];
        if (!item->kind->role)
            continue;
        struct role *role = direction == ACQUIRE
                                ? role_acquire(master, item->kind->role)
                                : map_get(&master->allocator->roles_by_name, item->kind->role);
        uncount_owed(master, role);
        for (struct role *each = role; each && is_scalar(item); each = each->parent) {
            resources_adjust(&each->reserved, item->kind->name, direction * item->milli);
            resources_adjust(&each->consumed, item->kind->name, direction * item->milli);
        }
        recount_owed(master, role);
        master->allocator->quota_eased = true;
        if (direction == RELEASE)
            role_release(master, role);
    }
}

void quota_recount_free(struct master *master, struct agent *agent)
{
    struct allocator *allocator = master->allocator;
    if (!allocator->roles_with_guarantees && !agent->allocation->free_unreserved.count)
        return;
    AUTO_RESOURCES struct resources before = agent->allocation->free_unreserved;
    agent->allocation->free_unreserved = (struct resources){ 0 };
    if (allocator->roles_with_guarantees && !agent_first_hold(agent)) {
        AUTO_RESOURCES struct resources unused = agent_free_resources(agent);
        AUTO_RESOURCES struct resources unreserved = resources_usable_by(&unused, "*");
        resources_add_scalars(&agent->allocation->free_unreserved, &unreserved);
    }
    resources_subtract(&allocator->free_unreserved, &before);
    resources_add(&allocator->free_unreserved, &agent->allocation->free_unreserved);
    allocator->quota_eased |= !resources_contain(&before, &agent->allocation->free_unreserved);
}

void quota_set(struct master *master, struct role *role, const SetRolesQuota *quota)
{
    struct allocator *allocator = master->allocator;
    bool was_counting = allocator->roles_with_guarantees > 0;
    bool had_guarantees = role->guarantees.count > 0;
    /* The role counts as having guarantees during the change, so that what is owed is kept right as
     * the first guarantee comes or the last goes. */
    allocator->roles_with_guarantees++;
    uncount_owed(master, role);
    pb_free(role->quota);
    role->quota = pb_clone(quota, NULL);
    resources_free(&role->guarantees);
    if (quota)
        role->guarantees = resources_of_list(RESOURCES_OF(quota, guarantees));
    recount_owed(master, role);
    if (had_guarantees)
        allocator->roles_with_guarantees--;
    if (!role->guarantees.count)
        allocator->roles_with_guarantees--;
    allocator->quota_eased = true;
    if (was_counting == (allocator->roles_with_guarantees > 0))
        return;
    ORDERED_SET_EACH (agent, &master->agents, struct agent)
        quota_recount_free(master, agent);
}

const struct role *quota_first_limiter(const struct master *master, const struct role *role)
{
    return role_is_invented(role) ? map_get(&master->allocator->roles_by_name, "*") : role;
}

int64_t quota_use(const struct master *master, const struct role *role, const char *name)
{
    int64_t use = resources_amount(&role->consumed, name);
    if (text_equal(role->name, "*"))
        use += resources_amount(&master->allocator->invented_use, name);
    return use;
}

int64_t quota_limit(const struct role *role, const char *name)
{
    for (size_t i = 0; role->quota && i < role->quota->n_limits; i++) {
        if (text_equal(role->quota->limits[i]->name, name))
            return llround(role->quota->limits[i]->scalar->value * 1000);
    }
    return INT64_MAX;
}

int64_t quota_entitlement(const struct role *role, const char *name)
{
    int64_t sum = 0;
    for (; role; role = role->parent)
        sum += resources_amount(&role->owed, name);
    return sum;
}

bool quota_is_owed(const struct role *role)
{
    bool is_owed = role->owed_below.count > 0;
    for (; role; role = role->parent)
        is_owed |= role->owed.count > 0;
    return is_owed;
}

static int64_t room_beside_guarantees(const struct master *master, const struct role *role,
                                      const char *name)
{
    int64_t owed = resources_amount(&master->allocator->owed, name);
    if (!owed)
        return INT64_MAX;
    int64_t surplus = resources_amount(&master->allocator->free_unreserved, name) - owed;
    return quota_entitlement(role, name) + MAX(surplus, 0);
}

int64_t quota_room(const struct master *master, const struct role *role, const char *name)
{
    int64_t room = room_beside_guarantees(master, role, name);
    for (role = quota_first_limiter(master, role); role; role = role->parent) {
        int64_t limit = quota_limit(role, name);
        if (limit != INT64_MAX)
            room = MIN(room, MAX(limit - quota_use(master, role, name), 0));
    }
    return room;
}

/* Returns how much of `kept` would count against the limit of `role` or, if that is NULL, how much
 * of it is unreserved. */
static int64_t kept_for(const struct resources *kept, const struct role *role, const char *name)
{
    int64_t sum = 0;
    for (size_t i = 0; i < kept->count; i++) {
        const struct resource_kind *kind = kept->items[i].kind;
        if (text_equal(kind->name, name) && is_scalar(&kept->items[i]) &&
            !resource_kind_is_shared(kind) &&
            (!kind->role || (role && !role_is_within(kind->role, role->name))))
            sum += kept->items[i].milli;
    }
    return sum;
}

static int64_t room_under_limits(const struct master *master, const struct role *role,
                                 const struct resource *item, const struct resources *kept)
{
    const char *name = item->kind->name;
    int64_t room = INT64_MAX;
    /* Of an invented role, only what is unreserved counts. */
    bool is_invented = role_is_invented(role);
    if (item->kind->role && is_invented)
        return room;
    for (role = quota_first_limiter(master, role); is_charged_to(role, item); role = role->parent) {
        int64_t limit = quota_limit(role, name);
        if (limit != INT64_MAX)
            room = MIN(room, MAX(limit - quota_use(master, role, name) -
                                     kept_for(kept, is_invented ? NULL : role, name),
                                 0));
    }
    return room;
}

static bool is_guaranteed(const struct role *role, const char *name)
{
    return role && (resources_amount(&role->guarantees, name) || is_guaranteed(role->parent, name));
}

static bool has_quota(const struct role *role)
{
    return role && (role->quota || has_quota(role->parent));
}

static int64_t round_down(const struct resource *item, int64_t milli)
{
    if (milli >= item->milli)
        return item->milli;
    if (resource_kind_is_whole(item->kind))
        return 0;
    return text_equal(item->kind->name, "gpus") ? milli / 1000 * 1000 : milli;
}

static int64_t unreserved_room(const struct master *master, const struct role *role,
                               const char *name, enum quota_rule rule)
{
    if (rule == UP_TO_GUARANTEE && is_guaranteed(role, name))
        return quota_entitlement(role, name);
    return rule == WITHIN_LIMITS ? INT64_MAX : room_beside_guarantees(master, role, name);
}

enum quota_cut quota_trim(const struct master *master, const struct role *role,
                          struct resources *part, enum quota_rule rule)
{
    if (!master->allocator->owed.count && !has_quota(quota_first_limiter(master, role)))
        return NOT_CUT;
    enum quota_cut cut = NOT_CUT;
    struct resources kept = { 0 };
    /* Under one name, the reserved kinds sort last, and should be used first. */
    for (size_t i = part->count; i-- > 0;) {
        struct resource item = part->items[i];
        const char *name = item.kind->name;
        if (is_scalar(&item) && !resource_kind_is_shared(item.kind)) {
            int64_t allowed = round_down(&item, room_under_limits(master, role, &item, &kept));
            int64_t room = item.kind->role ? INT64_MAX
                                           : unreserved_room(master, role, name, rule) -
                                                 kept_for(&kept, NULL, name);
            int64_t left = MIN(allowed, round_down(&item, MAX(room, 0)));
            if (left < item.milli && cut != CUT_BY_LIMIT)
                cut = left == allowed ? CUT_BY_LIMIT : CUT_FOR_GUARANTEES;
            item.milli = left;
        }
        resources_add_one(&kept, &item);
    }
    resources_free(part);
    *part = kept;
    return cut;
}

const struct resources *quota_owed(const struct master *master)
{
    return &master->allocator->owed;
}
