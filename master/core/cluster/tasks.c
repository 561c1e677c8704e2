#include "master/core/cluster/tasks.h"

#include <assert.h>

#include "master/core/alloc/usage.h"
#include "master/core/base/announcements.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/relay.h"
#include "master/core/cluster/status_updates.h"

enum { MAX_MESSAGE_LENGTH = 2000 };

static void set_text(const char **slot, const char *text)
{
    char *copy = text_shorten(text, MAX_MESSAGE_LENGTH);
    free((char *)*slot);
    *slot = copy;
}

/* Anonymous callers are one user, or they could name as many as they liked. */
static const char *history_user(const TaskRow *row)
{
    return text_equal(row->owner, ANONYMOUS_NAME) ? ANONYMOUS_NAME : row->user;
}

static void update_charge(struct master *master, struct task *task)
{
    if (task->agent)
        usage_set_charged(master, task,
                          !task->row.vacated && task->agent->state != AGENT_UNREACHABLE);
}

static void join_agent(struct task *task, struct agent *agent)
{
    task->agent = agent;
    list_append(&agent->tasks, &task->agent_link);
    if (task_is_executor(task))
        list_append(&agent->executors, &task->executor_link);
}

static struct task *add(struct master *master, const TaskRow *row, struct agent *agent,
                        struct framework *framework)
{
    struct task *task = NEW(struct task, .row = *row, .framework = framework, .kill_grace_ms = -1);
    status_updates_set_told(task, TASK_STAGING);
    task->row.resources = NULL; /* these two are written from the task's own members */
    task->row.extras = NULL;
    task->extras = pb_clone(row->extras, NULL);
    pb_own_strings(&task->row);
    task->serial = ordered_set_add(&master->tasks, task);
    map_put(&master->tasks_by_run, task->row.run_id, task);
    if (agent)
        join_agent(task, agent);
    if (framework)
        list_append(&framework->tasks, &task->framework_link);
    if (task_is_executor(task))
        return task;
    multimap_add(&master->tasks_by_id, task->row.task_id, &task->id_link);
    if (framework)
        map_put(&framework->tasks_by_id, task->row.task_id, task);
    return task;
}

struct task *task_create(struct master *master, const TaskRow *row,
                         const struct resources *resources, struct agent *agent,
                         struct framework *framework)
{
    AUTO_FREE char *name = text_shorten(row->name, MAX_NAME_LENGTH);
    AUTO_FREE char *command = text_shorten(row->command, MAX_MESSAGE_LENGTH);
    TaskRow fresh = *row;
    fresh.name = name;
    fresh.command = command;
    fresh.agent_id = agent->id;
    fresh.hostname = agent->info->hostname;
    fresh.state = TASK_STAGING;
    fresh.launched_ms = row->has_launched_ms ? row->launched_ms : master->timers.wall_ms;
    fresh.has_state = fresh.has_launched_ms = true;
    fresh.has_vacated = fresh.has_written_off = fresh.has_untold = fresh.has_completed = true;
    struct task *task = add(master, &fresh, agent, framework);
    task->resources = resources_copy(resources);
    task->epoch = master->config.epoch;
    task_changed(master, task);
    return task;
}

/* Returns the state that the framework surely knows. The master does not store whether an end
 * reached the framework; if it did not, the agent sends it again. */
static TaskState surely_told(const TaskRow *row)
{
    if (!task_state_is_terminal(row->state) || row->written_off)
        return row->state;
    if (task_hosting_run_id(row))
        return row->has_reason ? TASK_STAGING : TASK_RUNNING;
    bool failed_to_launch = row->has_reason && row->reason == REASON_CONTAINER_LAUNCH_FAILED;
    bool has_run = (row->has_exit_code || row->has_signal) && !failed_to_launch;
    return has_run ? TASK_RUNNING : TASK_STAGING;
}

int task_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const TaskRow *row = record->tasks;
    if (!row->task_id || !row->framework_id || !row->agent_id || !row->hostname || !row->name ||
        !row->user)
        return error_set(err, "an id, name or user is missing");
    struct agent *agent = row->completed || (row->vacated && row->written_off)
                              ? NULL
                              : map_get(&master->agents_by_id, row->agent_id);
    struct framework *framework = row->completed ? NULL : framework_find(master, row->framework_id);
    if (framework && !row->executor_digest && map_get(&framework->tasks_by_id, row->task_id))
        framework = NULL;
    struct task *task = add(master, row, agent, framework);
    status_updates_set_told(task, surely_told(row));
    if (row->completed || (!agent && !row->untold))
        user_history_add(&master->history, history_user(&task->row), &task->history_link);
    if (resources_parse(&task->resources, text_or(row->resources, ""), err) < 0)
        return -1;
    update_charge(master, task);
    announce_task_change(master, task, false);
    return 0;
}

static void leave_framework(struct task *task)
{
    if (!task->framework)
        return;
    usage_leave_framework(task);
    if (!task_is_executor(task))
        map_remove(&task->framework->tasks_by_id, task->row.task_id);
    list_remove(&task->framework_link);
    task->framework = NULL;
    task->row.untold = false;
}

void task_leave_agent(struct master *master, struct task *task)
{
    if (task->agent)
        usage_set_charged(master, task, false);
    list_remove(&task->agent_link);
    list_remove(&task->executor_link);
    task->agent = NULL;
    task->row.vacated = true;
}

static void mark_unsaved(struct master *master, struct task *task)
{
    journal_open_batch(&master->journal);
    if (!task->unsaved_link.list)
        list_append(&master->unsaved_tasks, &task->unsaved_link);
}

void task_complete(struct master *master, struct task *task)
{
    task_leave_agent(master, task);
    leave_framework(task);
    status_updates_forget_pending(task);
    task->row.completed = true;
    user_history_add(&master->history, history_user(&task->row), &task->history_link);
    mark_unsaved(master, task);
}

void task_note_rejection(struct master *master, const TaskRow *row)
{
    AUTO_FREE char *name = text_shorten(row->name, MAX_NAME_LENGTH);
    AUTO_FREE char *command = text_shorten(row->command, MAX_MESSAGE_LENGTH);
    AUTO_FREE char *message = text_shorten(row->message, MAX_MESSAGE_LENGTH);
    TaskRow ended = *row;
    ended.name = name;
    ended.command = command;
    ended.message = message;
    ended.launched_ms = ended.ended_ms = master->timers.wall_ms;
    ended.has_launched_ms = ended.has_ended_ms = true;
    ended.has_vacated = ended.has_written_off = ended.has_untold = ended.has_completed = true;
    ended.has_rejected = ended.rejected = ended.has_never_started = ended.never_started = true;
    struct task *task = add(master, &ended, NULL, NULL);
    /* The caller counts its end, and subscribers are told only of tasks that were launched. */
    announce_skip_task(task);
    task_complete(master, task);
}

void task_changed(struct master *master, struct task *task)
{
    update_charge(master, task);
    if (task->row.written_off && task->row.vacated && !task->row.untold)
        task_complete(master, task);
    mark_unsaved(master, task);
}

static void record_end(struct master *master, struct task *task, const RunState *end)
{
    TaskRow *row = &task->row;
    const char *noun = task_is_executor(task) ? "executor" : "task";
    const Outcome *outcome = end->outcome ? end->outcome : MSG(Outcome);
    row->state = end->state;
    row->has_reason = end->has_reason;
    row->reason = end->reason;
    row->has_exit_code = outcome->has_exit_code;
    row->exit_code = outcome->exit_code;
    row->has_signal = outcome->has_signal;
    row->signal = outcome->signal;
    row->has_never_started = row->never_started = outcome->never_started;
    row->has_peak_memory = outcome->has_peak_memory_bytes;
    row->peak_memory = (int64_t)outcome->peak_memory_bytes;
    row->has_cpu_ms = outcome->has_cpu_ms;
    row->cpu_ms = (int64_t)outcome->cpu_ms;
    row->has_throttled_ms = outcome->has_throttled_ms;
    row->throttled_ms = (int64_t)outcome->throttled_ms;
    task->ended_with_remark = outcome->with_remark;
    row->has_ended_ms = true;
    row->ended_ms = master->timers.wall_ms;
    set_text(&row->message, end->message);
    log_write(end->state == TASK_FINISHED ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
              "%s ended %s=%s framework=%s host=%s state=%s message=%s", noun, noun, row->task_id,
              row->framework_id, row->hostname, task_state_name(row->state),
              text_or(row->message, ""));
}

static void note_checks(struct master *master, struct task *task, const RunState *latest)
{
    pb_free(task->check_status);
    task->check_status = pb_clone(latest->check_status, NULL);
    if (!latest->has_healthy || (task->row.has_healthy && task->row.healthy == latest->healthy))
        return;
    task->row.has_healthy = true;
    task->row.healthy = latest->healthy;
    mark_unsaved(master, task);
}

static void note_address(struct master *master, struct task *task, const RunState *latest)
{
    if (!latest->address || task->row.address)
        return;
    set_text(&task->row.address, latest->address);
    mark_unsaved(master, task);
}

void task_set_latest(struct master *master, struct task *task, const RunState *latest)
{
    bool has_ended = task_state_is_terminal(latest->state);
    note_address(master, task, latest);
    if (!task->row.vacated)
        note_checks(master, task, latest);
    if (task->row.vacated ||
        (!has_ended && (task->row.written_off || task->row.state == latest->state)))
        return;
    task->row.vacated = has_ended;
    if (latest->state == TASK_RUNNING && !task->row.has_started_ms) {
        task->row.has_started_ms = true;
        task->row.started_ms = master->timers.wall_ms;
        histogram_add(&master->metrics.launch_latency,
                      task->row.started_ms - task->row.launched_ms);
    }
    if (!has_ended) {
        task->row.state = latest->state;
    } else if (!task->row.written_off) {
        record_end(master, task, latest);
        blacklist_note_task_end(master, task);
    }
    /* Nobody acknowledges an executor's end, so the master ends the executor itself. */
    if (has_ended && task_is_executor(task))
        task_end_by_master(master, task, (struct task_end){ 0 });
    else
        task_changed(master, task);
}

void task_set_reported(struct master *master, struct task *task, const RunState *latest)
{
    task_set_latest(master, task, latest);
    /* An update is forwarded before it is stored, so a restored row can be behind what the
     * framework has acknowledged, and the agent does not send that again. */
    bool is_a_guess =
        task->serial <= master->restored_tasks && !task->pending && !task->acknowledged;
    if (is_a_guess && (task->told == TASK_STAGING || task->told == TASK_STARTING) &&
        surely_told(&task->row) != TASK_STAGING)
        status_updates_set_told(task, surely_told(&task->row));
}

void task_catch_up(struct master *master, struct task *task, const RunState *latest)
{
    /* The agent does not report when the task started, and that is no measure of this master's
     * speed. */
    task->row.has_started_ms = latest->state == TASK_RUNNING || latest->state == TASK_KILLING;
    task->row.started_ms = task->row.launched_ms;
    task_set_latest(master, task, latest);
    status_updates_set_told(task, surely_told(&task->row));
}

void task_resend_kill(struct master *master, const struct task *task)
{
    if (!task->row.kill_cause || task->row.vacated || !task->agent)
        return;
    RunKill *kill = MSG(RunKill, .run_id = task->row.run_id, .cause = task->row.kill_cause,
                        MAYBE(grace_ms, task->kill_grace_ms >= 0, (uint64_t)task->kill_grace_ms),
                        MAYBE(reason, task->row.has_kill_reason, task->row.kill_reason));
    /* The kill waits until the end is stored, or a restart would give the task back to its
     * framework. */
    if (task->row.written_off)
        peer_confirm(master, task->agent->peer, FRAME(KILL_RUN, .kill_run = kill),
                     (struct confirmation){ .may_be_overtaken = true });
    else
        peer_send(master, task->agent->peer, FRAME(KILL_RUN, .kill_run = kill));
}

void task_kill(struct master *master, struct task *task, const char *cause, int64_t grace_ms)
{
    if (task->row.vacated)
        return;
    if (!task->row.kill_cause) {
        set_text(&task->row.kill_cause, cause);
        task->row.has_kill_ms = true;
        task->row.kill_ms = master->timers.wall_ms;
    }
    if (grace_ms >= 0 && (task->kill_grace_ms < 0 || grace_ms < task->kill_grace_ms))
        task->kill_grace_ms = grace_ms;
    mark_unsaved(master, task);
    task_resend_kill(master, task);
}

static void end_by_master(struct master *master, struct task *task, struct task_end end,
                          const char *kill_cause)
{
    if (!task_state_is_terminal(task->row.state))
        record_end(master, task,
                   MSG(RunState, .state = end.state, SET(reason, end.reason),
                       .message = end.message,
                       .outcome = MSG(Outcome, .never_started = end.never_started)));
    task->row.written_off = true;
    mark_unsaved(master, task);
    task_kill(master, task, kill_cause, -1);
    status_updates_release_pending(master, task);
}

void task_end_by_master(struct master *master, struct task *task, struct task_end end)
{
    if (!task->row.written_off) {
        /* The loss of an agent is one FAILURE, which stands for all of its executors. */
        bool is_implied_by_agent_loss =
            task_is_executor(task) &&
            (end.reason == REASON_AGENT_REMOVED || end.reason == REASON_AGENT_REMOVED_BY_OPERATOR);
        task->row.untold = task->framework && !is_implied_by_agent_loss;
        end_by_master(master, task, end, LOST_CAUSE);
        status_updates_tell_end(master, task);
    }
    task_changed(master, task);
}

void task_abandon(struct master *master, struct task *task, const char *cause)
{
    AUTO_FREE char *message = xasprintf("Killed %s", cause);
    leave_framework(task);
    end_by_master(master, task,
                  (struct task_end){ .state = TASK_KILLED,
                                     .reason = REASON_FRAMEWORK_REMOVED,
                                     .message = message },
                  cause);
    task_changed(master, task);
}

void task_readmit(struct master *master, struct task *task, struct agent *agent)
{
    assert(!task->agent);
    join_agent(task, agent);
    task->row.written_off = true;
    task->row.vacated = task->row.completed = false;
    user_history_remove(&master->history, &task->history_link);
    task_changed(master, task);
    task_kill(master, task, LOST_CAUSE, -1);
}

static void destroy(struct master *master, struct task *task)
{
    list_remove(&task->agent_link);
    list_remove(&task->executor_link);
    list_remove(&task->framework_link);
    user_history_remove(&master->history, &task->history_link);
    list_remove(&task->unsaved_link);
    relays_forget_task(task);
    usage_forget_task(master, task);
    multimap_remove(&master->tasks_by_id, &task->id_link);
    map_remove(&master->tasks_by_run, task->row.run_id);
    ordered_set_remove(&master->tasks, task->serial);
    pb_free_strings(&task->row);
    resources_free(&task->resources);
    status_updates_forget_task(task);
    pb_free(task->check_status);
    pb_free(task->extras);
    announce_forget_task(master, task);
    free(task);
}

void task_erase(struct master *master, struct task *task)
{
    JOURNAL_ROW(master, TASKS, true, .tasks = MSG(TaskRow, .run_id = task->row.run_id));
    destroy(master, task);
}

/* Call this when the task's row will be missing. From then on, having no record of one of the
 * framework's tasks does not prove that it never started. */
static void note_lost_track(struct master *master, const struct task *task)
{
    struct framework *framework = framework_find(master, task->row.framework_id);
    if (!framework || framework->lost_track || !task->row.written_off || task->row.never_started)
        return;
    framework_note_lost_track(master, framework);
}

/* Runs under one id leave the history in order, or an earlier one would pass for the newest. */
static struct task *oldest_with_same_id(const struct master *master, struct task *task)
{
    LIST_EACH (other, multimap_get(&master->tasks_by_id, task->row.task_id), struct task, id_link) {
        if (other == task || task_is_executor(task))
            break;
        if (other->history_link.list && text_equal(other->row.framework_id, task->row.framework_id))
            return other;
    }
    return task;
}

/* Returns NULL if the history must stay too long for now. */
static struct task *next_to_forget(const struct master *master)
{
    LIST_EACH (entry, user_history_largest(&master->history), struct task, history_link) {
        struct task *task = oldest_with_same_id(master, entry);
        /* A restart would bring this one back as unfinished. */
        if (!journal_is_committed(&master->journal, task->ticket))
            return NULL;
        if (!relays_task_is_being_read(master, task))
            return task;
    }
    return NULL;
}

static void trim_history(struct master *master)
{
    while ((int64_t)master->history.count > master->config.max_completed_tasks) {
        struct task *task = next_to_forget(master);
        if (!task)
            return;
        note_lost_track(master, task);
        task_erase(master, task);
    }
}

void tasks_save(struct master *master)
{
    LIST_DRAIN (task, &master->unsaved_tasks, struct task, unsaved_link) {
        AUTO_FREE char *resources = resources_store(&task->resources);
        TaskRow row = task->row;
        row.resources = resources;
        row.extras = task->extras;
        JOURNAL_ROW(master, TASKS, false, .tasks = &row);
        if (master->config.epoch)
            note_lost_track(master, task); /* the next leader will not have this row */
        task->ticket = journal_ticket(&master->journal);
        list_remove(&task->unsaved_link);
        announce_task_change(master, task, true);
    }
    trim_history(master);
}

void tasks_destroy(struct master *master)
{
    ORDERED_SET_EACH (task, &master->tasks, struct task)
        destroy(master, task);
    user_history_free(&master->history);
    ordered_set_free(&master->tasks);
    map_free(&master->tasks_by_run);
    multimap_free(&master->tasks_by_id);
}

/* ---- Small changes that other files decide on */

void task_mark_unreachable(struct master *master, struct task *task)
{
    status_updates_forget_pending(task);
    status_updates_set_told(task, TASK_UNREACHABLE);
    task->row.state = TASK_UNREACHABLE;
    task_changed(master, task);
}

void task_set_kill_reason(struct task *task, TaskStatusReason reason)
{
    if (task->row.kill_cause)
        return;
    task->row.has_kill_reason = true;
    task->row.kill_reason = reason;
}

void task_note_end_told(struct master *master, struct task *task)
{
    task->row.untold = false;
    task_changed(master, task);
}

void task_withdraw_never_started(struct master *master, struct task *task)
{
    task->row.never_started = false;
    task_changed(master, task);
}

void task_revoke_credential(struct master *master, struct task *task)
{
    task->row.has_login_revoked = true;
    task->row.login_revoked = true;
    task_changed(master, task);
}

void task_note_adoption(struct task *task, uint64_t epoch, bool credential_is_revoked)
{
    task->epoch = epoch;
    task->row.has_login_revoked = credential_is_revoked;
    task->row.login_revoked = credential_is_revoked;
}

void tasks_await_reports(struct agent *agent, struct list *unreported)
{
    list_append_all(unreported, &agent->tasks);
}

void task_note_report(struct task *task, struct agent *agent)
{
    list_append(&agent->tasks, &task->agent_link);
}

void task_defer_end(struct task *task, struct agent *agent)
{
    assert(!task->agent);
    list_append(&agent->deferred_ends, &task->agent_link);
}

struct task *tasks_take_deferred_end(struct agent *agent)
{
    struct task *task = LIST_HEAD_OF(&agent->deferred_ends, struct task, agent_link);
    if (task)
        list_remove(&task->agent_link);
    return task;
}

void tasks_forget_framework(struct framework *framework)
{
    assert(!framework->tasks.count);
    map_free(&framework->tasks_by_id);
}
