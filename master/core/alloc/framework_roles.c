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

static struct claimant *create(struct master *master, struct framework *framework, const char *role)
{
    struct claimant *claimant = NEW(struct claimant, framework,
                                    seat_take(master, role, framework->user->name, framework->id));
    claimant->seat.leaf->claimant = claimant;
    claimant->seat.role->frameworks++;
    return claimant;
}

static void destroy(struct master *master, struct claimant *claimant)
{
    LIST_EACH (offer, &claimant->framework->offers, struct offer, framework_link) {
        if (offer->claimant == claimant)
            offer_rescind(master, offer);
    }
    demand_clear(master, claimant);
    filters_clear_claimant(master, claimant);
    list_remove(&claimant->search_link);
    list_remove(&claimant->quota_link);
    fairness_set_tier(master, claimant->seat.leaf, TIERS);
    claimant->seat.leaf->claimant = NULL;
    claimant->seat.role->frameworks--;
    seat_leave(master, &claimant->seat);
    minimums_destroy(claimant->minimums);
    constraints_destroy(claimant->constraints);
    free(claimant);
}

static void set_roles(struct master *master, struct framework *framework, struct role_names roles)
{
    struct claimant **claimants = xcalloc(roles.count, sizeof(struct claimant *));
    for (size_t i = 0; i < roles.count; i++) {
        claimants[i] = framework_claimant(framework, roles.items[i]);
        if (!claimants[i])
            claimants[i] = create(master, framework, roles.items[i]);
    }
    for (size_t i = 0; i < framework->claimant_count; i++) {
        if (!roles_include(roles, framework->claimants[i]->seat.role->name))
            destroy(master, framework->claimants[i]);
    }
    free(framework->claimants);
    framework->claimants = claimants;
    framework->claimant_count = roles.count;
}

static struct minimums *minimums_for(const FrameworkInfo *info, const char *role)
{
    for (size_t i = 0; i < info->n_offer_filters; i++) {
        const FrameworkInfoOfferFiltersEntry *entry = info->offer_filters[i];
        struct error impossible;
        if (text_equal(entry->key, role) && entry->value && entry->value->min_allocatable_resources)
            return minimums_from_message(entry->value->min_allocatable_resources, &impossible);
    }
    return NULL;
}

void claimants_update(struct master *master, struct framework *framework,
                      struct role_names suppressed)
{
    const FrameworkInfo *info = framework->info;
    set_roles(master, framework, framework_roles(info));
    for (size_t i = 0; i < framework->claimant_count; i++) {
        struct claimant *claimant = framework->claimants[i];
        claimant->suppressed = roles_include(suppressed, claimant->seat.role->name);
        minimums_destroy(claimant->minimums);
        claimant->minimums = minimums_for(info, claimant->seat.role->name);
        claimant->takes_gpus = HAS_CAPABILITY(info, GPU_RESOURCES);
        claimant->takes_refined = HAS_CAPABILITY(info, RESERVATION_REFINEMENT);
        claimant->takes_shared = HAS_CAPABILITY(info, SHARED_RESOURCES);
        claimant->knows_regions = HAS_CAPABILITY(info, REGION_AWARE);
    }
    claimants_want_offers(master, framework);
}

void claimants_destroy(struct master *master, struct framework *framework)
{
    set_roles(master, framework, (struct role_names){ 0 });
}

int claimants_check_constraints(const FrameworkInfo *info,
                                const SchedulerOfferConstraints *constraints, struct error *err)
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

void claimants_set_constraints(struct framework *framework,
                               const SchedulerOfferConstraints *constraints, bool strict)
{
    for (size_t i = 0; i < framework->claimant_count; i++) {
        constraints_destroy(framework->claimants[i]->constraints);
        framework->claimants[i]->constraints = NULL;
    }
    for (size_t i = 0; constraints && i < constraints->n_role_constraints; i++) {
        struct claimant *claimant =
            framework_claimant(framework, constraints->role_constraints[i]->key);
        struct error impossible;
        constraints_destroy(claimant->constraints);
        claimant->constraints =
            constraints_compile(constraints->role_constraints[i]->value, strict, &impossible);
    }
}

void allocator_add_framework(struct framework *framework)
{
    framework->allocation = NEW(struct framework_allocation, .framework = framework);
}

void allocator_remove_framework(struct framework *framework)
{
    assert(!framework->claimant_count && !framework->offers.count);
    resources_free(&framework->used);
    resources_free(&framework->offered);
    free(framework->claimants);
    free(framework->allocation);
}

void claimants_deactivate(struct master *master, struct framework *framework)
{
    demand_set(master, framework, NULL);
    LIST_DRAIN (offer, &framework->offers, struct offer, framework_link)
        offer_remove(master, offer);
    inverse_offers_drop_framework(master, framework);
    for (size_t i = 0; i < framework->claimant_count; i++)
        filters_clear_claimant(master, framework->claimants[i]);
}

void claimants_set_suppressed(struct master *master, struct framework *framework,
                              struct role_names roles, bool suppressed)
{
    for (size_t i = 0; i < framework->claimant_count; i++) {
        struct claimant *claimant = framework->claimants[i];
        if (roles.count && !roles_include(roles, claimant->seat.role->name))
            continue;
        claimant->suppressed = suppressed;
        if (!suppressed)
            filters_clear_claimant(master, claimant);
    }
    if (!suppressed) {
        claimants_note_answer(master, framework, ANSWER_REVIVED);
        inverse_offers_renew(master, framework);
    }
    claimants_want_offers(master, framework);
}

void claimants_offer_again(struct master *master, const struct framework *framework)
{
    for (size_t i = 0; i < framework->claimant_count; i++) {
        filters_clear_claimant(master, framework->claimants[i]);
        allocator_search_for(master, framework->claimants[i]);
    }
}
