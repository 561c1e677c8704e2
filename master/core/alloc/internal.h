/* The allocator's own state, which no file outside this folder can see. */
#pragma once

#include "master/core/alloc/host_filter.h"
#include "master/core/alloc/types.h"

/* A tier is served only after all of the one before. */
enum tier { TIER_EAGER, TIER_DECLINING, TIER_SILENT, TIERS };

/* A node of the tree in which siblings share fairly. */
struct drf_node {
    char *name;
    struct drf_node *parent;
    struct map children;
    size_t references;
    struct link link; /* in allocator.sharers */

    double weight;
    struct resources held; /* amounts that it and all beneath it use or are offered */
    double share;          /* weighted; up to date while it is ranked */
    uint64_t allocations;
    uint64_t latest_allocations; /* the most that a child had when it was served */

    /* The children with someone beneath them who wants offers, best first. */
    struct ranking {
        struct drf_node **items;
        size_t count;
    } rankings[TIERS];
    bool is_ranked[TIERS];

    struct role *role;                     /* if it is one */
    struct framework_role *framework_role; /* if it is one */
    struct link role_link;                 /* of a leaf, in its role's `leaves` */
};

struct agent_allocation {
    struct agent *agent;

    struct link link; /* in allocator.changed_agents or allocator.idle_agents */
    struct timer gathering;
    int64_t declined_since_ms; /* the first decline since a task began or ended here; or 0 */
    int64_t freed_ms;          /* when something was freed that is yet to be looked at; or 0 */
    uint64_t freed_in_turn;    /* allocator.turns when a task last ended here */

    struct resources spare; /* its part of allocator.spare */
    struct list earmarks;   /* framework roles that have an earmark here */
    struct list filters;
    struct list delays;
    struct list inverse_offers;
};

struct framework_allocation {
    struct framework *framework;

    unsigned declines;   /* in a row */
    bool is_launching;   /* the last that it did was to launch, or to ask for offers */
    bool has_launched;   /* since it subscribed */
    int64_t answered_ms; /* when it last answered an offer; or 0 */

    struct list unsent_offers; /* made in this pass */
    struct link unsent_link;
    struct list inverse_offers;
};

struct allocator {
    const struct host_filter *host_filter;
    struct min_allocatable *min_allocatable;
    struct resources used;      /* amounts, of all tasks */
    size_t agents_without_gpus; /* that are not unreachable */

    struct list changed_agents; /* to be looked at */
    struct list idle_agents;    /* with free resources that no framework wanted */
    struct list searchers;      /* framework roles for which idle agents are being looked at */
    struct list quota_waiters;  /* framework roles that quota has kept from something */
    uint64_t idle_looks;
    uint64_t turns;
    bool overdue_needs_look;
    bool quota_eased;
    uint64_t visits; /* calls of filters_visit */
    uint64_t delay_visits;

    struct ordered_set offers;
    struct map offers_by_id;
    struct list overdue_offers;
    struct list frameworks_with_unsent_offers;
    struct map inverse_offers_by_id;
    uint64_t inverse_offers_made;

    struct resources capacity; /* amounts, of the agents that are not unreachable */
    struct drf_node root;
    struct list drf_nodes;
    size_t ranked_framework_roles;
    bool ranking_stale;

    struct ordered_set roles;
    struct map roles_by_name;
    bool has_stored_weights;

    size_t roles_with_guarantees;
    struct resources owed;         /* to all roles together */
    struct resources invented_use; /* the sum of `unreserved` over the invented roles */
    struct resources spare;        /* free, unreserved, not held back; empty without guarantees */
};

static inline void amounts_change(struct resources *amounts, const struct resources *resources,
                                  enum direction direction)
{
    if (direction == ACQUIRE)
        resources_add_scalars(amounts, resources);
    else
        resources_subtract_scalars(amounts, resources);
}
