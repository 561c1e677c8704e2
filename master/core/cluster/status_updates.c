#include "master/core/cluster/status_updates.h"

#include <sys/wait.h>

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/tasks.h"

enum { MAX_ACTIVITY_LENGTH = 1000 };

struct pending_update {
    uint32_t sequence;
    bool is_end;
    uint8_t uuid[UUID_SIZE];
    struct pb_packed *update;
};

#define UPDATE_FRAME(status_, outcome_)                                                  \
    EVENT_FRAME(EVENT(UPDATE, .update = MSG(SchedulerEventUpdate, .status = (status_))), \
                .outcome = BORROW(outcome_))

#define OUTCOME_OF(task)                                                    \
    MSG(Outcome, COPY(exit_code, &(task)->row), COPY(signal, &(task)->row), \
        COPY(never_started, &(task)->row),                                  \
        MAYBE(with_remark, (task)->ended_with_remark, (task)->ended_with_remark))

static void fill_in_as_master(const struct master *master, const struct framework *framework,
                              TaskStatus *status)
{
    status->state = task_state_for(framework->info, status->state);
    status->has_source = status->has_timestamp = true;
    status->source = SOURCE_MASTER;
    status->timestamp = in_seconds(master->timers.wall_ms);
}

void status_updates_send_own(struct master *master, const struct framework *framework,
                             TaskStatus *status, const Outcome *outcome)
{
    /* A state that rests on an agent's being unreachable or removed must still be true after a
     * restart, so it waits for the commit. The other states rest on no write. */
    bool rests_on_agent_state = status->state == TASK_UNREACHABLE || status->state == TASK_UNKNOWN;
    fill_in_as_master(master, framework, status);
    if (rests_on_agent_state)
        peer_confirm(master, framework->peer, UPDATE_FRAME(status, outcome),
                     (struct confirmation){ 0 });
    else
        peer_send(master, framework->peer, UPDATE_FRAME(status, outcome));
}

static TaskStatus *status_about(const struct task *task, TaskState state, const char *message,
                                struct arena *arena)
{
    bool unreachable = task->agent && task->agent->state == AGENT_UNREACHABLE;
    return ARENA_MSG(
        arena, TaskStatus, .task_id = ARENA_MSG(arena, TaskID, .value = task->row.task_id),
        .agent_id = ARENA_MSG(arena, AgentID, .value = task->row.agent_id), .state = state,
        .message = message, COPY(healthy, &task->row), .check_status = task->check_status,
        .unreachable_time =
            unreachable
                ? ARENA_MSG(arena, TimeInfo, .nanoseconds = task->agent->unreachable_ms * 1000000)
                : NULL);
}

void status_updates_send_about(struct master *master, const struct task *task, TaskState state,
                               TaskStatusReason reason, const char *message)
{
    if (task_is_executor(task))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    TaskStatus *status = status_about(task, state, message, &arena);
    status->has_reason = true;
    status->reason = reason;
    status_updates_send_own(master, task->framework, status,
                            task_state_is_terminal(state) ? OUTCOME_OF(task) : NULL);
}

static void send_end(struct master *master, const struct framework *framework,
                     const struct task *task, bool as_answer, struct confirmation how)
{
    AUTO_ARENA struct arena arena = { 0 };
    const TaskRow *row = &task->row;
    TaskStatus *status = status_about(task, row->state, row->message, &arena);
    status->has_reason = row->has_reason || as_answer;
    status->reason = as_answer ? REASON_RECONCILIATION : row->reason;
    fill_in_as_master(master, framework, status);
    /* As in Mesos, it is the agent that says it lacks a task. That sets it apart from an answer. */
    if (!as_answer && row->reason == REASON_RECONCILIATION)
        status->source = SOURCE_AGENT;
    /* The end keeps the uuid under which it was first forwarded. Otherwise a framework that has
     * received it, and has used the id again, would take it for the new task's. */
    status->has_uuid = !as_answer && task->end_uuid;
    status->uuid = (ProtobufCBinaryData){ UUID_SIZE, task->end_uuid };
    peer_confirm(master, framework->peer, UPDATE_FRAME(status, OUTCOME_OF(task)), how);
}

static void send_executor_failure(struct master *master, const struct task *executor,
                                  struct confirmation how)
{
    const TaskRow *row = &executor->row;
    int status = -1;
    if (row->has_signal)
        status = W_EXITCODE(0, row->signal & 0x7f);
    else if (row->has_exit_code)
        status = W_EXITCODE(row->exit_code & 0xff, 0);
    SchedulerEventFailure *failure =
        MSG(SchedulerEventFailure, .agent_id = MSG(AgentID, .value = row->agent_id),
            .executor_id = MSG(ExecutorID, .value = row->task_id), SET(status, status));
    peer_confirm(master, executor->framework->peer, EVENT_FRAME(EVENT(FAILURE, .failure = failure)),
                 how);
}

static void on_end_told(struct master *master, uint64_t serial)
{
    struct task *task = ordered_set_get(&master->tasks, serial);
    if (!task || !task->row.untold)
        return;
    task_note_end_told(master, task);
}

void status_updates_tell_end(struct master *master, struct task *task)
{
    struct confirmation how = { .on_sent = on_end_told, .tag = task->serial };
    if (!task->row.untold || !task->framework || stamp_defers_end(master, task))
        return;
    if (task_is_executor(task))
        send_executor_failure(master, task, how);
    else
        send_end(master, task->framework, task, false, how);
}

void status_updates_repeat_end(struct master *master, const struct framework *framework,
                               const struct task *task)
{
    send_end(master, framework, task, true, (struct confirmation){ 0 });
}

/* The agent forgets a run once its end is acknowledged, so the master must have stored that end
 * first. */
static void acknowledge(struct master *master, struct peer *agent, const char *run_id,
                        uint32_t sequence, bool rests_on_a_write)
{
    int64_t stamp = 0;
    if (rests_on_a_write && agent && agent->agent)
        stamp = stamp_next(master, agent->agent);
    const Frame *frame = FRAME(ACK, .ack = MSG(RunAck, .run_id = run_id, .sequence = sequence,
                                               MAYBE(stamp, stamp != 0, stamp)));
    if (rests_on_a_write)
        peer_confirm(master, agent, frame, (struct confirmation){ .may_be_overtaken = true });
    else
        peer_send(master, agent, frame);
}

void status_updates_forget_pending(struct task *task)
{
    if (task->pending)
        free(task->pending->update);
    free(task->pending);
    task->pending = NULL;
}

static void keep_pending(struct task *task, const RunUpdate *update)
{
    status_updates_forget_pending(task);
    task->pending =
        NEW(struct pending_update, .sequence = update->sequence,
            .is_end = task_state_is_terminal(update->status->state), .update = pb_keep(update));
    memcpy(task->pending->uuid, update->status->uuid.data, UUID_SIZE);
}

void status_updates_release_pending(struct master *master, struct task *task)
{
    if (task->pending && task->agent)
        acknowledge(master, task->agent->peer, task->row.run_id, task->pending->sequence, true);
    if (task->pending && task->pending->is_end && !task->end_uuid)
        task->end_uuid = xmemdup(task->pending->uuid, UUID_SIZE);
    status_updates_forget_pending(task);
}

static void forward(struct master *master, struct task *task, const RunUpdate *update)
{
    if (!task->framework->peer)
        return;
    TaskStatus status = *update->status;
    AUTO_BUF struct buf message = { 0 };
    if (task->row.named_root && update->sequence == 1) {
        buf_puts(&message, text_or(status.message, ""));
        buf_separate(&message, "; ");
        buf_printf(&message, "The task " IN_PLACE_OF_ROOT, task->row.user);
        status.message = message.data;
    }
    task->told = status.state;
    status.state = task_state_for(task->framework->info, status.state);
    peer_send(master, task->framework->peer,
              UPDATE_FRAME(&status,
                           task_state_is_terminal(status.state) ? update->latest->outcome : NULL));
}

/* Nobody acknowledges this status, so it is sent again at each subscription. */
static void tell_return(struct master *master, struct task *task)
{
    if (!task->has_returned || !task->framework->peer)
        return;
    if (task->row.vacated || task->row.written_off || task->row.state == TASK_UNREACHABLE)
        return;
    task->told = task->row.state;
    status_updates_send_about(master, task, task->told, REASON_AGENT_REREGISTERED,
                              "The agent is reachable again");
}

const char *status_updates_stuck_cause(const struct task *task)
{
    return task->stuck_link.list && task->agent && !task->row.vacated ? task->activity : NULL;
}

static void notify_stuck(struct master *master, struct peer *peer, const struct task *task)
{
    peer_notify(master, peer, "%s on %s %s", task->row.task_id, task->row.hostname, task->activity);
}

/* Mesos's HTTP API has no notices, so there the state that the framework knows is repeated with the
 * cause as its message. */
static void tell_stuck(struct master *master, const struct task *task)
{
    struct peer *peer = task->framework ? task->framework->peer : NULL;
    if (!peer || !status_updates_stuck_cause(task))
        return;
    notify_stuck(master, peer, task);
    if (!peer->over_http || task_is_executor(task) || task_state_is_terminal(task->row.state))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    const char *message = arena_printf(&arena, "The task %s", task->activity);
    status_updates_send_own(master, task->framework,
                            status_about(task, task->told, message, &arena), NULL);
}

/* Those who follow the task's output wait for its end too. */
static void tell_all_stuck(struct master *master, const struct task *task)
{
    tell_stuck(master, task);
    LIST_EACH (reader, &task->readers, struct peer, reader_link) {
        if (!task->framework || reader != task->framework->peer)
            notify_stuck(master, reader, task);
    }
}

void status_updates_replay(struct master *master, struct framework *framework)
{
    LIST_EACH (task, &framework->tasks, struct task, framework_link) {
        AUTO_ARENA struct arena arena = { 0 };
        tell_return(master, task);
        if (task->pending)
            forward(master, task, pb_open(task->pending->update, &arena));
        status_updates_tell_end(master, task);
        tell_stuck(master, task);
    }
}

static int check_update(const struct agent *agent, const struct task *task, const RunUpdate *update,
                        struct error *err)
{
    const TaskStatus *status = update->status;
    if (task && !text_equal(task->row.agent_id, agent->id))
        return error_set(err, "the run %s is not on this agent", task->row.run_id);
    if (!status || !task)
        return 0;
    if (!text_equal(status->task_id->value, task->row.task_id) || !status->agent_id ||
        !text_equal(status->agent_id->value, agent->id))
        return error_set(err, "the status of the run %s names another task or agent",
                         task->row.run_id);
    if (task_state_is_terminal(status->state) && !task_state_is_terminal(update->latest->state))
        return error_set(err, "the status of the run %s is ahead of its latest state",
                         task->row.run_id);
    return check_uuid(status->uuid, err);
}

static void note_activity(struct master *master, struct task *task, const Activity *activity)
{
    AUTO_FREE char *earlier = task->activity;
    bool cannot_die = activity && activity->cannot_die;
    AUTO_FREE char *text =
        activity ? xasprintf("%s%s", cannot_die ? "cannot die: " : "", activity->message) : NULL;
    task->activity = text_shorten(text, MAX_ACTIVITY_LENGTH);
    if (!cannot_die)
        list_remove(&task->stuck_link);
    else if (!task->stuck_link.list)
        list_append(&master->stuck_tasks, &task->stuck_link);
    if (cannot_die && !text_equal(earlier, task->activity))
        tell_all_stuck(master, task);
    if (activity && activity->stalled && task->framework)
        peer_notify(master, task->framework->peer, "%s on %s is held up %s", task->row.task_id,
                    task->row.hostname, task->activity);
}

void on_run_update(const struct request *request)
{
    struct master *master = request->master;
    const RunUpdate *update = request->frame->update;
    struct task *task = map_get(&master->tasks_by_run, update->run_id);
    struct error err;
    if (check_update(request->peer->agent, task, update, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", err.text);
        return;
    }
    if (task) {
        note_activity(master, task, update->activity);
        task_set_latest(master, task, update->latest);
    }
    if (!update->status)
        return;
    if (!task || !task->framework || task->row.written_off || task_is_executor(task) ||
        update->sequence <= task->acknowledged) {
        acknowledge(master, request->peer, update->run_id, update->sequence, true);
        return;
    }
    bool is_repeat = task->pending && task->pending->sequence == update->sequence;
    keep_pending(task, update);
    if (!is_repeat || !task->framework->is_stalled)
        forward(master, task, update);
}

void on_acknowledge(const struct request *request, const SchedulerCall *call)
{
    struct master *master = request->master;
    const SchedulerCallAcknowledge *ack = call->acknowledge;
    struct task *task = map_get(&request->peer->framework->tasks_by_id, ack->task_id->value);
    if (task && task->pending && memcmp(task->pending->uuid, ack->uuid.data, UUID_SIZE) == 0) {
        struct peer *agent = task->agent->peer;
        bool is_end = task->pending->is_end;
        task->acknowledged = task->pending->sequence;
        status_updates_forget_pending(task);
        if (is_end)
            task_complete(master, task);
        acknowledge(master, agent, task->row.run_id, task->acknowledged, is_end);
    }
    request_done(request);
}

void status_updates_note_return(struct master *master, struct task *task)
{
    task->has_returned = true;
    tell_return(master, task);
}

void status_updates_set_told(struct task *task, TaskState state)
{
    task->told = state;
}

void status_updates_forget_task(struct task *task)
{
    status_updates_forget_pending(task);
    list_remove(&task->stuck_link);
    free(task->activity);
    free(task->end_uuid);
}
