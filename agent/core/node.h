/* The agent's core: every decision, and no I/O. (It is `node` here because the master's core has a
 * `struct agent`, and the simulator links both.)
 *
 * A driver feeds it inputs, each with the time, and calls node_settle afterwards and whenever the
 * deadline passes. Effects leave through `struct node_io`, whose functions never call back. */
#pragma once

#include "agent/runtime/run_end.h"
#include "common/base/timers.h"
#include "common/model/journal.h"
#include "common/model/mesos_rules.h"

struct node;
struct executor;

struct executor_timeouts {
    int64_t registration_ms;   /* from its start */
    int64_t reregistration_ms; /* from the loss of its stream, or the agent's start */
    int64_t shutdown_grace_ms; /* unless it names its own */
};

/* What a run's processes may use. Cpus are in thousandths, and sizes in bytes. */
struct limits {
    int64_t cpus;
    int64_t cpu_cap;       /* INT64_MAX for none */
    bool asks_for_cpu_cap; /* otherwise that is just what was asked for */
    int64_t mem;
    int64_t mem_cap; /* likewise */
    int64_t disk;    /* 0 for no limit */
    char *gpus;      /* separated by commas; may be NULL */
    /* In its sandbox and in its group's, as agent/runtime/volumes.h has them; may be NULL. */
    char *volumes;
    char *group_volumes;
};

/* Just the cpus and memory. If either has no cap, nor has the sum. */
void limits_add(struct limits *limits, const struct limits *more);

struct node_io {
    void *context;
    void (*send)(void *context, const Frame *frame);
    /* Watch this run until it ends. Start it if `may_start` and it has never been started: asking
     * twice, even from two lives of the agent, must not run it twice. */
    void (*supervise)(void *context, const RunLaunch *launch, const struct limits *limits,
                      bool may_start);
    void (*kill)(void *context, const char *run_id, int64_t grace_ms);
    /* Its end is stored, so the supervisor's own record of it can go. */
    void (*release)(void *context, const char *run_id);
    struct journal_sink store;
    /* To an executor's stream. After it has returned false, wait for node_executor_has_room. */
    bool (*send_event)(void *stream, const ExecutorEvent *event);
    void (*end_stream)(void *stream);
    /* Answered by node_run_resized. NULL if runs cannot have limits. */
    void (*resize)(void *context, const char *run_id, const struct limits *limits);
    /* Answered by node_run_probed. */
    void (*probe)(void *context, const RunLaunch *launch, const struct limits *limits,
                  enum probe_kind kind);
    /* Nobody is waiting for the output of this attached run any more. May be NULL. */
    void (*drop_spool)(void *context, const char *run_id);
};

/* `info` has no id. `boot_id` changes when the machine restarts. Copies both. */
struct node *node_create(const AgentInfo *info, const char *boot_id,
                         struct executor_timeouts timeouts, const struct node_io *io,
                         struct instant now);
void node_destroy(struct node *node); /* accepts NULL */
/* The devices that `gpus` stands for. Borrows them. */
void node_set_gpus(struct node *node, const char *const *ids, size_t count);
/* Each stored record, in the order of records.proto; then node_start. */
int node_restore(struct node *node, const AgentRecord *record, struct error *err);
int node_start(struct node *node, struct error *err);

/* Fails, doing nothing, if a later leader than that of `epoch` has been heard from. A master that
 * was not elected has the epoch 0. */
int node_connected(struct node *node, const char *ip, uint64_t epoch, struct error *err);
void node_disconnected(struct node *node);
void node_receive(struct node *node, const Frame *frame, struct instant now);

/* The supervisor may say either of these more than once, or only the second. `pid` is 0 for a run
 * that never started. */
void node_run_started(struct node *node, const char *run_id, uint32_t pid, struct instant now);
void node_run_ended(struct node *node, const char *run_id, uint32_t pid, const struct run_end *end,
                    struct instant now);
/* Before either of those, for a run in an image. `address` is empty unless it has its own. */
void node_run_contained(struct node *node, const char *run_id, const char *container_id,
                        const char *address);
/* What it is doing before it can start. */
void node_run_busy(struct node *node, const char *run_id, const Activity *activity);
void node_run_resized(struct node *node, const char *run_id, enum resize_result result,
                      const char *problem, struct instant now);
void node_run_probed(struct node *node, const char *run_id, enum probe_kind kind,
                     const struct probe_result *result, struct instant now);
/* The supervisor has forgotten what it was asked to watch. */
void node_supervisor_restarted(struct node *node);

/* ---- Custom executors. A pointer is good until the next input or, with a stream, until its end.
 */

struct executor *node_find_executor(const struct node *node,
                                    const ExecutorCall *call); /* or NULL */
const char *node_executor_user(const struct executor *executor);
int node_check_executor_call(const ExecutorCall *call, struct error *err);
/* For a call that has passed the check. `stream` is for SUBSCRIBE, which always succeeds. Returns 0
 * or why not. An UPDATE may be answered once the ticket, taken afterwards, is committed. */
RefusalCode node_executor_call(struct node *node, struct executor *executor,
                               const ExecutorCall *call, void *stream, struct instant now,
                               struct error *err);
void node_executor_has_room(struct node *node, struct executor *executor);
void node_executor_left(struct node *node, struct executor *executor, struct instant now);

const struct journal *node_journal(const struct node *node);

void node_committed(struct node *node, uint64_t batch, struct instant now);
/* Why writes cannot be committed, or NULL when they can again. */
void node_set_store_trouble(struct node *node, const char *trouble);
/* What the checks of the host find: `trouble` pauses offers, and `fault` is for the blacklist.
 * Either may be NULL. */
void node_set_host_health(struct node *node, const char *trouble, const char *fault);
/* Tells the master that the connection is about to end on purpose. */
void node_announce_stop(struct node *node);
/* Kills every task and then leaves the cluster. */
void node_shut_down(struct node *node, struct instant now);

/* Returns when to call it next at the latest, on the monotonic clock; or NEVER. */
int64_t node_settle(struct node *node, struct instant now);

bool node_has_shut_down(const struct node *node);
/* From its launch until its end is acknowledged. */
bool node_has_run(const struct node *node, const char *run_id);
bool node_has_attached_runs(const struct node *node); /* that have not ended */
bool node_run_is_live(const struct node *node, const char *run_id);
