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
    struct list leaves; /* the DRF nodes of the accounts in this very role */
    bool is_listed;     /* in --roles or --weights */

    /* An operator has set these. The limits stay in `quota`, because a limit may be 0, which a
     * struct resources cannot express. */
    bool has_weight;
    bool is_stored; /* it has a row, which counts as one of its references */
    struct resources guarantees;
    SetRolesQuota *quota; /* NULL if it has none */

    /* These are amounts, of this role and all beneath it. The first is all that their accounts are
     * charged with. quota.h defines "consumed" and "owed". */
    struct resources charged;
    struct resources reserved;
    struct resources consumed;
    struct resources owed_below; /* what it would take to meet the guarantees beneath it */
    struct resources owed;       /* how much more it would take to meet its own */
    struct resources unreserved; /* what this very role uses or is offered without a reservation */
    struct resources idle;       /* the unused reservations that count towards its share */
};

/* A resource request is a number of tasks of one size that a framework is waiting to launch. */
struct resource_request {
    /* Written by alloc/. */
    struct resources size; /* of one task */
    char *agent_id;        /* NULL for any agent */
    uint64_t tasks;        /* not launched yet */
    uint64_t offered;      /* the tasks that outstanding offers have room for */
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
    struct filter *indexed_filters; /* those on the agent that was given to filters_index_agent */
    uint64_t filter_index_serial; /* `indexed_filters` is valid while this equals the allocator's */

    uint64_t rejected_at;    /* the logical time at which a visit last had nothing for it */
    uint64_t search_end;     /* its search ends when allocator.idle_visits reaches this */
    struct link search_link; /* in allocator.searchers */
    struct link quota_link;  /* in allocator.quota_waiters */

    struct agent *earmarked_agent; /* NULL if it has no earmark */
    struct link earmark_link;
    double earmarked_fraction;   /* of one task, from 0 to 1 */
    uint64_t earmark_expired_at; /* the logical time at which its last earmark timed out; or 0 */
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
    uint64_t *requested_tasks; /* the tasks that it has room for, by resource request; or NULL */
    int64_t made_ms;
    struct timer timeout;
    struct link framework_link;
    struct link agent_link;
    struct link overdue_link;
};
