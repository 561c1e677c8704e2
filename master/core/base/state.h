/* The master's model of the cluster, which every file of the core and the views may read.
 *
 * Each member has one writer, which is named in the comment above its group: a file, or a folder
 * that owns its state as a whole. `make lint` compiles every file with all other members made
 * const. The allocator, the blacklist and the credentials keep the rest of their state behind the
 * pointers here, in structs that only their own folders can see. Only the timers, the journal and
 * the random generator have no single writer: every file uses them through their own functions. */
#pragma once

#include "common/base/histogram.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/multimap.h"
#include "common/base/ordered_set.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/base/units.h"
#include "common/base/user_history.h"
#include "common/resources/convert.h"
#include "master/core/interface/config.h"
#include "master/core/interface/io.h"

/* A peer is one authenticated connection. */
struct peer {
    /* Written by base/peers.c. */
    struct identity identity;
    void *connection; /* NULL once closed */
    uint64_t serial;
    bool over_http;
    struct list waiting_frames; /* that wait for a commit */
    size_t barriers;            /* the waiting frames that nothing may overtake */
    struct link link;           /* in master.waiting_peers or master.closed_peers */
    struct link run_link;       /* in master.peers_by_run, if it showed a task's credential */
    uint64_t pings;             /* sent to its agent */

    /* Written by cluster/sessions.c. */
    struct timer expiry;
    const char *close_reason; /* set by session_close_soon */

    /* Written by cluster/agents.c. */
    struct agent *agent; /* once it has registered */
    bool was_removed;    /* its agent has been removed */

    /* Written by cluster/framework_lifecycle.c. */
    struct framework *framework; /* once it has subscribed */

    /* Written by cluster/clones.c. */
    uint64_t pongs;
    struct waiting_registration *waiting_registration; /* while its registration waits */

    /* Written by cluster/relay.c. */
    struct list relays;
    struct link reader_link; /* in the `readers` of the task whose output it is part way through */
};

enum agent_state { AGENT_CONNECTED, AGENT_DISCONNECTED, AGENT_UNREACHABLE };

/* A hold is a reason why an agent's resources are not offered. Each is set and lifted by itself. */
enum hold {
    /* These are set on a machine, for every agent that it has or will have. */
    HOLD_BLACKLISTED_BY_HAND,
    HOLD_BLACKLISTED_AUTOMATICALLY,
    HOLD_DRAINED,
    HOLD_DOWN,
    /* These are set on one agent. */
    HOLD_AWAY,
    HOLD_AGENT_ERROR,
    HOLD_KINDS
};

enum { MACHINE_HOLD_KINDS = HOLD_AWAY };

/* A machine is a hostname. It carries whatever must outlast an agent, or cover several. */
struct machine {
    /* Written by base/machines.c. */
    char *name; /* in lower case, without a final dot */
    uint64_t serial;
    struct list agents;
    size_t present_agents; /* those that are not unreachable */
    struct link unused_link;

    /* Written by alloc/. */
    char *holds[MACHINE_HOLD_KINDS];

    /* Written by blacklist/. */
    struct machine_blacklist *blacklist; /* NULL until it first has a host record */

    /* Written by reservations/reservation_sets.c. */
    struct list away_sets; /* left by agents that were removed */

    /* Written by cluster/maintenance.c. */
    PlanRow *plan; /* NULL if it is neither drained nor scheduled for maintenance */
    struct link scheduled_link;
    struct link leaving_link;
};

struct agent {
    /* Written by cluster/agents.c. */
    char *id;
    char *address; /* hostname:port, in lower case */
    char *ip;
    char *software;
    char *key_digest;
    bool applies_host_settings; /* see Registration in mezzo.proto */
    AgentInfo *info;
    AgentInfo *as_typed; /* with the attributes of attributes_as_typed; NULL if they are the same */
    uint64_t serial;
    struct peer *peer;
    enum agent_state state;
    bool reported; /* it has told this master what it runs, or was marked unreachable */
    int64_t registered_ms;
    int64_t unreachable_ms;
    bool was_stored_unreachable; /* and has been silent since this master started */

    /* Written by cluster/liveness.c. */
    int64_t missed_pings;
    struct timer liveness;
    struct link removal_link;

    /* Written by cluster/mass_silence.c. */
    int64_t spared_until_ms; /* 0 unless it fell silent together with most others */
    struct link spared_link;

    /* Written by cluster/clones.c. */
    struct list waiting_registrations;
    char *clone_address; /* of the copy that was last refused; or NULL */
    int64_t clone_refused_ms;

    /* Written by cluster/stamps.c. */
    int64_t stamp;
    uint64_t stamp_ticket;

    /* Written by cluster/takeover.c. */
    char *lost_runs; /* AgentRow describes this and `returned_runs` */
    char *returned_runs;
    bool has_unknown_tasks; /* it has not reported to this leader, even if marked unreachable */

    /* Written by cluster/tasks.c. */
    struct list tasks;         /* executors too */
    struct list executors;     /* those that may still be alive */
    struct list deferred_ends; /* tasks, by `agent_link`: see stamp_defers_end */

    /* Written by cluster/reconcile.c. */
    struct list reconciliations;

    /* Written by cluster/relay.c. */
    struct list relays;

    /* Written by base/announcements.c. */
    bool is_announced;

    /* Written by base/machines.c. */
    struct machine *machine;
    struct link machine_link;

    /* Written by base/backlogs.c. */
    struct list backlog_parts; /* oldest first */
    size_t backlog_bytes;

    /* Written by reservations/reservation_sets.c. */
    struct reservation_set *reservations;
    uint64_t conversion_ticket; /* of the last change to that set */

    /* Written by alloc/. */
    struct resources total; /* what the agent says it has, with its reservations and volumes */
    struct resources used;  /* without shared volumes, as is `offered` */
    struct resources offered;
    char *holds[HOLD_KINDS];
    struct list offers; /* oldest first */
    struct agent_allocation *allocation;

    /* Written by blacklist/. */
    struct agent_blacklist *blacklist;
};

/* A reservation set has the dynamic reservations and volumes of one agent of a host. */
struct reservation_set {
    /* Written by reservations/reservation_sets.c. */
    char *key; /* of its rows, which never changes; NULL until it is first stored */
    uint64_t serial;
    struct agent *agent;   /* NULL while it is away */
    struct link away_link; /* in its machine's `away_sets` */
    char *agent_id;        /* like the next two, of the agent that has the set, or had it last */
    char *hostname;
    uint32_t port;
    char *key_digest;           /* set only while the set is away */
    struct resources converted; /* whether or not the agent has room for them */

    /* Written by alloc/. */
    struct list reservers;

    /* Written by reservations/volumes.c. */
    struct list volumes;
};

struct volume {
    /* Written by reservations/volumes.c. */
    char *id; /* of its row */
    struct reservation_set *set;
    char *owner;
    bool is_personal;   /* its directory is kept for its owner, not given to the first to use it */
    char *task_user;    /* the first other user as whom its owner ran a task on it; may be NULL */
    char *made_through; /* the id of the framework or run through which it was made; or NULL */
    Resource *resource;
    uint64_t serial;
    struct link link;
    bool is_destroyed; /* its data has yet to be deleted */
    bool wipes_all;    /* the deletion covers files of others than the owner and `task_user` */
    uint64_t attempt;
    char *problem;
    struct timer retry;
};

/* A user is the person for whose share a framework's work counts. */
struct user {
    /* Written by base/users.c. */
    char *name;
    size_t references;

    /* Written by cluster/frameworks.c. */
    size_t extra_roles;

    /* Written by cluster/framework_lifecycle.c. */
    struct list absent_frameworks; /* those that have a failover timeout, and no scheduler */

    /* Written by cluster/operation_status.c. */
    size_t operations;

    /* Written by cluster/reconcile.c. */
    size_t reconciliations;

    /* Written by alloc/. */
    uint64_t yield_mark;
    bool has_wasted_offer;   /* since the last offer that was used */
    int64_t silent_since_ms; /* these two bound the latest series of offers that timed out */
    int64_t silent_until_ms;
    struct framework_role *long_earmark; /* the one whose earmark timeout may grow; or NULL */
};

struct framework {
    /* Written by cluster/frameworks.c. */
    char *id;
    char *owner;
    char *principal; /* whose secret its scheduler showed; or NULL */
    char *instance;
    FrameworkInfo *info;
    uint64_t serial;
    struct user *user;
    size_t extra_roles;
    int64_t registered_ms;
    int64_t removed_ms; /* 0 while it lives */
    struct link removed_link;
    int64_t told_lost_ms; /* FrameworkRow describes this and `lost_track` */
    bool lost_track;
    bool named_root;         /* its scheduler did, and `info` has the user that is meant */
    bool predates_master;    /* its id is from before this master started */
    bool is_unverified;      /* only its scheduler has said that the id is its own */
    Attachment *attachment;  /* of its last subscription; may be NULL */
    FrameworkAccess *access; /* NULL until its scheduler has subscribed under this version */

    /* Written by cluster/framework_lifecycle.c. */
    struct peer *peer;
    bool may_be_cut_off;  /* its connection broke, and it has had no extra time for that */
    bool is_stalled;      /* its scheduler is connected, but has much to catch up on */
    int64_t return_by_ms; /* while it is disconnected, on the clock of the timers */
    struct timer timer;   /* heartbeats while connected, otherwise the failover timeout */
    struct link absent_link;

    /* Written by cluster/tasks.c. */
    struct map tasks_by_id;
    struct list tasks; /* executors too */

    /* Written by cluster/operation_status.c. */
    struct map operations_by_id;
    struct list operations;

    /* Written by cluster/reconcile.c. */
    struct map reconciliations_by_task;
    struct list reconciliations;
    bool has_asked_for_all; /* while agents had yet to report */

    /* Written by base/announcements.c. */
    bool is_announced;
    struct link change_link;

    /* Written by alloc/. */
    struct framework_role **roles;
    size_t role_count;
    struct resources used; /* amounts, as is `offered` */
    struct resources offered;
    struct list offers;
    unsigned unanswered; /* offers in a row that timed out */
    struct framework_allocation *allocation;

    /* Written by blacklist/. */
    struct framework_blacklist *blacklist;
};

/* A role account is where an offer or a task is charged. A zeroed struct is no account. */
struct role_account {
    /* Written by alloc/. */
    struct role *role;
    struct drf_node *leaf;
};

/* A task is one run, from its launch until it drops out of the history.
 *
 * A custom executor holds resources, is killed and is lost just as a task is, so it is one of these
 * too. Its framework cannot name it as a task, and hears only of its end, as a FAILURE.
 *
 * `row` is what is stored, and its `state` is the newest known. Its flags keep their stored names:
 *   vacated      Its processes are gone, so its resources are released.
 *   written_off  The master has ended it, as far as the framework is concerned. From then on the
 *                master kills whatever is left, and acknowledges the agent's updates itself.
 *   untold       The framework has yet to be notified of that end.
 *   completed    Nothing is left to do, and it is in the history. */
struct task {
    /* Written by cluster/tasks.c. */
    TaskRow row; /* with strings of its own */
    struct resources resources;
    uint64_t serial;
    struct agent *agent;           /* NULL once completed, or if the agent was removed */
    struct framework *framework;   /* NULL once completed, or if the framework no longer knows it */
    uint64_t ticket;               /* of its last write */
    uint64_t epoch;                /* of its launch; not stored */
    CheckStatusInfo *check_status; /* the newest; NULL if it has no check */
    TaskExtras *extras;            /* may be NULL */
    int64_t kill_grace_ms;         /* -1 for the task's own */
    bool ended_with_remark;        /* see Outcome in mezzo.proto; not stored */
    struct link agent_link;
    struct link framework_link;
    struct link id_link;
    struct link executor_link;
    struct link history_link;
    struct link unsaved_link;

    /* Written by cluster/status_updates.c. */
    TaskState told;    /* the state last forwarded to the framework */
    bool has_returned; /* after its agent was unreachable */
    uint8_t *end_uuid; /* of an end that was forwarded, but that the master acknowledged itself */
    struct pending_update *pending; /* awaiting the framework's acknowledgement; or NULL */
    uint32_t acknowledged;          /* the sequence number of the last acknowledged update */
    char *activity;                 /* see Activity in mezzo.proto */
    struct link stuck_link;

    /* Written by cluster/relay.c. */
    struct list readers;   /* the peers that are part way through its output */
    int64_t read_until_ms; /* for readers that have no lasting connection, or follow many tasks */

    /* Written by base/announcements.c. */
    bool is_announced;
    TaskState announced;

    /* Written by alloc/. */
    bool charged;                /* it is counted in `used` of its agent and its framework */
    struct role_account account; /* while it is charged */
};

/* These are sizes of arrays. Each is above every value that the schemas have. */
enum { TASK_STATES = 16, TASK_REASONS = 48, FRAME_BODIES = 128, CALL_TYPES = 32 };

/* The metrics count from the master's start. */
struct master_metrics {
    /* Written by master.c. */
    int64_t started_ms; /* on the wall clock, as is `certificate_expires_ms` */
    int64_t certificate_expires_ms;
    struct histogram loop_lag;
    struct histogram commit_time;
    int64_t committing_since_ms;

    /* Written by base/announcements.c. */
    uint64_t tasks[TASK_STATES]; /* tasks in each state; for a terminal one, all that reached it */
    uint64_t ends[TASK_STATES][TASK_REASONS]; /* by 1 + the reason, or 0 for none */

    /* Written by dispatch.c. */
    uint64_t frames[FRAME_BODIES];
    uint64_t calls[CALL_TYPES];

    /* Written by base/peers.c. */
    uint64_t refusals;

    /* Written by calls/agent_registration.c. */
    uint64_t agents_joined;

    /* Written by cluster/agent_removal.c. */
    uint64_t agents_removed;
    uint64_t agents_lost;

    /* Written by cluster/tasks.c. */
    struct histogram launch_latency;

    /* Written by alloc/. */
    uint64_t allocation_runs;
    struct histogram offer_latency;
};

struct master {
    /* Shared: every file uses the first three, through their own functions, and each metric has a
     * writer of its own. */
    struct timers timers;
    struct journal journal;
    struct rng rng;
    struct master_metrics metrics;

    /* Written by master.c. */
    struct master_config config;
    struct master_io io;
    char id[UUID_TEXT_SIZE];
    MasterInfo *info;
    char *store_error;
    char *connection_error;
    int64_t started_ms; /* on the clock of the timers */
    int64_t lease_ends_ms;
    bool is_deposed;
    Term *term;
    struct allocator *allocator;
    struct blacklist *blacklist;
    struct credentials *credentials;

    /* Written by base/peers.c. */
    struct ordered_set peers;
    struct multimap peers_by_run;
    struct list waiting_peers;
    struct list closed_peers;

    /* Written by base/machines.c. */
    struct ordered_set machines;
    struct map machines_by_name;
    size_t present_machines; /* those with an agent that is not unreachable */
    struct list unused_machines;

    /* Written by base/users.c. */
    struct map users_by_name;

    /* Written by base/announcements.c. */
    struct list changed_frameworks;

    /* Written by base/audit_log.c. */
    struct ordered_set events;
    struct list cluster_events;
    struct list operator_events;
    struct user_history user_events;

    /* Written by reservations/reservation_sets.c. */
    struct ordered_set reservation_sets;
    struct map reservation_sets_by_key;

    /* Written by reservations/volumes.c. */
    struct ordered_set volumes;

    /* Written by cluster/agents.c. */
    struct ordered_set agents;
    struct map agents_by_id;
    struct map agents_by_address;
    size_t unreported_agents; /* known from the store, and neither back nor unreachable yet */
    uint64_t agents_made;

    /* Written by cluster/liveness.c. */
    struct list removal_queue;
    struct timer removal_pause;

    /* Written by cluster/mass_silence.c. */
    bool most_are_silent; /* as of `silence_counted_ms` */
    int64_t silence_counted_ms;
    struct list spared_agents;

    /* Written by cluster/gone_agents.c. */
    struct map gone_by_id;
    struct list gone;
    struct list forgotten_agents; /* those of `gone_by_id` that may return; oldest first */

    /* Written by cluster/maintenance.c. */
    struct list scheduled_machines;
    struct list leaving_machines; /* whose agents are marked gone once they are drained */

    /* Written by cluster/status_updates.c. */
    struct list stuck_tasks; /* whose agents last said that they cannot die */

    /* Written by cluster/frameworks.c. */
    struct ordered_set frameworks;
    struct map frameworks_by_id;
    struct user_history removed_frameworks;
    uint64_t frameworks_made;

    /* Written by cluster/tasks.c. */
    struct ordered_set tasks;
    struct map tasks_by_run;
    struct multimap tasks_by_id; /* over all frameworks */
    struct user_history history;
    struct list unsaved_tasks;

    /* Written by cluster/stamps.c. */
    uint64_t restored_tasks; /* the last serial that came from the store */
    bool is_outdated;        /* the store has turned out to be an old copy */

    /* Written by cluster/takeover.c. */
    uint64_t inherited_tasks; /* the last serial of the history that an earlier term left */
    struct timer recovery;    /* runs until it is known what each role uses */

    /* Written by cluster/reconcile.c. */
    struct list reconciliations_without_agent;        /* those that name no agent */
    struct multimap reconciliations_by_unknown_agent; /* by the unknown agent that they name */
    struct timer unknown_agent_wait;                  /* runs while such an agent may yet return */

    /* Written by cluster/relay.c. */
    struct ordered_set relays;

    /* Written by cluster/usage_history.c. */
    struct sample *samples;
    uint64_t samples_taken;
};

enum direction { RELEASE = -1, ACQUIRE = 1 };

/* Returns the time in the unit that messages and views use. */
static inline double in_seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

/* Writes or erases one row: JOURNAL_ROW(master, AGENTS, false, .agents = row). */
#define JOURNAL_ROW(master, table, erases, ...)                             \
    journal_write(&(master)->journal, MSG(MasterRecord, SET(erase, erases), \
                                          .row_case = MASTER_RECORD_ROW_##table, __VA_ARGS__))

/* A request is a frame that has passed the checks of the dispatch table. */
struct request {
    /* Constant once it is made. */
    struct master *master;
    struct peer *peer;
    const Frame *frame;
    bool stores_nothing; /* so `done` has no commit to wait for */
};

typedef void request_fn(const struct request *request);
