#include "master/core/roles.h"

#include "master/core/fairness.h"
#include "master/core/quota.h"

struct role *role_acquire(struct master *master, const char *name)
{
    struct role *role = map_get(&master->roles_by_name, name);
    if (!role) {
        const char *slash = strrchr(name, '/');
        AUTO_FREE char *above = slash ? xstrndup(name, (size_t)(slash - name)) : NULL;
        role = NEW(struct role, xstrdup(name), above ? role_acquire(master, above) : NULL);
        role->sharer = sharer_acquire(master, role->parent ? role->parent->sharer : &master->root,
                                      slash ? slash + 1 : name);
        role->sharer->role = role;
        role->serial = roster_add(&master->roles, role);
        map_put(&master->roles_by_name, role->name, role);
    }
    role->references++;
    return role;
}

void role_release(struct master *master, struct role *role)
{
    while (role && --role->references == 0) {
        struct role *parent = role->parent;
        role->sharer->role = NULL;
        sharer_release(master, role->sharer);
        roster_remove(&master->roles, role->serial);
        map_remove(&master->roles_by_name, role->name);
        resources_free(&role->guarantees);
        resources_free(&role->reserved);
        resources_free(&role->consumed);
        resources_free(&role->owed_below);
        resources_free(&role->owed);
        pb_free(role->quota);
        free(role->name);
        free(role);
        role = parent;
    }
}

int role_check_allowed(const struct master *master, const char *name, struct error *err)
{
    if (check_role(name, err) < 0)
        return -1;
    return !master->config.roles || text_equal(name, "*") || text_lists(master->config.roles, name)
               ? 0
               : error_set(err, "the role '%s' is not among the master's --roles, which are %.500s",
                           name, master->config.roles);
}

struct seat seat_take(struct master *master, const char *role, const char *user,
                      const char *framework_id)
{
    struct seat seat = { role_acquire(master, role) };
    struct sharer *users = sharer_acquire(master, seat.role->sharer, ".");
    struct sharer *frameworks = sharer_acquire(master, users, user);
    seat.leaf = sharer_acquire(master, frameworks, framework_id);
    sharer_release(master, frameworks);
    sharer_release(master, users);
    return seat;
}

void seat_leave(struct master *master, struct seat *seat)
{
    if (seat->leaf)
        sharer_release(master, seat->leaf);
    role_release(master, seat->role);
    *seat = (struct seat){ 0 };
}

void seat_charge(struct master *master, struct seat seat, const struct resources *resources,
                 enum direction direction)
{
    fairness_charge(master, seat.leaf, resources, direction);
    quota_charge(master, seat.role, resources, direction);
}

/* Anonymous callers are one user, or they could name as many as they liked. */
const char *framework_sharing_user(const struct framework *framework)
{
    return text_equal(framework->owner, ANONYMOUS_NAME) ? ANONYMOUS_NAME : framework->info->user;
}
