#include "agent/core/statuses.h"

#include "agent/core/history.h"
#include "agent/core/records.h"
#include "agent/core/status_details.h"
#include "common/base/rng.h"

enum { FIRST_RESEND_MS = 10 * SECOND_MS, MAX_RESEND_MS = 10 * MINUTE_MS };

static void mark_kill(const struct run *run, TaskStatus *status, RunState *latest)
{
    /* Mesos reports a kill for a failed health check as unhealthy, and gives no reason. */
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
    status.container_status = status_details_container(node, run, &arena);
    if (given->container_status && given->container_status->n_network_infos) {
        status.container_status->network_infos = given->container_status->network_infos;
        status.container_status->n_network_infos = given->container_status->n_network_infos;
    }
    if (!status.has_timestamp)
        status.timestamp = (double)node->timers.wall_ms / SECOND_MS;
    status.has_timestamp = true;
    if (status.state == TASK_RUNNING && run->container_id)
        status_details_add_inspection(run, &status, &arena);
    RunState latest = *state;
    latest.address = run_address(run);
    if (status.state == TASK_KILLED && run->has_kill_reason)
        mark_kill(run, &status, &latest);
    records_queue_status(node, run, &status);
    history_note_status(node, run, &status);
    RunState *earlier = run->latest;
    run->latest = pb_clone(&latest, NULL);
    pb_free(earlier);
    if (run->activity && (!run->activity->cannot_die || run_has_ended(run))) {
        pb_free(run->activity);
        run->activity = NULL;
    }
    records_mark_unsaved(node, run);
    run->ticket = journal_ticket(&node->journal);
    list_append(&node->waiting_runs, &run->waiting_link);
}

void statuses_add(struct node *node, struct run *run, const RunState *state,
                  TaskStatusSource source)
{
    const RunLaunch *launch = run->launch;
    uint8_t uuid[UUID_SIZE];
    struct rng rng = { .state =
                           hash_text(launch->run_id, run->acknowledged + run->status_count + 1) };
    rng_uuid(&rng, uuid);
    AUTO_ARENA struct arena arena = { 0 };
    RunState checked = *state;
    checked.check_status =
        state->check_status ? state->check_status : status_details_last_check(run, &arena);
    statuses_add_given(node, run, &checked,
                       MSG(TaskStatus, .task_id = launch->task->task_id, .state = state->state,
                           .message = state->message, SET(source, source), COPY(reason, state),
                           COPY(healthy, state), .check_status = checked.check_status,
                           .limitation = status_details_limitation(launch->task, state, &arena),
                           .has_uuid = true, .uuid = { sizeof(uuid), uuid }));
}

void statuses_stage(struct node *node, struct run *task)
{
    assert(!task->latest);
    task->latest = pb_clone(MSG(RunState, .state = TASK_STAGING), NULL);
    records_mark_unsaved(node, task);
}

/* The run gets a new status with what is still known. It may have been started, so it is never
 * started again. */
void statuses_salvage(struct node *node, struct run *run)
{
    /* The master would ignore a status whose sequence number it has already seen. */
    enum { SKIPPED_SEQUENCES = 1 << 24 };
    log_error("damaged task salvaged task=%s run=%s effect=some of its updates are lost",
              run->launch->task->task_id->value, run->launch->run_id);
    records_skip_statuses(node, run, SKIPPED_SEQUENCES);
    records_set_started(node, run, true);
    statuses_add(node, run, run->latest ? run->latest : MSG(RunState, .state = TASK_RUNNING),
                 SOURCE_AGENT);
}

void statuses_note_stored(struct run *run)
{
    run->stored_state = run->latest->state;
    run->stored_sequence = run->acknowledged + (uint32_t)run->status_count;
    list_remove(&run->waiting_link);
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
        /* The master is told that the resources are free, however long the framework takes over the
         * earlier statuses. */
        send_update(node, run, NULL);
    }
}

void statuses_acknowledge(struct node *node, struct run *run, uint32_t sequence)
{
    if (sequence <= run->acknowledged || sequence > run->stored_sequence)
        return;
    records_drop_statuses(node, run, sequence - run->acknowledged);
    timer_stop(&node->timers, &run->resend);
    if (!run->status_count && task_state_is_terminal(run->stored_state)) {
        history_note_completed(node, run);
        records_erase_run(node, run);
        return;
    }
    records_mark_unsaved(node, run);
    statuses_send(node, run);
}

void statuses_forget_connection(struct node *node, struct run *run)
{
    run->sent_sequence = 0;
    run->sent_end = false;
    timer_stop(&node->timers, &run->resend);
}
