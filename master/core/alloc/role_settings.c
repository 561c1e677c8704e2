#include "master/core/alloc/role_settings.h"

#include <math.h>

#include "master/core/alloc/drf.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/role_accounts.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/access.h"
#include "master/core/base/peers.h"
#include "master/core/interface/acls.h"

#define LEAST_WEIGHT 1e-6
#define MOST_WEIGHT 1e6

enum { MAX_SETTINGS = 1000, MAX_QUOTA_NAMES = 100 };

/* ---- One setting by itself */

static int check_amounts(struct resource_list list, const char *what, struct error *err)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    if (list.count > MAX_QUOTA_NAMES)
        return error_set(err, "it has more than %d %ss", MAX_QUOTA_NAMES, what);
    if (resources_from_list(&bag, list, err) < 0)
        return error_wrap(err, "its %s", what);
    for (size_t i = 0; i < list.count; i++) {
        const Resource *item = list.items[i];
        if (!item->scalar || item->disk || !text_equal(resource_role(item), "*"))
            return error_set(err, "its %s for %s must be a plain amount", what, item->name);
        for (size_t j = 0; j < i; j++) {
            if (text_equal(list.items[j]->name, item->name))
                return error_set(err, "its %s names %s twice", what, item->name);
        }
    }
    return 0;
}

static int check_setting(const SetRolesSetting *setting, struct error *err)
{
    const SetRolesQuota *quota = setting->quota;
    if (check_role(setting->role, err) < 0)
        return -1;
    if (setting->has_weight && !(setting->weight >= LEAST_WEIGHT && setting->weight <= MOST_WEIGHT))
        return error_set(err, "the weight of '%s' must be between %g and %g", setting->role,
                         LEAST_WEIGHT, MOST_WEIGHT);
    if (quota && (check_amounts(RESOURCES_OF(quota, guarantees), "guarantee", err) < 0 ||
                  check_amounts(RESOURCES_OF(quota, limits), "limit", err) < 0))
        return error_wrap(err, "the role '%s'", setting->role);
    return 0;
}

static void apply(struct master *master, struct role *role, const SetRolesSetting *setting)
{
    const SetRolesQuota *quota = setting->quota;
    if (setting->has_weight)
        drf_set_weight(master, role->drf_node, setting->weight);
    role->has_weight |= setting->has_weight;
    if (quota)
        quota_set(master, role, quota->n_guarantees || quota->n_limits ? quota : NULL);
}

/* ---- All of them together */

/* Adds to `sum` the role's own guarantees, or the sum of those beneath it where that is more.
 * `role` is NULL for the cluster. Checks the subtree on the way. */
static int sum_beneath(const struct ordered_set *roles, const struct role *role,
                       struct resources *sum, struct error *err)
{
    AUTO_RESOURCES struct resources below = { 0 };
    ORDERED_SET_EACH (child, roles, const struct role) {
        if (child->parent == role && sum_beneath(roles, child, &below, err) < 0)
            return -1;
    }
    for (size_t i = 0; role && i < below.count; i++) {
        const char *name = below.items[i].kind->name;
        int64_t own = resources_amount(&role->guarantees, name);
        if (own && own < below.items[i].milli)
            return error_set(
                err, "the roles beneath '%s' would be guaranteed %s %s, but it only %s", role->name,
                format_milli(below.items[i].milli).text, name, format_milli(own).text);
    }
    if (role) {
        resources_subtract(&below, &role->guarantees);
        resources_add(&below, &role->guarantees);
    }
    for (size_t i = 0; role && i < below.count; i++) {
        const char *name = below.items[i].kind->name;
        if (below.items[i].milli > quota_limit(role, name))
            return error_set(err, "%s %s would be guaranteed within '%s', whose limit is %s",
                             format_milli(below.items[i].milli).text, name, role->name,
                             format_milli(quota_limit(role, name)).text);
    }
    resources_add(sum, &below);
    return 0;
}

/* sum_beneath takes time with the square of the number of roles, which users can invent. So it is
 * given only those that have guarantees, and the roles above them. */
static int sum_guarantees(const struct master *master, struct resources *sum, struct error *err)
{
    struct ordered_set relevant = { 0 };
    struct map seen = { 0 };
    ORDERED_SET_EACH (role, &master->allocator->roles, struct role) {
        for (struct role *each = role;
             role->guarantees.count && each && !map_get(&seen, each->name); each = each->parent) {
            map_put(&seen, each->name, each);
            ordered_set_add(&relevant, each);
        }
    }
    int result = sum_beneath(&relevant, NULL, sum, err);
    map_free(&seen);
    ordered_set_free(&relevant);
    return result;
}

static int check_against_use(const struct master *master, const struct role *role,
                             struct error *err)
{
    AUTO_RESOURCES struct resources used = resources_copy(&role->consumed);
    ORDERED_SET_EACH (offer, &master->allocator->offers, const struct offer) {
        AUTO_RESOURCES struct resources unreserved = resources_usable_by(&offer->resources, "*");
        if (role_is_within(offer->framework_role->account.role->name, role->name))
            resources_subtract_scalars(&used, &unreserved);
    }
    for (size_t i = 0; i < used.count; i++) {
        const char *name = used.items[i].kind->name;
        if (used.items[i].milli > quota_limit(role, name))
            return error_set(
                err,
                "the role '%s' has %s %s already. With --force the limit is set all the "
                "same, and its tasks run on",
                role->name, format_milli(used.items[i].milli).text, name);
    }
    return 0;
}

/* `before` and `all` are the sums of all guarantees before and after the change. */
static int check_against_cluster(const struct master *master, const SetRoles *change,
                                 const struct resources *before, const struct resources *all,
                                 struct error *err)
{
    for (size_t i = 0; !change->force && i < all->count; i++) {
        const char *name = all->items[i].kind->name;
        int64_t capacity = resources_amount(&master->allocator->capacity, name);
        if (all->items[i].milli > MAX(capacity, resources_amount(before, name)))
            return error_set(
                err,
                "%s %s would be guaranteed in all, and the cluster has %s. With --force "
                "that is set all the same, and other roles get none",
                format_milli(all->items[i].milli).text, name, format_milli(capacity).text);
    }
    for (size_t i = 0; !change->force && i < change->n_settings; i++) {
        const struct role *role =
            map_get(&master->allocator->roles_by_name, change->settings[i]->role);
        if (change->settings[i]->quota && check_against_use(master, role, err) < 0)
            return -1;
    }
    return 0;
}

/* ---- Storing */

static const char *format_amounts(struct resource_list list, struct arena *arena)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < list.count; i++)
        buf_printf(&text, "%s%s:%s", i ? ";" : "", list.items[i]->name,
                   format_milli(llround(list.items[i]->scalar->value * 1000)).text);
    return arena_strdup(arena, text.data);
}

/* A role that has settings keeps one reference to itself. This may free a role that has lost
 * them. */
static void update_stored_reference(struct master *master, struct role *role)
{
    bool was_stored = role->is_stored;
    role->is_stored = role->has_weight || role->quota;
    master->allocator->has_stored_weights |= role->has_weight;
    if (role->is_stored)
        role->references++;
    if (was_stored)
        role_release(master, role);
}

static void save(struct master *master, struct role *role)
{
    AUTO_ARENA struct arena arena = { 0 };
    const SetRolesQuota *quota = role->quota ? role->quota : MSG(SetRolesQuota);
    RoleRow *row =
        MSG(RoleRow, .name = role->name, MAYBE(weight, role->has_weight, role->drf_node->weight),
            .guarantees = format_amounts(RESOURCES_OF(quota, guarantees), &arena),
            .limits = format_amounts(RESOURCES_OF(quota, limits), &arena));
    update_stored_reference(master, role);
    JOURNAL_ROW(master, ROLES, !role->is_stored, .roles = row);
}

int role_settings_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const RoleRow *row = record->roles;
    AUTO_ARENA struct arena arena = { 0 };
    struct resource_list guarantees = { 0 };
    struct resource_list limits = { 0 };
    if (resource_list_parse(&guarantees, text_or(row->guarantees, ""), NULL, &arena, err) < 0 ||
        resource_list_parse(&limits, text_or(row->limits, ""), NULL, &arena, err) < 0)
        return -1;
    const SetRolesSetting *setting =
        MSG(SetRolesSetting, .role = row->name, COPY(weight, row),
            .quota = MSG(SetRolesQuota, LIST(guarantees, guarantees), LIST(limits, limits)));
    if (check_setting(setting, err) < 0)
        return -1;
    bool is_in_use = map_get(&master->allocator->roles_by_name, row->name) != NULL;
    struct role *role = role_acquire(master, row->name);
    apply(master, role, setting);
    update_stored_reference(master, role);
    if (is_in_use)
        role_accounts_regroup(master);
    role_release(master, role);
    return 0;
}

/* ---- Changing */

/* Applies the quota of `change`, and undoes that again if the result is refused. */
static RefusalCode try_change(struct master *master, const SetRoles *change, struct role **roles,
                              struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources before = { 0 };
    SetRolesQuota **earlier = arena_alloc(&arena, change->n_settings * sizeof(SetRolesQuota *));
    sum_guarantees(master, &before, err);
    for (size_t i = 0; i < change->n_settings; i++) {
        earlier[i] = pb_clone(roles[i]->quota, &arena);
        apply(master, roles[i], MSG(SetRolesSetting, .quota = change->settings[i]->quota));
    }
    AUTO_RESOURCES struct resources all = { 0 };
    bool is_coherent = sum_guarantees(master, &all, err) == 0;
    if (is_coherent && check_against_cluster(master, change, &before, &all, err) == 0)
        return 0;
    for (size_t i = change->n_settings; i-- > 0;)
        quota_set(master, roles[i], earlier[i]);
    return is_coherent ? REFUSAL_CODE_CONFLICT : REFUSAL_CODE_INVALID;
}

static RefusalCode change_roles(struct master *master, const SetRoles *change, const char *by,
                                struct error *err)
{
    AUTO_FREE struct role **roles = xcalloc(change->n_settings, sizeof(struct role *));
    for (size_t i = 0; i < change->n_settings; i++)
        roles[i] = role_acquire(master, change->settings[i]->role);
    RefusalCode result = try_change(master, change, roles, err);
    for (size_t i = 0; result == 0 && i < change->n_settings; i++) {
        apply(master, roles[i], change->settings[i]);
        save(master, roles[i]);
        log_info("role changed role=%s by=%s weight=%g quota=%s", roles[i]->name, by,
                 roles[i]->drf_node->weight, roles[i]->quota ? "yes" : "none");
    }
    for (size_t i = 0; i < change->n_settings; i++)
        role_release(master, roles[i]);
    if (result)
        return result;
    role_accounts_regroup(master);
    /* The outstanding offers were made under the old settings. */
    ORDERED_SET_EACH (offer, &master->allocator->offers, struct offer)
        offer_rescind(master, offer);
    return 0;
}

static RefusalCode check_change(const struct request *request, struct error *err)
{
    const SetRoles *change = request->frame->set_roles;
    struct acl_subject asker = access_acl_subject(request->master, request->peer);
    bool is_operator = peer_is_operator(request->peer);
    if (!change->n_settings || change->n_settings > MAX_SETTINGS) {
        error_set(err, "name from 1 to %d roles", MAX_SETTINGS);
        return REFUSAL_CODE_INVALID;
    }
    for (size_t i = 0; i < change->n_settings; i++) {
        const SetRolesSetting *setting = change->settings[i];
        /* A role that --roles no longer has can still be cleared. */
        if (check_setting(setting, err) < 0 ||
            (!map_get(&request->master->allocator->roles_by_name, setting->role) &&
             role_check_allowed(request->master, setting->role, err) < 0))
            return REFUSAL_CODE_INVALID;
        if (((setting->has_weight || !setting->quota) &&
             acls_check(asker, ACL_UPDATE_WEIGHTS, setting->role, is_operator, err) < 0) ||
            (setting->quota &&
             acls_check(asker, ACL_UPDATE_QUOTAS, setting->role, is_operator, err) < 0))
            return REFUSAL_CODE_FORBIDDEN;
    }
    return 0;
}

void on_set_roles(const struct request *request)
{
    struct error err;
    RefusalCode code = check_change(request, &err);
    if (!code)
        code = change_roles(request->master, request->frame->set_roles,
                            request->peer->identity.name, &err);
    if (code)
        request_refuse(request, code, "%s", err.text);
    else
        request_done(request);
}

static int parse_weights(const struct master *master, SetRoles *change, struct arena *arena,
                         struct error *err)
{
    for (char *rest = arena_strdup(arena, master->config.weights); rest;) {
        char *value = text_trim(strsep(&rest, ",\n"));
        if (!*value)
            continue;
        SetRolesSetting *setting = ARENA_MSG(
            arena, SetRolesSetting, .role = text_trim(strsep(&value, "=")), SET(weight, 0));
        if (!value)
            return error_set(err, "expected ROLE=WEIGHT, not '%s'", setting->role);
        if (parse_number(text_trim(value), &setting->weight, err) < 0 ||
            check_setting(setting, err) < 0 || role_check_allowed(master, setting->role, err) < 0)
            return -1;
        PB_APPEND(arena, change, settings, setting);
    }
    return 0;
}

int role_settings_apply_flags(struct master *master, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    SetRoles *change = MSG(SetRoles, SET(force, true));
    for (char *rest = arena_strdup(&arena, master->config.roles); rest;) {
        const char *name = strsep(&rest, ", \t\n");
        if (*name && check_role(name, err) < 0)
            return error_in_flag(err, "roles");
    }
    if (parse_weights(master, change, &arena, err) < 0)
        return error_in_flag(err, "weights");
    if (!change->n_settings)
        return 0;
    if (!master->allocator->has_stored_weights)
        return change_roles(master, change, "--weights", err) ? -1 : 0;
    log_warn("flag ignored flag=--weights reason=there are stored weights remedy=masterctl weight");
    return 0;
}

void role_settings_destroy(struct master *master)
{
    struct allocator *allocator = master->allocator;
    ORDERED_SET_EACH (role, &allocator->roles, struct role) {
        role->has_weight = false;
        quota_set(master, role, NULL);
        update_stored_reference(master, role);
    }
    ordered_set_free(&allocator->roles);
    map_free(&allocator->roles_by_name);
    resources_free(&allocator->owed);
    resources_free(&allocator->free_unreserved);
    resources_free(&allocator->invented_use);
}
