#include "master/core/base/users.h"

#include <assert.h>

/* The limit on connections bounds the frameworks that have a scheduler. These bound the rest. */
enum { MAX_ABSENT_FRAMEWORKS = 1000, MAX_EXTRA_ROLES = 10000 };

struct user *user_acquire(struct master *master, const char *name)
{
    struct user *user = map_get(&master->users_by_name, name);
    if (!user) {
        user = NEW(struct user, .name = xstrdup(name));
        map_put(&master->users_by_name, user->name, user);
    }
    user->references++;
    return user;
}

void user_release(struct master *master, struct user *user)
{
    assert(user->references);
    user->references--;
    if (user->references)
        return;
    map_remove(&master->users_by_name, user->name);
    if (!master->users_by_name.count)
        map_free(&master->users_by_name);
    free(user->name);
    free(user);
}

/* The master keeps a role for each part of a nested name. */
size_t user_count_extra_roles(struct role_names roles)
{
    enum { FREE_PARTS = 4 };
    size_t parts = roles.count;
    for (size_t i = 0; i < roles.count; i++) {
        for (const char *c = roles.items[i]; *c; c++) {
            if (*c == '/')
                parts++;
        }
    }
    return parts > FREE_PARTS ? parts - FREE_PARTS : 0;
}

int user_check_room(const struct master *master, const char *name,
                    const struct framework *framework, const FrameworkInfo *info, struct error *err)
{
    const struct user *user = map_get(&master->users_by_name, name);
    if (!framework && user && user->absent_frameworks.count >= MAX_ABSENT_FRAMEWORKS &&
        info->failover_timeout > 0)
        return error_set(err,
                         "%s has %d frameworks that wait for their schedulers to return; end some "
                         "with `masterctl teardown`, or set no failover_timeout",
                         name, MAX_ABSENT_FRAMEWORKS);
    size_t before = framework ? framework->extra_roles : 0;
    size_t after = user_count_extra_roles(framework_roles(info));
    if (after > before && (user ? user->extra_roles : 0) - before + after > MAX_EXTRA_ROLES)
        return error_set(err,
                         "the frameworks of %s would have more than %d roles, counting each part "
                         "of a nested one",
                         name, MAX_EXTRA_ROLES);
    return 0;
}

/* Anonymous callers count as one user, or they could name as many users as they liked. */
const char *user_name_for_share(const char *owner, const FrameworkInfo *info)
{
    return text_equal(owner, ANONYMOUS_NAME) ? ANONYMOUS_NAME : info->user;
}
