/* The allocator's own state, which no file outside this folder can see. */
#pragma once

#include "master/core/alloc/host_filter.h"
#include "master/core/alloc/types.h"

/* tiers.h says what a tier is. They are served in this order. */
enum tier { TIER_EAGER, TIER_DECLINING, TIER_SILENT, TIERS };

/* A DRF node is a role, a user or an account in the tree that drf.h describes. */
struct drf_node {
    char *name;
    struct drf_node *parent;
    struct map children;
    size_t references;
    struct link link; /* in allocator.drf_nodes */

    double weight;
    struct resources charged;    /* amounts, of all the accounts at or beneath it */
    double share;                /* weighted; up to date while it is ranked */
    uint64_t allocations;        /* how often it was served, which breaks ties */
    uint64_t latest_allocations; /* the most that a child had when it was served */

    /* A ranking has the children with a framework role of that tier at or beneath them, best
     * first. */
    struct ranking {
        struct drf_node **items;
        size_t count;
    } rankings[TIERS];
    bool is_ranked[TIERS];

    struct role *role;                     /* NULL unless the node is a role */
    struct framework_role *framework_role; /* NULL unless the node is the account of one */
    struct link role_link;                 /* of a leaf, in its role's `leaves` */
};

struct agent_allocation {
    struct agent *agent;

    struct link link;            /* in allocator.changed_agents or allocator.idle_agents */
    struct timer coalesce_timer; /* runs while free resources wait for a young offer's answer */
    int64_t declined_since_ms;   /* the first decline since a task began or ended here; or 0 */
    int64_t freed_ms;            /* when a task ended whose resources are not offered yet; or 0 */
    uint64_t released_at;        /* the logical time at which a task last ended here */

    struct resources free_unreserved; /* its part of allocator.free_unreserved */
    struct list earmarks;             /* framework roles that have an earmark here */
    struct list filters;
    struct list hoarding_records;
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

    struct list changed_agents; /* waiting for a visit */
    struct list idle_agents;    /* with free resources that no framework wanted */
    struct list searchers;      /* framework roles for which idle agents are being visited */
    struct list quota_waiters;  /* framework roles that quota has kept from something */
    uint64_t idle_visits;       /* counts the visits that were made for searches */
    bool must_visit_overdue;    /* a framework may have come to want what overdue offers have */
    bool quota_eased;           /* the quota waiters may have room now */

    /* The logical time orders the allocator's events within one millisecond. It advances whenever a
     * visit starts to ask the framework roles afresh, and when an earmark times out. */
    uint64_t logical_time;
    uint64_t filter_index_serial; /* counts the calls of filters_index_agent */
    uint64_t yield_mark;          /* counts the calls of hoarding_mark_yielders */

    struct ordered_set offers;
    struct map offers_by_id;
    struct list overdue_offers;
    struct list frameworks_with_unsent_offers;
    struct map inverse_offers_by_id;
    uint64_t inverse_offers_made;

    struct resources capacity; /* amounts, of the agents that are not unreachable */
    struct drf_node root;
    struct list drf_nodes;
    size_t ranked_framework_roles; /* those that want offers */
    bool ranking_stale;            /* the capacity or a weight has changed */

    struct ordered_set roles;
    struct map roles_by_name;
    bool has_stored_weights;

    size_t roles_with_guarantees;
    struct resources owed;            /* to all roles together */
    struct resources invented_use;    /* the sum of `unreserved` over the invented roles */
    struct resources free_unreserved; /* on agents without a hold; empty without guarantees */
};

/* Adds the scalars of `resources` to `amounts`, or subtracts them. */
static inline void amounts_change(struct resources *amounts, const struct resources *resources,
                                  enum direction direction)
{
    if (direction == ACQUIRE)
        resources_add_scalars(amounts, resources);
    else
        resources_subtract_scalars(amounts, resources);
}

/* Returns the framework role's own minimum, or else the master's. */
static inline const struct min_allocatable *
allocator_minimum_for(const struct allocator *allocator,
                      const struct framework_role *framework_role)
{
    return framework_role->min_allocatable ? framework_role->min_allocatable
                                           : allocator->min_allocatable;
}
