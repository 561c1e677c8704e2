#include "master/core/alloc/roles.h"

#include <assert.h>

#include "master/core/alloc/drf.h"

/* Returns whether --weights names the role, which counts even where stored weights override it. */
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
    struct allocator *allocator = master->allocator;
    struct role *role = map_get(&allocator->roles_by_name, name);
    if (!role) {
        const char *slash = strrchr(name, '/');
        AUTO_FREE char *above = slash ? xstrndup(name, (size_t)(slash - name)) : NULL;
        role = NEW(struct role, .name = xstrdup(name),
                   .parent = above ? role_acquire(master, above) : NULL);
        role->drf_node =
            drf_node_acquire(master, role->parent ? role->parent->drf_node : &allocator->root,
                             slash ? slash + 1 : name);
        role->drf_node->role = role;
        role->is_listed =
            text_lists(master->config.roles, name) || weights_list(master->config.weights, name);
        role->serial = ordered_set_add(&allocator->roles, role);
        map_put(&allocator->roles_by_name, role->name, role);
    }
    role->references++;
    return role;
}

void role_release(struct master *master, struct role *role)
{
    assert(!role || role->references);
    while (role) {
        role->references--;
        if (role->references)
            return;
        assert(!role->frameworks && !role->leaves.count);
        struct role *parent = role->parent;
        role->drf_node->role = NULL;
        drf_node_release(master, role->drf_node);
        ordered_set_remove(&master->allocator->roles, role->serial);
        map_remove(&master->allocator->roles_by_name, role->name);
        resources_free(&role->charged);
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
    if (!master->config.roles || text_equal(name, "*") || text_lists(master->config.roles, name))
        return 0;
    return error_set(err, "the role '%s' is not among the master's --roles, which are %.500s", name,
                     master->config.roles);
}

const struct role *role_nearest_configured(const struct role *role)
{
    while (role && !role->has_weight && !role->quota && !role->is_listed)
        role = role->parent;
    return role;
}

bool role_is_invented(const struct role *role)
{
    return !role_nearest_configured(role) && !text_equal(role->name, "*");
}

const char *role_shares_as(const struct role *role)
{
    const struct role *configured = role_nearest_configured(role);
    return configured ? configured->name : "*";
}

const struct role *role_find(const struct master *master, const char *name)
{
    return map_get(&master->allocator->roles_by_name, name);
}

const struct role *role_top(const struct role *role)
{
    while (role->parent)
        role = role->parent;
    return role;
}

double role_weight(const struct role *role)
{
    return role->drf_node->weight;
}

struct resources role_allocated(const struct role *role)
{
    struct resources allocated = resources_copy(&role->charged);
    resources_subtract(&allocated, &role->idle);
    return allocated;
}

struct framework_role *framework_role_find(const struct framework *framework, const char *role)
{
    for (size_t i = 0; i < framework->role_count; i++) {
        if (text_equal(framework->roles[i]->account.role->name, role))
            return framework->roles[i];
    }
    return NULL;
}
