/* The agent's model, shared by the files of the core and by nothing else. */
#pragma once

#include "agent/core/view.h"
#include "common/base/list.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/user_history.h"

/* A task or an executor. A task in a custom executor has no processes of its own, and nor has the
 * default executor, which is called a pod here. */
struct run {
    RunLaunch *launch;
    char *boot_id; /* when it was received */
    char *gpus;    /* its own; NULL if none */
    struct link link;

    /* Its progress, which is stored. */
    RunState *latest;
    bool started; /* for a task in an executor: it has been, or is about to be, handed over */
    char *kill_cause;
    int64_t kill_grace_ms;
    bool has_kill_reason;
    TaskStatusReason kill_reason;
    uint32_t acknowledged;
    TaskStatus **statuses; /* not yet acknowledged, oldest first */
    size_t status_count;
    struct buf recent_uuids;
    struct link unsaved_link;

    /* Nothing is done or said on the strength of a write until it is committed. */
    uint64_t ticket;
    struct link waiting_link;
    TaskState stored_state;
    uint32_t stored_sequence;

    /* Until it has ended: the executor that this is, or that it runs in. (executors.c) */
    struct executor *executor;
    struct link executor_link;
    struct letter *launch_letter; /* while its LAUNCH waits in the outbox (outbox.c) */

    /* Until it has ended: the pod that it runs in, by `executor_link`; or a pod's tasks. (pods.c)
     */
    struct run *pod;
    struct list members;
    struct timer review;
    bool falls_with_group;

    struct checking *checking; /* NULL until it runs, and if it has no checks (checks.c) */

    /* history.c */
    struct run_description *description; /* NULL until it is first needed */
    struct milestones milestones;

    Activity *activity;
    char *container_id; /* podman's; these two may be NULL */
    char *address;
    uint32_t pid;
    bool never_supervised; /* by this or any earlier life of the agent */
    bool supervised;       /* by this one */
    /* It is from the store, and neither a shim nor the master has shown that it is this agent's. In
     * a copied work directory, cleaning up after a missing shim would kill the original's task. */
    bool may_be_copy;

    /* What this connection has carried. */
    uint32_t sent_sequence;
    bool sent_end;
    struct timer resend;
    int64_t resend_ms;
};

struct executor {
    struct run *run;
    char *key;         /* in node.executors */
    struct list tasks; /* that have not ended */
    struct map tasks_by_id;
    bool has_had_task;
    uint64_t stray_updates;
    struct timer timer; /* to subscribe or, once told to shut down, to exit */
    bool told_to_shut_down;
    bool out_of_time;
    bool timed_out; /* it is being killed for not subscribing */
    TaskStatusReason missed;

    /* limits.c */
    struct limits applied;
    bool is_resizing;
    bool is_oversized; /* it still uses memory that its tasks have given back */
    bool is_unconfined;
    struct timer shrinking;

    /* outbox.c */
    void *stream; /* NULL while it is not subscribed */
    bool stream_is_full;
    struct list outbox;
    size_t outbox_bytes;
    struct link sending_link;
};

enum node_phase { NODE_WORKING, NODE_DRAINING, NODE_LEAVING, NODE_GONE };

struct node {
    struct node_io io;
    struct executor_timeouts timeouts;
    AgentInfo *info;
    const char *const *gpus;
    size_t gpu_count;
    char *boot_id;
    char *id;
    uint64_t epoch; /* of the latest leader */
    int64_t stamp;  /* see Registered in mezzo.proto */
    char *stored_hostname;
    char *ip;
    char *store_trouble;
    char *host_trouble;
    char *host_fault;
    bool dismissed;
    bool registered;
    enum node_phase phase;
    struct timers timers;
    struct journal journal;

    struct map runs_by_id;
    struct list runs;
    struct list unsaved_runs;
    struct list waiting_runs; /* for a commit, in the order of their tickets */
    struct map executors;
    struct list sending_executors; /* with something in the outbox */

    /* history.c */
    struct node_counts counts;
    struct list completed; /* older before newer */
    struct user_history completed_by_user;
};

/* The run has turned out to be this agent's own. (node.c) */
void node_claim_run(struct node *node, struct run *run);
