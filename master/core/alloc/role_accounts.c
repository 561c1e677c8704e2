#include "master/core/alloc/role_accounts.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/roles.h"

/* The parent of the user's seats in that role. The caller releases it. */
static struct sharer *acquire_user(struct master *master, const struct role *role, const char *user)
{
    const struct role *configured = role_nearest_configured(role);
    struct sharer *common =
        configured ? NULL : sharer_acquire(master, &master->allocator->root, "*");
    struct sharer *users = sharer_acquire(master, configured ? configured->sharer : common, ".");
    struct sharer *sharer = sharer_acquire(master, users, user);
    sharer_release(master, users);
    if (common)
        sharer_release(master, common);
    return sharer;
}

void roles_move_seats(struct master *master)
{
    ORDERED_SET_EACH (role, &master->allocator->roles, const struct role) {
        LIST_EACH (leaf, &role->leaves, struct sharer, role_link) {
            struct sharer *parent = acquire_user(master, role, leaf->parent->name);
            fairness_move(master, leaf, parent);
            sharer_release(master, parent);
        }
    }
    quota_recount_invented(master);
}

struct seat seat_take(struct master *master, const char *role, const char *user,
                      const char *framework_id)
{
    struct seat seat = { role_acquire(master, role) };
    struct sharer *parent = acquire_user(master, seat.role, user);
    /* A framework may have several seats beneath one parent. No role has a space in it. */
    AUTO_FREE char *name = xasprintf("%s %s", framework_id, role);
    seat.leaf = sharer_acquire(master, parent, name);
    list_append(&seat.role->leaves, &seat.leaf->role_link);
    sharer_release(master, parent);
    return seat;
}

void seat_leave(struct master *master, struct seat *seat)
{
    if (seat->leaf)
        sharer_release(master, seat->leaf);
    role_release(master, seat->role);
    *seat = (struct seat){ 0 };
}

static void charge_role(struct master *master, struct role *role, const struct resources *resources,
                        enum direction direction)
{
    for (struct role *each = role; each; each = each->parent)
        amounts_change(&each->held, resources, direction);
    quota_charge(master, role, resources, direction);
}

void seat_charge(struct master *master, struct seat seat, const struct resources *resources,
                 enum direction direction)
{
    fairness_charge(master, seat.leaf, resources, direction);
    charge_role(master, seat.role, resources, direction);
}

void seat_allocate(struct master *master, struct seat seat, const struct resources *offered)
{
    fairness_allocate(master, seat.leaf, offered);
    charge_role(master, seat.role, offered, ACQUIRE);
}
