#include "agent/core/records.h"

#include <inttypes.h>

#include "agent/core/history.h"

static const char ID_SETTING[] = "agent_id";
static const char HOSTNAME_SETTING[] = "hostname";
static const char STAMP_SETTING[] = "stamp";
static const char EPOCH_SETTING[] = "epoch";

#define RECORD(table, erasing, ...) \
    MSG(AgentRecord, SET(erase, erasing), .row_case = AGENT_RECORD_ROW_##table, __VA_ARGS__)

struct run *records_create_run(struct node *node, const RunLaunch *launch, const char *boot_id)
{
    struct run *run = NEW(struct run, .launch = pb_clone(launch, NULL), .boot_id = xstrdup(boot_id),
                          .stored_state = TASK_STAGING);
    map_put(&node->runs_by_id, run->launch->run_id, run);
    list_append(&node->runs, &run->link);
    return run;
}

/* Writes or erases the row of the status at `index` in the queue. */
static void write_status(struct node *node, const struct run *run, size_t index, bool erase)
{
    uint32_t sequence = run->acknowledged + 1 + (uint32_t)index;
    AUTO_FREE char *id = xasprintf("%s/%u", run->launch->run_id, sequence);
    journal_write(&node->journal,
                  RECORD(STATUSES, erase,
                         .statuses = MSG(StatusRow, .id = id, .run_id = run->launch->run_id,
                                         SET(sequence, sequence),
                                         .status = erase ? NULL : run->statuses[index])));
}

void records_queue_status(struct node *node, struct run *run, const TaskStatus *status)
{
    run->statuses = xreallocarray(run->statuses, run->status_count + 1, sizeof(TaskStatus *));
    run->statuses[run->status_count] = pb_clone(status, NULL);
    write_status(node, run, run->status_count, false);
    run->status_count++;
}

void records_drop_statuses(struct node *node, struct run *run, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        write_status(node, run, i, true);
        pb_free(run->statuses[i]);
    }
    run->status_count -= count;
    run->acknowledged += (uint32_t)count;
    memmove(run->statuses, run->statuses + count, run->status_count * sizeof(TaskStatus *));
}

void records_skip_statuses(struct node *node, struct run *run, uint32_t skipped)
{
    records_drop_statuses(node, run, run->status_count);
    run->acknowledged += skipped;
}

bool records_run_is_whole(const struct run *run)
{
    for (size_t i = 0; i < run->status_count; i++) {
        if (!run->statuses[i])
            return false;
    }
    return run->latest != NULL;
}

void records_destroy_run(struct node *node, struct run *run)
{
    assert(!run->checking && !run->executor);
    map_remove(&node->runs_by_id, run->launch->run_id);
    list_remove(&run->link);
    list_remove(&run->unsaved_link);
    list_remove(&run->waiting_link);
    list_remove(&run->executor_link);
    LIST_DRAIN (member, &run->members, struct run, executor_link) {
        list_remove(&member->executor_link);
        member->default_executor = NULL;
    }
    timer_stop(&node->timers, &run->review);
    timer_stop(&node->timers, &run->kill_overdue);
    timer_stop(&node->timers, &run->resend);
    for (size_t i = 0; i < run->status_count; i++)
        pb_free(run->statuses[i]);
    history_release_description(run->description);
    pb_free(run->launch);
    pb_free(run->latest);
    pb_free(run->activity);
    buf_free(&run->recent_uuids);
    free(run->statuses);
    free(run->boot_id);
    free(run->gpus);
    free(run->visible_gpus);
    free(run->container_id);
    free(run->address);
    free(run->kill_cause);
    free(run);
}

void records_store_launch(struct node *node, const struct run *run)
{
    RunLaunch *launch = run->launch;
    journal_write(
        &node->journal,
        RECORD(RUNS, false,
               .runs = MSG(RunRow, .run_id = launch->run_id,
                           .framework_id = launch->framework->info->id->value,
                           .task_id = launch->task->task_id->value, .boot_id = run->boot_id,
                           .launch = launch, .gpus = run->gpus)));
}

void records_mark_unsaved(struct node *node, struct run *run)
{
    journal_open_batch(&node->journal);
    list_append(&node->unsaved_runs, &run->unsaved_link);
}

void records_set_started(struct node *node, struct run *run, bool started)
{
    run->started = started;
    records_mark_unsaved(node, run);
}

void records_save_runs(struct node *node)
{
    LIST_DRAIN (run, &node->unsaved_runs, struct run, unsaved_link) {
        ProgressRow *row =
            MSG(ProgressRow, .run_id = run->launch->run_id, .latest = run->latest,
                SET(started, run->started), SET(acknowledged, run->acknowledged),
                SET(unacknowledged, (uint32_t)run->status_count), .kill_cause = run->kill_cause,
                MAYBE(kill_grace_ms, run->kill_cause != NULL, run->kill_grace_ms),
                .recent_uuids = run->recent_uuids.data, COPY(kill_reason, run),
                .visible_gpus = run->visible_gpus);
        journal_write(&node->journal, RECORD(PROGRESS, false, .progress = row));
        list_remove(&run->unsaved_link);
    }
}

void records_erase_run(struct node *node, struct run *run)
{
    if (run->launch->attachment && node->io.drop_spool)
        node->io.drop_spool(node->io.context, run->launch->run_id);
    records_drop_statuses(node, run, run->status_count);
    journal_write(&node->journal,
                  RECORD(RUNS, true, .runs = MSG(RunRow, .run_id = run->launch->run_id)));
    journal_write(
        &node->journal,
        RECORD(PROGRESS, true, .progress = MSG(ProgressRow, .run_id = run->launch->run_id)));
    records_destroy_run(node, run);
}

void records_store_id(struct node *node, const char *id)
{
    replace_string(&node->id, id);
    journal_write(
        &node->journal,
        RECORD(SETTINGS, !id, .settings = MSG(SettingRow, .name = ID_SETTING, .value = id)));
    journal_write(&node->journal, RECORD(SETTINGS, !id,
                                         .settings = MSG(SettingRow, .name = HOSTNAME_SETTING,
                                                         .value = node->info->hostname)));
}

void records_store_epoch(struct node *node, uint64_t epoch)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, epoch);
    node->epoch = epoch;
    journal_write(
        &node->journal,
        RECORD(SETTINGS, false, .settings = MSG(SettingRow, .name = EPOCH_SETTING, .value = text)));
}

void records_store_stamp(struct node *node, int64_t stamp)
{
    if (stamp == node->stamp)
        return;
    AUTO_FREE char *text = xasprintf("%" PRId64, stamp);
    node->stamp = stamp;
    journal_write(
        &node->journal,
        RECORD(SETTINGS, false, .settings = MSG(SettingRow, .name = STAMP_SETTING, .value = text)));
}

static int restore_progress(struct node *node, const ProgressRow *row, struct error *err)
{
    struct run *run = map_get(&node->runs_by_id, row->run_id);
    if (!run || !row->latest || row->unacknowledged > UINT16_MAX)
        return error_set(err, "its launch or state is missing or damaged");
    run->latest = pb_clone(row->latest, NULL);
    run->started = row->started;
    run->acknowledged = row->acknowledged;
    run->kill_cause = xstrdup(row->kill_cause);
    run->kill_grace_ms = row->kill_grace_ms;
    run->has_kill_reason = row->has_kill_reason;
    run->kill_reason = row->kill_reason;
    run->visible_gpus = xstrdup(row->visible_gpus);
    if (row->recent_uuids)
        buf_puts(&run->recent_uuids, row->recent_uuids);
    run->status_count = row->unacknowledged;
    run->statuses = xcalloc(run->status_count, sizeof(TaskStatus *));
    run->stored_state = run->latest->state;
    run->stored_sequence = run->acknowledged + (uint32_t)run->status_count;
    return 0;
}

static int restore_status(struct node *node, const StatusRow *row, struct error *err)
{
    struct run *run = map_get(&node->runs_by_id, text_or(row->run_id, ""));
    size_t index = run ? row->sequence - run->acknowledged - 1 : 0;
    if (!run || !row->status || index >= run->status_count || run->statuses[index])
        return error_set(err, "no stored run is waiting for this status");
    run->statuses[index] = pb_clone(row->status, NULL);
    return 0;
}

static int restore_launch(struct node *node, const RunRow *row, struct error *err)
{
    if (!row->launch || !row->launch->framework->info->id ||
        !text_equal(row->launch->run_id, row->run_id))
        return error_set(err, "its launch is missing or damaged");
    struct run *run = records_create_run(node, row->launch, row->boot_id);
    run->gpus = xstrdup(row->gpus);
    return 0;
}

int records_restore(struct node *node, const AgentRecord *record, struct error *err)
{
    if (record->row_case == AGENT_RECORD_ROW_RUNS)
        return restore_launch(node, record->runs, err);
    if (record->row_case == AGENT_RECORD_ROW_PROGRESS)
        return restore_progress(node, record->progress, err);
    if (record->row_case == AGENT_RECORD_ROW_STATUSES)
        return restore_status(node, record->statuses, err);
    if (text_equal(record->settings->name, ID_SETTING))
        replace_string(&node->id, record->settings->value);
    else if (text_equal(record->settings->name, HOSTNAME_SETTING))
        replace_string(&node->stored_hostname, record->settings->value);
    else if (text_equal(record->settings->name, EPOCH_SETTING))
        node->epoch = strtoull(text_or(record->settings->value, "0"), NULL, 10);
    else if (text_equal(record->settings->name, STAMP_SETTING))
        node->stamp = strtoll(text_or(record->settings->value, "0"), NULL, 10);
    return 0;
}
