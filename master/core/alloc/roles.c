#include "master/core/alloc/roles.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/quota.h"

/* Even where stored weights override the flag. */
static bool weights_list(const char *weights, const char *name)
{
    AUTO_FREE char *copy = xstrdup(weights);
    for (char *rest = copy; rest;) {
        char *setting = strsep(&rest, ",\n");
        if (text_equal(text_trim(strsep(&setting, "=")), name))
            return true;
    }
    return false;
}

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
        role->is_listed =
            text_lists(master->config.roles, name) || weights_list(master->config.weights, name);
        role->serial = ordered_set_add(&master->roles, role);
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
        ordered_set_remove(&master->roles, role->serial);
        map_remove(&master->roles_by_name, role->name);
        resources_free(&role->held);
        resources_free(&role->guarantees);
        resources_free(&role->reserved);
        resources_free(&role->consumed);
        resources_free(&role->owed_below);
        resources_free(&role->owed);
        resources_free(&role->unreserved);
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

/* NULL if there is none. */
static const struct role *nearest_configured(const struct role *role)
{
    while (role && !role->has_weight && !role->quota && !role->is_listed)
        role = role->parent;
    return role;
}

bool role_is_invented(const struct role *role)
{
    return !nearest_configured(role) && !text_equal(role->name, "*");
}

const char *role_shares_as(const struct role *role)
{
    const struct role *configured = nearest_configured(role);
    return configured ? configured->name : "*";
}

/* The parent of the user's seats in that role. The caller releases it. */
static struct sharer *acquire_user(struct master *master, const struct role *role, const char *user)
{
    const struct role *configured = nearest_configured(role);
    struct sharer *common = configured ? NULL : sharer_acquire(master, &master->root, "*");
    struct sharer *users = sharer_acquire(master, configured ? configured->sharer : common, ".");
    struct sharer *sharer = sharer_acquire(master, users, user);
    sharer_release(master, users);
    if (common)
        sharer_release(master, common);
    return sharer;
}

void roles_move_seats(struct master *master)
{
    ORDERED_SET_EACH (role, &master->roles, const struct role) {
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

/* Anonymous callers are one user, or they could name as many as they liked. */
const char *sharing_user(const char *owner, const FrameworkInfo *info)
{
    return text_equal(owner, ANONYMOUS_NAME) ? ANONYMOUS_NAME : info->user;
}

const char *framework_sharing_user(const struct framework *framework)
{
    return framework->user->name;
}
