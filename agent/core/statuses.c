#include "agent/core/statuses.h"

#include "agent/core/checks.h"
#include "agent/core/history.h"
#include "agent/core/records.h"
#include "agent/core/status_details.h"
#include "common/base/rng.h"

enum { FIRST_RESEND_MS = 10 * SECOND_MS, MAX_RESEND_MS = 10 * MINUTE_MS };

const char *statuses_address(const struct run *run)
{
    return text_or(run->address, run->latest ? run->latest->address : NULL);
}

static ContainerStatus *container_status(const struct node *node, const struct run *run,
                                         struct arena *arena)
{
    const ExecutorName *host = run->launch->runs_in;
    const struct run *owner =
        host && !host->is_default ? map_get(&node->runs_by_id, host->run_id) : run;
    uint32_t pid = owner ? owner->pid : 0;
    NetworkInfo *network = ARENA_MSG(arena, NetworkInfo);
    const char *ip = text_or(statuses_address(run), node->ip);
    if (ip)
        PB_APPEND(arena, network, ip_addresses,
                  ARENA_MSG(arena, NetworkInfoIPAddress, .ip_address = ip));
    containers_describe_network(run, network, arena);
    ContainerStatus *container =
        ARENA_MSG(arena, ContainerStatus, MAYBE(executor_pid, pid != 0, pid),
                  .container_id = ARENA_MSG(arena, ContainerID,
                                            .value = host ? host->run_id : run->launch->run_id));
    if (host && host->is_default)
        container->container_id = ARENA_MSG(arena, ContainerID, .value = run->launch->run_id,
                                            .parent = container->container_id);
    PB_APPEND(arena, container, network_infos, network);
    return container;
}

static TaskResourceLimitation *limitation(const TaskInfo *task, TaskStatusReason reason,
                                          struct arena *arena)
{
    const char *name = reason == REASON_CONTAINER_LIMITATION_MEMORY ? "mem"
                       : reason == REASON_CONTAINER_LIMITATION_DISK ? "disk"
                                                                    : NULL;
    TaskResourceLimitation *found = name ? ARENA_MSG(arena, TaskResourceLimitation) : NULL;
    for (size_t i = 0; name && i < task->n_resources; i++) {
        if (text_equal(task->resources[i]->name, name))
            PB_APPEND(arena, found, resources, task->resources[i]);
    }
    return found;
}

static void mark_kill(const struct run *run, TaskStatus *status, RunState *latest)
{
    /* Mesos tells of this one without a reason. */
    if (run->kill_reason == REASON_TASK_HEALTH_CHECK_STATUS_UPDATED) {
        status->has_healthy = latest->has_healthy = true;
        status->healthy = latest->healthy = false;
    } else {
        status->has_reason = latest->has_reason = true;
        status->reason = latest->reason = run->kill_reason;
    }
}

void statuses_add_given(struct node *node, struct run *run, const RunState *state,
                        const TaskStatus *given)
{
    AUTO_ARENA struct arena arena = { 0 };
    const RunLaunch *launch = run->launch;
    TaskStatus status = *given;
    status.agent_id = launch->task->agent_id;
    status.executor_id = MSG(ExecutorID, .value = launch->runs_in ? launch->runs_in->executor_id
                                                                  : launch->task->task_id->value);
    status.container_status = container_status(node, run, &arena);
    if (given->container_status && given->container_status->n_network_infos) {
        status.container_status->network_infos = given->container_status->network_infos;
        status.container_status->n_network_infos = given->container_status->n_network_infos;
    }
    if (!status.has_timestamp)
        status.timestamp = (double)node->timers.wall_ms / SECOND_MS;
    status.has_timestamp = true;
    if (status.state == TASK_RUNNING && run->container_id)
        containers_add_inspection(run, &status, &arena);
    RunState latest = *state;
    latest.address = statuses_address(run);
    if (status.state == TASK_KILLED && run->has_kill_reason)
        mark_kill(run, &status, &latest);
    run_queue_status(node, run, &status);
    history_note_status(node, run, &status);
    RunState *earlier = run->latest;
    run->latest = pb_clone(&latest, NULL);
    pb_free(earlier);
    pb_free(run->activity);
    run->activity = NULL;
    run_mark_unsaved(node, run);
    run->ticket = journal_ticket(&node->journal);
    list_append(&node->waiting_runs, &run->waiting_link);
}

void statuses_add(struct node *node, struct run *run, const RunState *state,
                  TaskStatusSource source)
{
    const RunLaunch *launch = run->launch;
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&(struct rng){ hash_text(launch->run_id, run->acknowledged + run->status_count + 1) },
             uuid);
    AUTO_ARENA struct arena arena = { 0 };
    RunState checked = *state;
    checked.check_status = state->check_status ? state->check_status : checks_status(run, &arena);
    statuses_add_given(node, run, &checked,
                       MSG(TaskStatus, .task_id = launch->task->task_id, .state = state->state,
                           .message = state->message, SET(source, source), COPY(reason, state),
                           COPY(healthy, state), .check_status = checked.check_status,
                           .limitation = state->has_reason
                                             ? limitation(launch->task, state->reason, &arena)
                                             : NULL,
                           .has_uuid = true, .uuid = { sizeof(uuid), uuid }));
}

/* What is known of it is set out anew. It may have been started, so it never will be again. */
void statuses_salvage(struct node *node, struct run *run)
{
    /* The master takes a lower number for a status that it has dealt with. */
    enum { SKIPPED_SEQUENCES = 1 << 24 };
    log_error("damaged task salvaged task=%s run=%s effect=some of its updates are lost",
              run->launch->task->task_id->value, run->launch->run_id);
    run_drop_statuses(node, run, run->status_count);
    run->acknowledged += SKIPPED_SEQUENCES;
    run->started = true;
    statuses_add(node, run, run->latest ? run->latest : MSG(RunState, .state = TASK_RUNNING),
                 SOURCE_AGENT);
}

RunState *statuses_stored_state(const struct run *run, RunState *space)
{
    *space = *MSG(RunState, .state = run->stored_state, COPY(healthy, run->latest),
                  .check_status = run->latest->check_status, .address = run->latest->address);
    return task_state_is_terminal(run->stored_state) ? run->latest : space;
}

static void send_update(struct node *node, struct run *run, TaskStatus *status)
{
    RunState space;
    run->sent_end = task_state_is_terminal(run->stored_state);
    node->io.send(
        node->io.context,
        FRAME(UPDATE, .update = MSG(RunUpdate, .run_id = run->launch->run_id,
                                    .latest = statuses_stored_state(run, &space), .status = status,
                                    MAYBE(sequence, status != NULL, run->sent_sequence),
                                    .activity = run->activity)));
}

void statuses_set_activity(struct node *node, struct run *run, const Activity *activity)
{
    pb_free(run->activity);
    run->activity = pb_clone(activity, NULL);
    statuses_repeat_activity(node, run);
}

void statuses_repeat_activity(struct node *node, struct run *run)
{
    if (node->registered && run->activity)
        send_update(node, run, NULL);
}

static void on_resend(void *core, struct timer *timer)
{
    struct node *node = core;
    struct run *run = CONTAINER_OF(timer, struct run, resend);
    send_update(node, run, run->statuses[0]);
    run->resend_ms = MIN(2 * run->resend_ms, (int64_t)MAX_RESEND_MS);
    timer_start(&node->timers, timer, run->resend_ms, on_resend);
}

void statuses_send(struct node *node, struct run *run)
{
    uint32_t oldest = run->acknowledged + 1;
    if (!node->registered)
        return;
    if (oldest <= run->stored_sequence && oldest > run->sent_sequence) {
        run->sent_sequence = oldest;
        run->resend_ms = FIRST_RESEND_MS;
        send_update(node, run, run->statuses[0]);
        timer_start(&node->timers, &run->resend, run->resend_ms, on_resend);
    } else if (task_state_is_terminal(run->stored_state) && !run->sent_end) {
        /* Its resources are free, however long the framework takes over the earlier statuses. */
        send_update(node, run, NULL);
    }
}

void statuses_acknowledge(struct node *node, struct run *run, uint32_t sequence)
{
    if (sequence <= run->acknowledged || sequence > run->stored_sequence)
        return;
    run_drop_statuses(node, run, sequence - run->acknowledged);
    timer_stop(&node->timers, &run->resend);
    if (!run->status_count && task_state_is_terminal(run->stored_state)) {
        history_note_completed(node, run);
        run_erase(node, run);
        return;
    }
    run_mark_unsaved(node, run);
    statuses_send(node, run);
}

void statuses_forget_connection(struct node *node, struct run *run)
{
    run->sent_sequence = 0;
    run->sent_end = false;
    timer_stop(&node->timers, &run->resend);
}
