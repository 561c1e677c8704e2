/* The core's start, turn and end, and its inputs from the supervisor, the store and the host. */
#include "agent/core/node.h"

#include <strings.h>

#include "agent/core/checks.h"
#include "agent/core/executor_limits.h"
#include "agent/core/executors.h"
#include "agent/core/history.h"
#include "agent/core/outbox.h"
#include "agent/core/records.h"
#include "agent/core/registration.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"
#include "agent/core/task_groups.h"

struct node *node_create(const AgentInfo *info, const char *boot_id,
                         struct executor_timeouts timeouts, const struct node_io *io,
                         struct instant now)
{
    struct node *node =
        NEW(struct node, .io = *io, .timeouts = timeouts, .info = pb_clone(info, NULL),
            .boot_id = xstrdup(boot_id), .journal = { .sink = io->store });
    timers_advance(&node->timers, now);
    return node;
}

void node_set_typed_attributes(struct node *node, const char *text)
{
    node->typed_attributes = text;
}

void node_destroy(struct node *node)
{
    if (!node)
        return;
    executors_forget(node);
    LIST_DRAIN (run, &node->runs, struct run, link) {
        checks_stop(node, run);
        records_destroy_run(node, run);
    }
    history_free(node);
    map_free(&node->runs_by_id);
    timers_free(&node->timers);
    pb_free(node->info);
    free(node->boot_id);
    free(node->id);
    free(node->stored_hostname);
    free(node->ip);
    free(node->store_error);
    free(node->host_error);
    free(node->host_fault);
    free(node);
}

void node_set_gpus(struct node *node, const char *const *ids, size_t count, bool are_denied)
{
    node->gpus = ids;
    node->gpu_count = count;
    node->denies_gpus = are_denied;
}

int node_restore(struct node *node, const AgentRecord *record, struct error *err)
{
    return records_restore(node, record, err);
}

int node_start(struct node *node, struct error *err)
{
    LIST_EACH (run, &node->runs, struct run, link)
        run_recover(node, run);
    if (node->stored_hostname && strcasecmp(node->stored_hostname, node->info->hostname) != 0) {
        if (node->runs.count)
            return error_set(err,
                             "this work directory holds %zu task%s of the agent on %s, but the "
                             "hostname is now %s; start with --hostname=%s until they have ended",
                             node->runs.count, plural(node->runs.count), node->stored_hostname,
                             node->info->hostname, node->stored_hostname);
        records_store_id(node, NULL);
    }
    /* An executor's limits are those of all its tasks, so every run is linked up first. */
    LIST_EACH (run, &node->runs, struct run, link)
        executors_take(node, run);
    LIST_EACH (run, &node->runs, struct run, link)
        run_proceed(node, run);
    return 0;
}

void node_run_started(struct node *node, const char *run_id, uint32_t pid, struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (run) {
        run_claim(node, run);
        run_started(node, run, pid);
        return;
    }
    log_warn("killing a task that the database does not know run=%s pid=%u", run_id, pid);
    node->io.kill(node->io.context, run_id, DEFAULT_GRACE_MS);
}

void node_run_contained(struct node *node, const char *run_id, const char *container_id,
                        const char *address)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    if (run)
        run_set_container(run, container_id, address);
}

void node_run_busy(struct node *node, const char *run_id, const Activity *activity)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    if (!run)
        return;
    run_claim(node, run);
    run_busy(node, run, activity);
}

void node_run_ended(struct node *node, const char *run_id, uint32_t pid, const struct run_end *end,
                    struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (run && pid)
        run_started(node, run, pid);
    if (run)
        run_ended(node, run, end);
    else
        node->io.release(node->io.context, run_id);
}

void node_run_resized(struct node *node, const char *run_id, enum resize_result result,
                      const char *problem, struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (result == RESIZE_FAILED)
        log_error("limits not changed run=%s reason=%s", run_id, problem);
    if (run && run->executor)
        executor_take_resize_result(node, run, result, problem);
    else if (run && run->default_executor && result == RESIZED_PARTLY)
        task_groups_shrink_later(node, run->default_executor);
}

void node_run_probed(struct node *node, const char *run_id, enum probe_kind kind,
                     const struct probe_result *result, struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (run)
        checks_take_result(node, run, kind, result);
}

void node_supervisor_restarted(struct node *node)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        checks_stop(node, run);
        if (run->executor)
            executor_limits_forget(node, run->executor);
        run_supervise_again(node, run);
    }
}

void node_committed(struct node *node, uint64_t batch, struct instant now)
{
    timers_advance(&node->timers, now);
    node->journal.committed = batch;
    LIST_DRAIN (run, &node->waiting_runs, struct run, waiting_link) {
        if (!journal_is_committed(&node->journal, run->ticket))
            break;
        statuses_note_stored(run);
        run_proceed(node, run);
    }
}

int64_t node_settle(struct node *node, struct instant now)
{
    timers_advance(&node->timers, now);
    timers_run(&node->timers, node);
    registration_leave_if_drained(node);
    outbox_send_all(node);
    records_save_runs(node);
    journal_end_batch(&node->journal);
    return timers_deadline(&node->timers);
}

const struct journal *node_journal(const struct node *node)
{
    return &node->journal;
}

bool node_has_shut_down(const struct node *node)
{
    return node->phase == NODE_GONE;
}

bool node_has_run(const struct node *node, const char *run_id)
{
    return map_get(&node->runs_by_id, run_id) != NULL;
}

bool node_has_attached_runs(const struct node *node)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        if (run->launch->attachment && !run_has_ended(run))
            return true;
    }
    return false;
}

bool node_run_is_live(const struct node *node, const char *run_id)
{
    const struct run *run = map_get(&node->runs_by_id, run_id);
    return run && !run_has_ended(run);
}

void node_set_store_error(struct node *node, const char *error)
{
    replace_string(&node->store_error, error);
    registration_send_health(node);
}

void node_set_host_health(struct node *node, const char *error, const char *fault)
{
    if (text_equal(node->host_error, error) && text_equal(node->host_fault, fault))
        return;
    if (error || fault)
        log_warn("host is unwell reason=this agent %s", text_or(fault, error));
    else
        log_info("host is well");
    replace_string(&node->host_error, error);
    replace_string(&node->host_fault, fault);
    registration_send_health(node);
}

void node_announce_stop(struct node *node)
{
    registration_announce_stop(node);
}

void node_shut_down(struct node *node, struct instant now)
{
    timers_advance(&node->timers, now);
    if (node->phase == NODE_WORKING)
        registration_drain(node, SHUTDOWN_CAUSE);
}
