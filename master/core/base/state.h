/* The master's model of the cluster, shared by the files of the core, and read by the views.
 * Each group of members is written by the file named beside it, and read by any. */
#pragma once

#include "common/base/histogram.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/multimap.h"
#include "common/base/ordered_set.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/user_history.h"
#include "common/resources/convert.h"
#include "master/core/master.h"

/* One authenticated connection. (peers.c) */
struct peer {
    struct identity identity;
    void *connection; /* NULL once closed */
    uint64_t serial;
    bool over_http;
    bool was_removed;            /* its agent was */
    struct agent *agent;         /* once it has registered */
    struct framework *framework; /* once it has subscribed */
    struct list held;            /* frames that wait for a commit */
    size_t barriers;             /* those among them that nothing may overtake */
    struct link link;            /* in master.holding_peers or master.closed_peers */
    struct timer expiry;
    struct link run_link; /* in master.peers_by_run, if it logged in as one */

    /* clones.c */
    uint64_t pings; /* sent to its agent */
    uint64_t pongs;
    struct contender *contender; /* while its registration waits */

    /* relay.c */
    struct list relays;
    struct link reader_link; /* in the `readers` of the task whose output it is part way through */
};

enum agent_state { AGENT_CONNECTED, AGENT_DISCONNECTED, AGENT_UNREACHABLE };

/* The reasons why an agent's resources are not offered. Each is set and lifted on its own. */
enum hold {
    /* Set on a machine, for every agent that it has or will have. */
    HOLD_LISTED_BY_HAND,
    HOLD_LISTED_AUTOMATICALLY,
    HOLD_DRAINED,
    HOLD_DOWN,
    /* Set on one agent. */
    HOLD_AWAY,
    HOLD_TROUBLE,
    HOLD_KINDS
};

enum { MACHINE_HOLD_KINDS = HOLD_AWAY };

/* A hostname: whatever is to outlast an agent, or to cover several. (machines.c) */
struct machine {
    char *name; /* in lower case, without a final dot */
    uint64_t serial;
    struct list agents;
    size_t present_agents; /* that are not unreachable */
    char *holds[MACHINE_HOLD_KINDS];
    struct link unused_link;
    struct list away_sets; /* reservation_sets.c */

    /* standings.c */
    struct list standings;
    struct standing *with_cluster; /* may be NULL */
    struct list restrictions;      /* the standings that an offer must be checked against */

    size_t automatic_entries; /* blacklist.c */
    struct link faulty_link;  /* verdicts.c */

    PlanRow *plan; /* plans.c; NULL if it is neither drained nor scheduled */
    struct link scheduled_link;
    struct link leaving_link;
};

enum origin { ORIGIN_OPERATOR, ORIGIN_FRAMEWORK, ORIGIN_AUTOMATIC, ORIGINS };

/* On the blacklist, or in its history. (blacklist.c) */
struct entry {
    EntryRow row; /* with strings of its own */
    enum origin origin;
    uint64_t serial;
    struct standing *standing; /* NULL once it has ended */
    struct timer expiry;
    struct link link; /* in master.automatic_entries or master.ended_entries */
};

/* How a machine stands with one framework, or with the whole cluster. (standings.c) */
struct standing {
    struct machine *machine;
    struct framework *framework; /* NULL for the cluster */
    struct link machine_link;
    struct link framework_link;
    struct link restriction_link;
    int64_t keep_until_ms;
    struct timer ageing;

    struct entry *entries[ORIGINS]; /* blacklist.c */

    /* verdicts.c */
    int64_t last_timeout_ms;
    int64_t returned_ms;     /* from that entry, on the wall clock */
    struct list accusations; /* with the cluster only */

    /* probation.c */
    bool on_probation;
    uint64_t expired_entry; /* the serial of the entry that remembers this */
    uint64_t round;         /* of probation: each trial begins another */
    uint64_t trimmed_round; /* in which this framework had its small offer */
    uint64_t trial;         /* the serial of the task that is being watched */
    struct timer trial_timer;

    /* evidence.c; with a framework only */
    int64_t streak; /* of failures */
    int64_t first_failure_ms;
    int64_t last_failure_ms;
    int64_t longest_failure_ms; /* how long any of them ran */
    char *last_failure;
    uint64_t failed_executor;     /* the serial of the last one that took tasks with it */
    struct resources failed_size; /* of the last failure, with its executor */
    unsigned holds;               /* in this streak */
    struct timer hold;
    int64_t success_ms;
    struct link record_link; /* in the framework's `good_machines` or `failing_machines` */
};

struct agent {
    /* agents.c */
    char *id;
    char *address; /* hostname:port, in lower case */
    char *ip;
    char *software;
    char *key_digest;
    AgentInfo *info;
    uint64_t serial;
    struct peer *peer;
    enum agent_state state;
    bool reported; /* it has told this master what it runs, or has been given up */
    int64_t registered_ms;
    int64_t unreachable_ms;
    bool was_stored_unreachable; /* and has not been heard from since this master started */

    /* liveness.c */
    int64_t missed_pings;
    struct timer liveness;
    int64_t spared_until_ms; /* 0 unless it fell silent together with most others */
    struct link spared_link;
    struct link removal_link;

    /* clones.c */
    struct list contenders;
    char *clone_address; /* of the copy that was last refused; or NULL */
    int64_t clone_refused_ms;

    /* stamps.c */
    int64_t stamp;
    uint64_t stamp_ticket;
    struct list held_verdicts; /* tasks, by `agent_link` */

    /* succession.c */
    char *lost_runs; /* for these two, see AgentRow */
    char *returned_runs;
    bool has_unknown_tasks; /* it has not reported to this leader, even if it was given up */

    bool is_announced; /* changes.c */

    struct machine *machine; /* machines.c */
    struct link machine_link;

    /* verdicts.c */
    char *fault;
    bool may_leave;           /* its next reconnection is planned, or its first to this master */
    int64_t paused_before_ms; /* timers.paused_ms when it last connected */
    int64_t flaps;
    int64_t first_flap_ms;

    struct list inverse_offers; /* inverse_offers.c */
    struct list delays;         /* delays.c */

    /* backlogs.c */
    struct list sendings; /* oldest first */
    size_t sending_bytes;

    /* allocator.c */
    struct resources used; /* neither of these holds shared volumes */
    struct resources offered;
    char *holds[HOLD_KINDS];
    struct link allocation_link; /* in master.changed_agents or master.idle_agents */
    struct timer gathering;
    int64_t declined_since_ms; /* the first decline since a task began or ended here; or 0 */
    int64_t freed_ms;          /* when something was freed that is yet to be looked at; or 0 */
    uint64_t freed_in_turn;    /* master.turns when a task last ended here */

    /* reservations.c */
    struct resources total; /* what the agent says it has, after operations */
    uint64_t conversion_ticket;
    struct reservation_set *reservations; /* reservation_sets.c */

    struct resources spare; /* quota.c */
    struct list savers;     /* saving.c */

    struct list offers;    /* offers.c; oldest first */
    struct list filters;   /* filters.c */
    struct list tasks;     /* tasks.c; executors too */
    struct list executors; /* tasks.c; those among them that may still be alive */
    struct list questions; /* reconcile.c */
    struct list relays;    /* relay.c */
};

enum direction { RELEASE = -1, ACQUIRE = 1 };

static inline void amounts_change(struct resources *amounts, const struct resources *resources,
                                  enum direction direction)
{
    (direction == ACQUIRE ? resources_add_scalars : resources_subtract_scalars)(amounts, resources);
}

/* As messages and views give times. */
static inline double in_seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

/* Each is served only after all of the one before. */
enum tier { TIER_EAGER, TIER_DECLINING, TIER_SILENT, TIERS };

/* A node of the tree in which siblings share fairly. (fairness.c) */
struct sharer {
    char *name;
    struct sharer *parent;
    struct map children;
    size_t references;
    struct link link; /* in master.sharers */

    double weight;
    struct resources held; /* amounts that it and all beneath it use or are offered */
    double share;          /* weighted; up to date while it is ranked */
    uint64_t allocations;
    uint64_t latest_allocations; /* the most that a child had when it was served */

    /* The children with someone beneath them who wants offers, best first. */
    struct ranking {
        struct sharer **items;
        size_t count;
    } rankings[TIERS];
    bool is_ranked[TIERS];

    struct role *role;         /* if it is one */
    struct claimant *claimant; /* if it is one */
    struct link role_link;     /* of a leaf, in its role's `leaves` */
};

/* It exists while anything refers to it, or to a role beneath it. (roles.c) */
struct role {
    char *name;
    struct role *parent; /* NULL at the top */
    struct sharer *sharer;
    uint64_t serial;
    size_t references;
    size_t frameworks;
    struct list leaves;    /* of the seats in this very role */
    struct resources held; /* amounts that it and the roles beneath it use or are offered */
    bool is_listed;        /* in --roles or --weights */

    /* What an operator has set. A limit may be 0, which a bag cannot hold. */
    bool has_weight;
    bool is_stored;
    struct resources guarantees;
    SetRolesQuota *quota; /* NULL if it has none */

    /* quota.c; amounts, of this role and all beneath it */
    struct resources reserved;
    struct resources consumed;
    struct resources owed_below; /* what it would take to meet the guarantees beneath it */
    struct resources owed;       /* and how much more for its own */
    struct resources unreserved; /* what this very role uses or is offered of that */

    struct resources idle; /* reservers.c; the amounts of unused reservations in its share */
};

/* Where something is accounted. A zeroed struct is nowhere. (roles.c) */
struct seat {
    struct role *role;
    struct sharer *leaf;
};

/* Someone whose share frameworks count for. (users.c) */
struct user {
    char *name;
    size_t references;

    /* frameworks.c */
    struct list absent_frameworks; /* that have a failover timeout, and no scheduler */
    size_t extra_roles;

    /* delays.c */
    uint64_t yields_in_visit;
    bool has_wasted_offer; /* since the last that was used */

    /* offers.c; the latest series of offers that were taken back */
    int64_t silent_since_ms;
    int64_t silent_until_ms;

    struct claimant *patient_saver; /* saving.c; may be NULL */
    size_t operations;              /* feedback.c */
    size_t questions;               /* reconcile.c */
};

/* So many tasks of one size that a framework is waiting to launch. (demand.c) */
struct wish {
    struct resources size;
    char *agent_id; /* NULL for any */
    uint64_t tasks;
    uint64_t offered;
};

/* A framework in one of its roles: what the allocator makes offers to. (claimants.c) */
struct claimant {
    struct framework *framework; /* NULL for one that `masterctl why` has made up */
    struct seat seat;
    bool suppressed;
    struct minimums *minimums;       /* NULL for the master's */
    struct constraints *constraints; /* NULL for none */
    bool takes_gpus;
    bool takes_refined;
    bool takes_shared;
    bool knows_regions;

    /* demand.c */
    struct wish *wishes;
    size_t wish_count; /* 0 if it has stated no demand */

    /* filters.c */
    struct list filters;
    struct filter *visit_filters;
    uint64_t filters_visit; /* which those are for */

    /* allocator.c */
    uint64_t passed_in_turn;
    uint64_t search_end; /* in master.idle_looks */
    struct link search_link;
    struct link quota_link; /* in master.quota_waiters */

    /* saving.c */
    struct agent *saving_on;
    struct link saver_link;
    double saved_part;
    uint64_t gave_up_in_turn;
    int64_t patience_ms;
    struct timer patience;
};

struct framework {
    /* frameworks.c */
    char *id;
    char *owner;
    char *principal; /* that its scheduler had the secret of; or NULL */
    char *instance;
    FrameworkInfo *info;
    uint64_t serial;
    struct peer *peer;
    struct claimant **claimants;
    size_t claimant_count;
    int64_t registered_ms;
    int64_t removed_ms;   /* 0 while it lives */
    int64_t told_lost_ms; /* for these two, see FrameworkRow */
    bool lost_track;
    bool predates_master;    /* its id is from before this master started */
    bool is_unverified;      /* only its scheduler has said that the id is its own */
    bool may_be_cut_off;     /* its connection broke, and it has had no extra time for that */
    bool is_stalled;         /* its scheduler is connected, but has much to catch up on */
    Attachment *attachment;  /* of its last subscription; may be NULL */
    FrameworkAccess *access; /* NULL until its scheduler has come in under this version */
    int64_t return_by_ms;    /* while it is disconnected, on the clock of the timers */
    struct timer timer;      /* heartbeats while connected, otherwise the failover timeout */
    struct link removed_link;
    struct user *user;
    struct link absent_link;
    size_t extra_roles;

    struct resources used; /* amounts, as is `offered` */
    struct resources offered;

    /* claimants.c */
    unsigned declines;   /* in a row */
    unsigned unanswered; /* likewise */
    bool is_hungry;      /* the last that it did was to launch, or to ask for offers */
    bool has_launched;   /* since it subscribed */
    int64_t answered_ms; /* when it last answered an offer; or 0 */

    bool is_announced; /* changes.c */
    struct link change_link;

    struct map operations_by_id; /* feedback.c */
    struct list operations;

    /* offers.c */
    struct list offers;
    struct list unsent_offers; /* made in this pass */
    struct link unsent_link;

    /* tasks.c */
    struct map tasks_by_id;
    struct list tasks; /* executors too */

    struct map standings_by_name; /* standings.c */
    struct list standings;
    size_t automatic_entries;  /* blacklist.c */
    struct list good_machines; /* evidence.c; by the time of the last success there */
    struct list failing_machines;
    bool has_accused; /* verdicts.c */

    struct list inverse_offers; /* inverse_offers.c */

    struct map questions_by_task; /* reconcile.c */
    struct list questions;
    bool has_asked_for_all; /* while agents had yet to report */
};

struct offer {
    char *id;
    uint64_t serial;
    struct claimant *claimant;
    struct agent *agent;
    struct resources resources;
    uint64_t *wished; /* for how many tasks of each of the claimant's wishes; or NULL */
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
    struct agent *agent;           /* NULL once completed, or if the agent was removed */
    struct framework *framework;   /* NULL once completed, or if the framework no longer knows it */
    bool charged;                  /* counted in `used` of both */
    struct seat seat;              /* while it is */
    uint64_t ticket;               /* of its last write */
    uint64_t epoch;                /* of its launch; not stored */
    CheckStatusInfo *check_status; /* the newest; NULL if it has no check */
    TaskExtras *extras;            /* may be NULL */
    bool is_announced;             /* changes.c */
    TaskState announced;
    struct link agent_link;
    struct link framework_link;
    struct link id_link;
    struct link executor_link;
    struct link history_link;
    struct link unsaved_link;

    /* relay.c */
    struct list readers;   /* the peers that are part way through its output */
    int64_t read_until_ms; /* for readers that have no lasting connection, or follow many tasks */

    /* updates.c */
    TaskState told;    /* the state last forwarded to the framework */
    bool has_returned; /* after it was given up */
    uint8_t
        *end_uuid; /* of an end that was passed on, but written off before its acknowledgement */
    struct pending_update *pending; /* awaiting the framework's acknowledgement; or NULL */
    uint32_t acknowledged; /* the sequence number of the last one that it did acknowledge */
    int64_t kill_grace_ms; /* -1 for the task's own */
    char *activity;        /* see Activity in mezzo.proto */
};

/* More than there are of each in the schemas. */
enum { TASK_STATES = 16, TASK_REASONS = 48, FRAME_BODIES = 128, CALL_TYPES = 32 };

/* Since the master started. */
struct figures {
    int64_t started_ms; /* on the wall clock, as is the next */
    int64_t certificate_expires_ms;
    uint64_t tasks[TASK_STATES]; /* that are in that state or, if it is terminal, have reached it */
    uint64_t ends[TASK_STATES][TASK_REASONS]; /* by 1 + the reason, or 0 for none */
    uint64_t frames[FRAME_BODIES];
    uint64_t calls[CALL_TYPES];
    uint64_t refusals;
    uint64_t agents_joined;
    uint64_t agents_removed;
    uint64_t agents_lost;
    uint64_t allocation_runs;
    struct histogram offer_latency;
    struct histogram launch_latency;
    struct histogram loop_lag;
    struct histogram commit_time;
    int64_t committing_since_ms;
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
    char *connection_trouble;
    int64_t started_ms;      /* on the clock of the timers */
    uint64_t restored_tasks; /* the last serial that came from the store */

    /* succession.c */
    int64_t lease_ends_ms;
    Term *term;
    uint64_t inherited_tasks; /* the last serial of the history that an earlier term left */
    struct timer learning;    /* runs while what each role uses is not known yet */
    bool is_deposed;

    bool is_outdated; /* stamps.c: the store has turned out to be an old copy */

    /* liveness.c */
    bool most_are_silent; /* as of the next */
    int64_t silence_counted_ms;
    struct list spared_agents;
    struct list removal_queue;
    struct timer removal_pause;

    struct ordered_set peers;
    struct multimap peers_by_run;
    struct list holding_peers;
    struct list closed_peers;

    struct ordered_set agents;
    struct map agents_by_id;
    struct map agents_by_address;
    size_t unreported_agents; /* known from the store, and neither back nor unreachable yet */
    uint64_t agents_made;

    struct ordered_set machines;
    struct map machines_by_name;
    size_t present_machines; /* with an agent that is not unreachable */
    struct list unused_machines;
    struct list scheduled_machines;
    struct list leaving_machines; /* whose agents are given up once they are drained */
    struct map inverse_offers_by_id;
    uint64_t inverse_offers_made;
    struct map gone_by_id;
    struct list gone;
    struct list forgotten_agents; /* those of `gone_by_id` that may return; oldest first */

    /* blacklist.c */
    struct ordered_set entries;
    struct list automatic_entries; /* oldest first, as is the next */
    struct list ended_entries;
    struct user_history ended_user_entries; /* apart, so that they cannot push out the rest */
    uint64_t probation_rounds;
    size_t covered_machines; /* by automatic entries */

    /* verdicts.c */
    struct list faulty_machines;
    struct timer review;
    char *limit_warning;
    int64_t limit_met_ms;
    int64_t limit_logged_ms;

    struct ordered_set frameworks;
    struct map frameworks_by_id;
    struct user_history removed_frameworks;
    struct map users_by_name;
    uint64_t frameworks_made;

    struct ordered_set tasks;
    struct map tasks_by_run;
    struct multimap tasks_by_id; /* over all frameworks */
    struct user_history history;
    struct list unsaved_tasks;

    struct ordered_set offers;
    struct map offers_by_id;
    struct list overdue_offers;
    struct list frameworks_with_unsent_offers;

    /* allocator.c */
    struct list changed_agents; /* to be looked at */
    struct list idle_agents;    /* with free resources that no framework wanted */
    struct list searchers;      /* claimants for which idle agents are being looked at */
    struct list quota_waiters;  /* claimants that quota has kept from something */
    uint64_t idle_looks;
    uint64_t turns;
    bool overdue_needs_look;
    bool quota_eased;
    struct minimums *minimums;
    uint64_t visits;       /* filters.c */
    uint64_t delay_visits; /* delays.c */

    /* fairness.c */
    struct resources capacity; /* amounts, of the agents that are not unreachable */
    struct sharer root;
    struct list sharers;
    size_t ranked_claimants;
    bool ranking_stale;

    size_t agents_without_gpus; /* reservations.c; that are not unreachable */

    struct ordered_set roles;
    struct map roles_by_name;
    bool has_stored_weights;

    /* quota.c */
    size_t roles_with_guarantees;
    struct resources owed;         /* to all of them */
    struct resources invented_use; /* the sum of `unreserved` over the invented roles */
    struct resources spare;        /* free, unreserved, not held back; empty without guarantees */

    struct ordered_set volumes;
    struct ordered_set reservation_sets;
    struct map reservation_sets_by_key;

    /* reconcile.c */
    struct list homeless_questions;     /* that name no agent */
    struct multimap stranger_questions; /* by the unknown agent that they name */
    struct timer stranger_wait;         /* runs while such an agent may yet return */

    struct ordered_set relays;

    struct resources used; /* tasks.c; amounts */
    struct figures figures;
    struct list changed_frameworks; /* changes.c */
    struct ordered_set events;      /* events.c */
    struct list cluster_events;
    struct list operator_events;
    struct user_history user_events;
    struct sample *samples; /* status.c */
    uint64_t samples_taken;

    /* rotation.c */
    RotationRow **rotations; /* oldest first */
    size_t rotation_count;
    uint64_t rotation_ticket; /* of a step that is yet to take effect; or 0 */

    /* tokens.c */
    struct map tokens;
    struct ordered_set token_roster;

    /* credentials.c */
    struct map certificates;
    struct ordered_set certificate_roster;
    struct multimap certificates_by_name;
    struct list revoked_certificates; /* but for agents' */
    struct timer credential_sweep;
};

/* Writes or erases one row: JOURNAL_ROW(master, AGENTS, false, .agents = row). */
#define JOURNAL_ROW(master, table, erases, ...)                             \
    journal_write(&(master)->journal, MSG(MasterRecord, SET(erase, erases), \
                                          .row_case = MASTER_RECORD_ROW_##table, __VA_ARGS__))

/* A frame that has passed the checks of the dispatch table. */
struct request {
    struct master *master;
    struct peer *peer;
    const Frame *frame;
    bool stores_nothing; /* so `done` has no commit to wait for */
};
