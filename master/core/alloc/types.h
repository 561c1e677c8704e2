/* The allocator's objects that the rest of the core and the views may read. */
#pragma once

#include "master/core/base/state.h"

/* A role exists while anything refers to it, or to a role beneath it. */
struct role {
    /* Written by alloc/. */
    char *name;
    struct role *parent; /* NULL at the top */
    struct drf_node *drf_node;
    uint64_t serial;
    size_t references;
    size_t frameworks;
    struct list leaves;    /* the DRF nodes of the accounts in this very role */
    struct resources held; /* amounts that it and the roles beneath it use or are offered */
    bool is_listed;        /* in --roles or --weights */

    /* An operator has set these. A limit may be 0, which a bag cannot hold. */
    bool has_weight;
    bool is_stored;
    struct resources guarantees;
    SetRolesQuota *quota; /* NULL if it has none */

    /* These are amounts, of this role and all beneath it. */
    struct resources reserved;
    struct resources consumed;
    struct resources owed_below; /* what it would take to meet the guarantees beneath it */
    struct resources owed;       /* how much more it would take to meet its own */
    struct resources unreserved; /* what this very role uses or is offered without a reservation */
    struct resources idle;       /* the unused reservations that count towards its share */
};

/* A resource request is so many tasks of one size that a framework is waiting to launch. */
struct resource_request {
    /* Written by alloc/. */
    struct resources size;
    char *agent_id; /* NULL for any */
    uint64_t tasks;
    uint64_t offered;
};

/* A framework role is a framework in one of its roles. The allocator makes offers to these. */
struct framework_role {
    /* Written by alloc/. */
    struct framework *framework; /* NULL for one that `masterctl why` has made up */
    struct role_account account;
    bool suppressed;
    struct min_allocatable *min_allocatable; /* NULL for the master's */
    struct constraints *constraints;         /* NULL for none */
    bool takes_gpus;
    bool takes_refined;
    bool takes_shared;
    bool knows_regions;

    struct resource_request *resource_requests;
    size_t resource_request_count; /* 0 if it has stated no demand */

    struct list filters;
    struct filter *visit_filters; /* those on the agent of the visit numbered `filters_visit` */
    uint64_t filters_visit;

    uint64_t passed_in_turn;
    uint64_t search_end; /* in allocator.idle_looks */
    struct link search_link;
    struct link quota_link; /* in allocator.quota_waiters */

    struct agent *earmarked_agent;
    struct link earmark_link;
    double earmarked_fraction;
    uint64_t gave_up_in_turn;
    int64_t earmark_timeout_ms;
    struct timer earmark_timer;
};

struct offer {
    /* Written by alloc/. */
    char *id;
    uint64_t serial;
    struct framework_role *framework_role;
    struct agent *agent;
    struct resources resources;
    uint64_t *requested_tasks; /* for how many tasks of each of the claimant's wishes; or NULL */
    int64_t made_ms;
    struct timer timeout;
    struct link framework_link;
    struct link agent_link;
    struct link overdue_link;
};
