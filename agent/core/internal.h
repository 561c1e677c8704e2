/* The agent's model, shared by the files of the core and by nothing else.
 *
 * Each group of members names the one file that changes it, and any file may read it. The file
 * that creates a struct gives it its first values and frees it, and records.c fills in what was
 * stored.
 *
 * The files form layers, and each includes only its own layer and those below:
 *   inputs      node, master_frames, executor_calls, disk
 *   the master  registration
 *   lifecycle   runs, executors, task_groups, checks; one run's end can kill or end others, so
 *               these four call each other
 *   sending     statuses, outbox, status_details, executor_limits
 *   state       records, history, run_gpus, run_resources, volumes, limits */
#pragma once

#include <assert.h>

#include "agent/core/node_io.h"
#include "agent/core/view.h"
#include "common/base/list.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/base/user_history.h"

#define ANY_ALLOWED_GPU "*"

/* One launch of a task or an executor. A task in a custom executor has no processes of its own,
 * and nor has a default executor. */
struct run {
    /* records.c */
    RunLaunch *launch;
    char *boot_id; /* of the machine, when the launch arrived */
    struct link link;
    struct link unsaved_link;
    bool started; /* for a task in a custom executor: it has been, or is about to be, handed over */
    uint32_t acknowledged; /* the sequence number of the last status that was acknowledged */
    TaskStatus **statuses; /* not yet acknowledged, oldest first */
    size_t status_count;

    /* run_gpus.c */
    char *gpus; /* without those of an executor's tasks; NULL if none */
    /* Those that a custom executor started with, or ANY_ALLOWED_GPU; NULL if none is known. */
    char *visible_gpus;

    /* statuses.c: the state. Nothing is done or sent because of a state until it is committed. */
    RunState *latest;
    Activity *activity;
    uint64_t ticket;
    struct link waiting_link;
    TaskState stored_state;
    uint32_t stored_sequence;

    /* statuses.c: what the present connection to the master has carried. */
    uint32_t sent_sequence;
    bool sent_end;
    struct timer resend;
    int64_t resend_ms;

    /* runs.c */
    char *kill_cause; /* NULL until a kill is asked for */
    int64_t kill_grace_ms;
    struct timer kill_overdue; /* of a task in a custom executor */
    bool has_kill_reason;
    TaskStatusReason kill_reason;
    char *container_id; /* podman's; may be NULL */
    char *address;      /* the container's own; may be NULL */
    uint32_t pid;
    bool never_supervised; /* not even before a restart of the agent */
    bool supervised;       /* the present supervisor has been asked to watch it */
    /* The run is from the store, and neither a shim nor the master has shown that it is this
     * agent's. In a copied work directory, cleaning up after a missing shim would kill the
     * original's task. */
    bool may_be_copy;

    /* executors.c: until the run ends, the custom executor that it is or that it runs in. */
    struct executor *executor;

    /* task_groups.c */
    struct run *default_executor; /* that this task runs in, until the task ends */
    struct list members;          /* of a default executor: its tasks that have not ended */
    struct timer review;          /* of a default executor: to end it or to lower its limits */
    bool killed_with_group;

    /* executors.c for a link in executor.tasks, and task_groups.c for one in run.members. */
    struct link executor_link;

    /* executor_calls.c */
    struct buf recent_uuids; /* of the executor's updates, by which a repeat is recognised */

    /* outbox.c */
    struct queued_event *queued_launch; /* while the task's LAUNCH waits in the outbox */

    /* checks.c */
    struct checking *checking; /* NULL unless checks are being run for it */

    /* history.c */
    struct run_description *description; /* NULL until it is first needed */
    struct past_statuses past_statuses;
};

/* A custom executor that has not ended. */
struct executor {
    /* executors.c */
    struct run *run;
    char *key;         /* in node.executors */
    struct list tasks; /* that have not ended */
    struct map tasks_by_id;
    struct timer timer; /* its deadline to subscribe or, once told to shut down, to exit */
    bool told_to_shut_down;
    bool deadline_passed;
    bool failed_to_subscribe;        /* and is being killed for that */
    TaskStatusReason timeout_reason; /* which of the two timeouts for subscribing it missed */

    /* executor_calls.c */
    uint64_t invalid_updates;

    /* run_gpus.c */
    struct buf past_gpus; /* of its tasks since the agent started, separated by commas */

    /* executor_limits.c */
    struct limits applied;
    bool is_resizing;
    bool is_oversized;  /* it still uses memory that its tasks have given back */
    bool is_unconfined; /* it has no cgroup */
    struct timer shrinking;

    /* outbox.c */
    void *stream; /* NULL while it is not subscribed */
    bool stream_is_full;
    bool has_had_task;
    struct list outbox;
    size_t outbox_bytes;
    struct link sending_link;
};

enum node_phase {
    NODE_WORKING,
    NODE_DRAINING, /* it is killing its runs, in order to leave */
    NODE_LEAVING,  /* it has sent UNREGISTER, and waits for the answer */
    NODE_GONE
};

struct node {
    /* node.c. Every file may start timers and write to the journal, and each input sets the time.
     */
    struct node_io io;
    struct executor_timeouts timeouts;
    AgentInfo *info;
    const char *typed_attributes; /* may be NULL */
    const char *const *gpus;
    size_t gpu_count;
    bool denies_gpus;
    char *boot_id;
    char *store_error;
    char *host_error;
    char *host_fault;
    struct timers timers;
    struct journal journal;

    /* records.c */
    char *id;
    uint64_t epoch; /* of the latest leader */
    int64_t stamp;  /* see Registered in mezzo.proto */
    char *stored_hostname;
    struct map runs_by_id;
    struct list runs;
    struct list unsaved_runs;

    /* registration.c */
    char *ip;
    bool registered;
    bool removed_by_master;
    enum node_phase phase;

    /* statuses.c */
    struct list waiting_runs; /* for a commit, in the order of their tickets */

    /* executors.c */
    struct map executors;

    /* outbox.c */
    struct list sending_executors; /* with something in the outbox */

    /* history.c */
    struct node_counts counts;
    struct list completed; /* older before newer */
    struct user_history completed_by_user;
};

static inline bool run_has_ended(const struct run *run)
{
    return task_state_is_terminal(run->latest->state);
}

static inline bool run_is_default_executor(const struct run *run)
{
    return executor_is_default(run->launch->executor);
}

/* Whether the run is itself a custom executor, and has not ended. */
static inline bool run_is_live_executor(const struct run *run)
{
    return run->executor && run->executor->run == run;
}

static inline bool run_is_in_custom_executor(const struct run *run)
{
    return run->launch->runs_in && !run->launch->runs_in->is_default;
}

/* Whether the run has a shim and processes of its own. */
static inline bool run_has_processes(const struct run *run)
{
    return !run_is_in_custom_executor(run) && !run_is_default_executor(run);
}

/* Returns the address of the run's container, or NULL unless that has one of its own. */
static inline const char *run_address(const struct run *run)
{
    return text_or(run->address, run->latest ? run->latest->address : NULL);
}

/* Whether it has subscribed at any time, even if it has no stream now. */
static inline bool executor_has_subscribed(const struct executor *executor)
{
    return executor->run->latest->state == TASK_RUNNING;
}
