/* The agent's core: every decision, and no I/O. (It is `node` here because the master's core has a
 * `struct agent`, and the simulator links both.)
 *
 * A driver feeds it inputs, each with the time, and calls node_settle afterwards and whenever the
 * deadline passes. Effects leave through `struct node_io`. disk.h and view.h declare the inputs and
 * queries about disks and for the HTTP endpoints. */
#pragma once

#include "agent/core/node_io.h"
#include "common/base/timers.h"

struct node;
struct executor;

/* `info` has no id, and `boot_id` changes when the machine restarts. The core copies both. */
struct node *node_create(const AgentInfo *info, const char *boot_id,
                         struct executor_timeouts timeouts, const struct node_io *io,
                         struct instant now);
void node_destroy(struct node *node); /* accepts NULL */
/* Names the devices that the resource `gpus` stands for. Borrows `ids`. `are_denied` says that a
 * run's cgroup keeps it from every GPU but its own. */
void node_set_gpus(struct node *node, const char *const *ids, size_t count, bool are_denied);
/* Borrows the text that the attributes were parsed from, which constraints are compared with. */
void node_set_typed_attributes(struct node *node, const char *text);
/* Call this for each stored record, in the order of records.proto, and then call node_start. */
int node_restore(struct node *node, const AgentRecord *record, struct error *err);
int node_start(struct node *node, struct error *err);

/* Registers with a master. Fails, doing nothing, if the agent has heard from a later leader than
 * that of `epoch`. A master that was not elected has the epoch 0. */
int node_connected(struct node *node, const char *ip, uint64_t epoch, struct error *err);
void node_disconnected(struct node *node);
void node_receive(struct node *node, const Frame *frame, struct instant now);

/* The supervisor may report a start or an end more than once, and an end without its start. `pid`
 * is 0 for a run that never started. */
void node_run_started(struct node *node, const char *run_id, uint32_t pid, struct instant now);
void node_run_ended(struct node *node, const char *run_id, uint32_t pid, const struct run_end *end,
                    struct instant now);
/* For a run in an image, this comes before its start and its end. `address` is empty unless the
 * container has an address of its own. */
void node_run_contained(struct node *node, const char *run_id, const char *container_id,
                        const char *address);
/* Reports what a run is doing before it can start, such as fetching, or why it cannot die. */
void node_run_busy(struct node *node, const char *run_id, const Activity *activity);
void node_run_resized(struct node *node, const char *run_id, enum resize_result result,
                      const char *problem, struct instant now);
void node_run_probed(struct node *node, const char *run_id, enum probe_kind kind,
                     const struct probe_result *result, struct instant now);
/* The supervisor has forgotten what it was asked to watch. */
void node_supervisor_restarted(struct node *node);

/* ---- Custom executors. A pointer to one is valid until the next input or, if the executor has a
 * stream, until that stream ends. */

/* Returns NULL if the executor that the call names is not running here. */
struct executor *node_find_executor(const struct node *node, const ExecutorCall *call);
const char *node_executor_user(const struct executor *executor);
int node_check_executor_call(const ExecutorCall *call, struct error *err);
/* Carries out a call that has passed node_check_executor_call. `stream` is for SUBSCRIBE, which
 * always succeeds. Returns 0, or the code of the refusal. An UPDATE may be answered once a ticket
 * that is taken from the journal afterwards is committed. */
RefusalCode node_executor_call(struct node *node, struct executor *executor,
                               const ExecutorCall *call, void *stream, struct instant now,
                               struct error *err);
void node_executor_has_room(struct node *node, struct executor *executor);
void node_executor_left(struct node *node, struct executor *executor, struct instant now);

const struct journal *node_journal(const struct node *node);

void node_committed(struct node *node, uint64_t batch, struct instant now);
/* Says why writes cannot be committed, or with NULL that they can be again. */
void node_set_store_error(struct node *node, const char *error);
/* Reports what the checks of the host have found. An `error` pauses offers, and a `fault` puts the
 * host on the blacklist. Either may be NULL. */
void node_set_host_health(struct node *node, const char *error, const char *fault);
/* Tells the master that the connection is about to end on purpose. */
void node_announce_stop(struct node *node);
/* Kills every task and then leaves the cluster. */
void node_shut_down(struct node *node, struct instant now);

/* Fires timers, sends to executors and ends the batch of writes. Returns the latest time to call it
 * again, on the monotonic clock, or NEVER. */
int64_t node_settle(struct node *node, struct instant now);

bool node_has_shut_down(const struct node *node);
/* The core has a run from its launch until its end is acknowledged. */
bool node_has_run(const struct node *node, const char *run_id);
/* Counts only runs that have not ended. */
bool node_has_attached_runs(const struct node *node);
bool node_run_is_live(const struct node *node, const char *run_id);
