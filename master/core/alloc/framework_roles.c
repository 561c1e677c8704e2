#include "master/core/alloc/framework_roles.h"

#include <assert.h>

#include "master/core/alloc/constraints.h"
#include "master/core/alloc/demand.h"
#include "master/core/alloc/drf.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/role_accounts.h"
#include "master/core/alloc/roles.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"

static struct framework_role *create(struct master *master, struct framework *framework,
                                     const char *role)
{
    struct framework_role *framework_role =
        NEW(struct framework_role, .framework = framework,
            .account = role_account_open(master, role, framework->user->name, framework->id));
    framework_role->account.leaf->framework_role = framework_role;
    framework_role->account.role->frameworks++;
    return framework_role;
}

static void destroy(struct master *master, struct framework_role *framework_role)
{
    LIST_EACH (offer, &framework_role->framework->offers, struct offer, framework_link) {
        if (offer->framework_role == framework_role)
            offer_rescind(master, offer);
    }
    demand_clear(master, framework_role);
    filters_clear_framework_role(master, framework_role);
    list_remove(&framework_role->search_link);
    list_remove(&framework_role->quota_link);
    drf_set_tier(master, framework_role->account.leaf, TIERS);
    framework_role->account.leaf->framework_role = NULL;
    framework_role->account.role->frameworks--;
    role_account_close(master, &framework_role->account);
    min_allocatable_destroy(framework_role->min_allocatable);
    constraints_destroy(framework_role->constraints);
    free(framework_role);
}

static void set_roles(struct master *master, struct framework *framework, struct role_names roles)
{
    struct framework_role **kept = xcalloc(roles.count, sizeof(struct framework_role *));
    for (size_t i = 0; i < roles.count; i++) {
        kept[i] = framework_role_find(framework, roles.items[i]);
        if (!kept[i])
            kept[i] = create(master, framework, roles.items[i]);
    }
    for (size_t i = 0; i < framework->role_count; i++) {
        if (!roles_include(roles, framework->roles[i]->account.role->name))
            destroy(master, framework->roles[i]);
    }
    free(framework->roles);
    framework->roles = kept;
    framework->role_count = roles.count;
}

static struct min_allocatable *min_allocatable_for(const FrameworkInfo *info, const char *role)
{
    for (size_t i = 0; i < info->n_offer_filters; i++) {
        const FrameworkInfoOfferFiltersEntry *entry = info->offer_filters[i];
        struct error impossible;
        if (text_equal(entry->key, role) && entry->value && entry->value->min_allocatable_resources)
            return min_allocatable_from_message(entry->value->min_allocatable_resources,
                                                &impossible);
    }
    return NULL;
}

void framework_roles_update(struct master *master, struct framework *framework,
                            struct role_names suppressed)
{
    const FrameworkInfo *info = framework->info;
    set_roles(master, framework, framework_roles(info));
    for (size_t i = 0; i < framework->role_count; i++) {
        struct framework_role *framework_role = framework->roles[i];
        framework_role->suppressed = roles_include(suppressed, framework_role->account.role->name);
        min_allocatable_destroy(framework_role->min_allocatable);
        framework_role->min_allocatable =
            min_allocatable_for(info, framework_role->account.role->name);
        framework_role->takes_gpus = HAS_CAPABILITY(info, GPU_RESOURCES);
        framework_role->takes_refined = HAS_CAPABILITY(info, RESERVATION_REFINEMENT);
        framework_role->takes_shared = HAS_CAPABILITY(info, SHARED_RESOURCES);
        framework_role->knows_regions = HAS_CAPABILITY(info, REGION_AWARE);
    }
    tiers_update(master, framework);
}

void framework_roles_destroy(struct master *master, struct framework *framework)
{
    set_roles(master, framework, (struct role_names){ 0 });
}

int framework_roles_check_constraints(const FrameworkInfo *info,
                                      const SchedulerOfferConstraints *constraints,
                                      struct error *err)
{
    if (constraints && constraints->n_role_constraints > framework_roles(info).count)
        return error_set(err, "there are offer constraints for more roles than the framework has");
    for (size_t i = 0; constraints && i < constraints->n_role_constraints; i++) {
        const char *role = text_or(constraints->role_constraints[i]->key, "");
        if (!roles_include(framework_roles(info), role))
            return error_set(err,
                             "offer constraints name '%.255s', which is not a role of the "
                             "framework",
                             role);
        struct constraints *compiled =
            constraints_compile(constraints->role_constraints[i]->value, false, err);
        if (!compiled)
            return error_wrap(err, "the offer constraints for '%s'", role);
        constraints_destroy(compiled);
    }
    return 0;
}

void framework_roles_set_constraints(struct framework *framework,
                                     const SchedulerOfferConstraints *constraints, bool strict)
{
    for (size_t i = 0; i < framework->role_count; i++) {
        constraints_destroy(framework->roles[i]->constraints);
        framework->roles[i]->constraints = NULL;
    }
    for (size_t i = 0; constraints && i < constraints->n_role_constraints; i++) {
        struct framework_role *framework_role =
            framework_role_find(framework, constraints->role_constraints[i]->key);
        struct error impossible;
        constraints_destroy(framework_role->constraints);
        framework_role->constraints =
            constraints_compile(constraints->role_constraints[i]->value, strict, &impossible);
    }
}

void framework_roles_add_framework(struct framework *framework)
{
    framework->allocation = NEW(struct framework_allocation, .framework = framework);
}

void framework_roles_remove_framework(struct framework *framework)
{
    assert(!framework->role_count && !framework->offers.count);
    resources_free(&framework->used);
    resources_free(&framework->offered);
    free(framework->roles);
    free(framework->allocation);
}

void framework_roles_deactivate(struct master *master, struct framework *framework)
{
    demand_set(master, framework, NULL);
    LIST_DRAIN (offer, &framework->offers, struct offer, framework_link)
        offer_remove(master, offer);
    inverse_offers_drop_framework(master, framework);
    for (size_t i = 0; i < framework->role_count; i++)
        filters_clear_framework_role(master, framework->roles[i]);
}

void framework_roles_set_suppressed(struct master *master, struct framework *framework,
                                    struct role_names roles, bool suppressed)
{
    for (size_t i = 0; i < framework->role_count; i++) {
        struct framework_role *framework_role = framework->roles[i];
        if (roles.count && !roles_include(roles, framework_role->account.role->name))
            continue;
        framework_role->suppressed = suppressed;
        if (!suppressed)
            filters_clear_framework_role(master, framework_role);
    }
    if (!suppressed) {
        tiers_note_answer(master, framework, ANSWER_REVIVED);
        inverse_offers_renew(master, framework);
    }
    tiers_update(master, framework);
}

void framework_roles_offer_again(struct master *master, const struct framework *framework)
{
    for (size_t i = 0; i < framework->role_count; i++) {
        filters_clear_framework_role(master, framework->roles[i]);
        worklist_search_for(master, framework->roles[i]);
    }
}

SchedulerOfferConstraints *framework_roles_constraints(const struct framework *framework,
                                                       struct arena *arena)
{
    SchedulerOfferConstraints *all = ARENA_MSG(arena, SchedulerOfferConstraints);
    for (size_t i = 0; i < framework->role_count; i++) {
        const struct framework_role *each = framework->roles[i];
        if (each->constraints)
            PB_APPEND(arena, all, role_constraints,
                      ARENA_MSG(arena, SchedulerOfferConstraintsRoleConstraintsEntry,
                                .key = each->account.role->name,
                                .value = BORROW(constraints_message(each->constraints))));
    }
    return all;
}
