#include "master/core/alloc/role_accounts.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/roles.h"

/* Returns the DRF node above the user's accounts in that role. The caller releases it. */
static struct drf_node *acquire_user(struct master *master, const struct role *role,
                                     const char *user)
{
    const struct role *configured = role_nearest_configured(role);
    struct drf_node *common =
        configured ? NULL : drf_node_acquire(master, &master->allocator->root, "*");
    struct drf_node *users =
        drf_node_acquire(master, configured ? configured->drf_node : common, ".");
    struct drf_node *node = drf_node_acquire(master, users, user);
    drf_node_release(master, users);
    if (common)
        drf_node_release(master, common);
    return node;
}

void role_accounts_regroup(struct master *master)
{
    ORDERED_SET_EACH (role, &master->allocator->roles, const struct role) {
        LIST_EACH (leaf, &role->leaves, struct drf_node, role_link) {
            struct drf_node *parent = acquire_user(master, role, leaf->parent->name);
            drf_move(master, leaf, parent);
            drf_node_release(master, parent);
        }
    }
    quota_recount_invented(master);
}

struct role_account role_account_open(struct master *master, const char *role, const char *user,
                                      const char *framework_id)
{
    struct role_account account = { .role = role_acquire(master, role) };
    struct drf_node *parent = acquire_user(master, account.role, user);
    /* A framework may have several accounts beneath one parent. The name is unambiguous because no
     * role has a space in it. */
    AUTO_FREE char *name = xasprintf("%s %s", framework_id, role);
    account.leaf = drf_node_acquire(master, parent, name);
    list_append(&account.role->leaves, &account.leaf->role_link);
    drf_node_release(master, parent);
    return account;
}

void role_account_close(struct master *master, struct role_account *account)
{
    if (account->leaf)
        drf_node_release(master, account->leaf);
    role_release(master, account->role);
    *account = (struct role_account){ 0 };
}

static void charge_role(struct master *master, struct role *role, const struct resources *resources,
                        enum direction direction)
{
    for (struct role *each = role; each; each = each->parent)
        amounts_change(&each->charged, resources, direction);
    quota_charge(master, role, resources, direction);
}

void role_account_charge(struct master *master, struct role_account account,
                         const struct resources *resources, enum direction direction)
{
    drf_charge(master, account.leaf, resources, direction);
    charge_role(master, account.role, resources, direction);
}

void role_account_allocate(struct master *master, struct role_account account,
                           const struct resources *offered)
{
    drf_allocate(master, account.leaf, offered);
    charge_role(master, account.role, offered, ACQUIRE);
}
