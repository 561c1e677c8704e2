/* The master's model of the cluster, shared by the files of the core and by nothing else.
 * Each group of members is written by the file named beside it, and read by any. */
#pragma once

#include "common/base/groups.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/rng.h"
#include "common/base/roster.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/convert.h"
#include "master/core/master.h"

/* One authenticated connection. (peers.c) */
struct peer {
    struct identity identity;
    void *connection; /* NULL once closed */
    uint64_t serial;
    bool over_http;
    struct agent *agent;         /* once it has registered */
    struct framework *framework; /* once it has subscribed */
    struct list held;            /* frames that wait for a commit */
    size_t barriers;             /* those among them that nothing may overtake */
    struct link link;            /* in master.holding_peers or master.closed_peers */
    struct timer expiry;
    struct list relays; /* (relay.c) */
};

enum agent_state { AGENT_CONNECTED, AGENT_DISCONNECTED, AGENT_UNREACHABLE };

/* The reasons why an agent's resources are not offered. Each is set and lifted on its own. */
enum hold { HOLD_AWAY, HOLD_TROUBLE, HOLD_KINDS };

struct agent {
    /* agents.c */
    char *id;
    char *address; /* hostname:port, in lower case */
    char *ip;
    char *software;
    char *key_digest;
    AgentInfo *info;
    uint64_t serial;
    enum agent_state state;
    struct peer *peer;
    bool reported; /* it has told this master what it runs, or has been given up */
    int64_t registered_ms;
    int64_t unreachable_ms;
    int64_t missed_pings;
    struct timer liveness;

    /* allocator.c */
    struct resources total;
    struct resources used;
    struct resources offered;
    char *holds[HOLD_KINDS];
    struct link allocation_link; /* in master.changed_agents or master.idle_agents */
    struct timer gathering;

    struct list offers;    /* offers.c; oldest first */
    struct list filters;   /* filters.c */
    struct list tasks;     /* tasks.c; executors too */
    struct list executors; /* tasks.c; those among them that may still be alive */
    struct list questions; /* reconcile.c */
    struct list relays;    /* relay.c */
};

/* A framework in one of its roles: what the allocator makes offers to. (frameworks.c) */
struct claimant {
    struct framework *framework;
    char *role;
    bool suppressed;
    struct minimums *minimums; /* NULL for the master's */

    /* filters.c */
    struct list filters;
    uint64_t blocked_in_visit;
};

struct framework {
    /* frameworks.c */
    char *id;
    char *owner;
    char *instance;
    FrameworkInfo *info;
    uint64_t serial;
    struct peer *peer;
    struct claimant **claimants;
    size_t claimant_count;
    int64_t registered_ms;
    int64_t removed_ms; /* 0 while it lives */
    struct timer timer; /* heartbeats while connected, otherwise the failover timeout */
    struct link removed_link;

    /* fairness.c */
    struct resources used; /* scalars only, as is `offered` */
    struct resources offered;
    double share;
    uint64_t allocations;
    unsigned declines; /* in a row */
    bool ranked;

    /* offers.c */
    struct list offers;
    struct list unsent_offers; /* made in this pass */
    struct link unsent_link;

    /* tasks.c */
    struct map tasks_by_id;
    struct list tasks; /* executors too */

    struct map questions_by_task; /* reconcile.c */
    struct list questions;
};

struct offer {
    char *id;
    uint64_t serial;
    struct claimant *claimant;
    struct agent *agent;
    struct resources resources;
    int64_t made_ms;
    struct timer timeout;
    struct link framework_link;
    struct link agent_link;
    struct link overdue_link;
};

/* One run of a task, from its launch until it drops out of the history. (tasks.c)
 *
 * A custom executor holds resources, is killed and is lost just as a task is, so it is one of these
 * too. Its framework cannot name it as a task, and hears only of its end, as a FAILURE. */
struct task {
    /* What is stored, with strings of its own. `state` is the newest known. The flags:
     *   vacated      its processes are gone, so its resources are free
     *   written_off  the master has given the framework its last word on this task; from then on
     *                it kills whatever is left and acknowledges the agent's updates itself
     *   untold       that last word is still waiting for the framework to return
     *   completed    nothing is left to do: it is history */
    TaskRow row;
    struct resources resources;
    uint64_t serial;
    struct agent *agent;         /* NULL once completed, or if the agent was removed */
    struct framework *framework; /* NULL once completed, or if the framework no longer knows it */
    bool charged;                /* counted in `used` of both */
    uint64_t ticket;             /* of its last write */
    struct link agent_link;
    struct link framework_link;
    struct link id_link;
    struct link executor_link;
    struct link history_link;
    struct link unsaved_link;

    /* updates.c */
    TaskState told;        /* the state last forwarded to the framework */
    RunUpdate *pending;    /* awaiting the framework's acknowledgement */
    uint32_t acknowledged; /* the sequence number of the last one that it did acknowledge */
    int64_t kill_grace_ms; /* -1 for the task's own */
    char *activity;        /* see Activity in mezzo.proto */
};

struct master {
    struct master_config config;
    struct master_io io;
    struct timers timers;
    struct journal journal;
    struct rng rng;
    char id[UUID_TEXT_SIZE];
    MasterInfo *info;
    char *store_trouble;

    struct roster peers;
    struct list holding_peers;
    struct list closed_peers;

    struct roster agents;
    struct map agents_by_id;
    struct map agents_by_address;
    size_t unreported_agents; /* known from the store, and neither back nor unreachable yet */
    uint64_t agents_made;

    struct roster frameworks;
    struct map frameworks_by_id;
    struct list removed_frameworks; /* oldest first */
    uint64_t frameworks_made;

    struct roster tasks;
    struct map tasks_by_run;
    struct groups tasks_by_id; /* over all frameworks */
    struct list history;       /* oldest first */
    struct list unsaved_tasks;

    struct roster offers;
    struct map offers_by_id;
    struct list overdue_offers;
    struct list frameworks_with_unsent_offers;

    /* allocator.c */
    struct list changed_agents; /* to be looked at */
    struct list idle_agents;    /* with free resources that no framework wanted */
    bool demand_grew;
    struct minimums *minimums;
    uint64_t visits;

    /* fairness.c */
    struct resources capacity; /* of the agents that are not unreachable; scalars only */
    struct framework **ranking;
    size_t ranked_count;
    bool ranking_stale;

    struct list homeless_questions; /* reconcile.c: those that name no agent */
    struct roster relays;

    /* credentials.c */
    struct map tokens;
    struct roster token_roster;
    struct map certificates;
    struct roster certificate_roster;
    struct groups certificates_by_name;
    struct timer credential_sweep;
};

/* A frame that has passed the checks of the dispatch table. */
struct request {
    struct master *master;
    struct peer *peer;
    const Frame *frame;
    bool stores_nothing; /* so `done` has no commit to wait for */
};
