#include "master/core/cluster/takeover.h"

#include "master/core/alloc/worklist.h"
#include "master/core/base/model.h"
#include "master/core/cluster/tasks.h"
#include "master/core/reservations/reservation_sets.h"

enum { MAX_RECOVERY_MS = 30 * SECOND_MS };

/* A batch that is too large for ZooKeeper is stored in parts, so a leader can die having erased an
 * agent or a framework, but not yet what belonged to it. */
static bool is_orphan(const struct master *master, const MasterRecord *record)
{
    switch (record->row_case) {
    case MASTER_RECORD_ROW_RESERVATIONS:
        return !record->reservations->holder_id &&
               !map_get(&master->agents_by_id, record->reservations->agent_id);
    case MASTER_RECORD_ROW_VOLUMES:
        return !reservation_set_find(master, text_or(record->volumes->agent_id, ""));
    case MASTER_RECORD_ROW_OPERATIONS:
        return !map_get(&master->frameworks_by_id, text_or(record->operations->framework_id, ""));
    default:
        return false;
    }
}

bool takeover_discards(struct master *master, const MasterRecord *record)
{
    /* A master that restores the mark of a copy is leaving ZooKeeper. */
    bool is_stale = record->row_case == MASTER_RECORD_ROW_ZOOKEEPER ||
                    (record->row_case == MASTER_RECORD_ROW_TASKS && !record->tasks->completed);
    if (!master->config.recovers_tasks || !(is_stale || is_orphan(master, record)))
        return false;
    MasterRecord erasure = *record;
    erasure.has_erase = erasure.erase = true;
    journal_write(&master->journal, &erasure);
    return true;
}

static void end_recovery(void *core, struct timer *timer)
{
    struct master *master = core;
    timer_stop(&master->timers, timer);
    worklist_add_idle_agents(master);
}

void takeover_begin(struct master *master)
{
    if (!master->config.recovers_tasks)
        return;
    master->inherited_tasks = master->tasks.last_serial;
    ORDERED_SET_EACH (agent, &master->agents, struct agent)
        agent->has_unknown_tasks = true;
    if (master->unreported_agents)
        timer_start(&master->timers, &master->recovery, MAX_RECOVERY_MS, end_recovery);
}

void takeover_note_report(struct master *master)
{
    if (!master->unreported_agents && timer_is_running(&master->recovery))
        end_recovery(master, &master->recovery);
}

static bool was_launched_after(const RunReport *report, const struct task *other)
{
    return report->epoch != other->epoch ? report->epoch > other->epoch
                                         : report->launched_ms > other->row.launched_ms;
}

const char *takeover_check_run(struct master *master, const struct agent *agent,
                               const RunReport *report)
{
    struct framework *framework = framework_find(master, report->framework_id);
    if (!framework)
        return "because the framework was removed";
    if (text_lists(agent->lost_runs, report->run_id))
        return LOST_CAUSE;
    struct task *same_id =
        report->executor_digest ? NULL : map_get(&framework->tasks_by_id, report->task_id);
    /* A framework uses an id again only once it has been told of the earlier run's end. */
    if (same_id && was_launched_after(report, same_id))
        task_abandon(master, same_id, LOST_CAUSE);
    else if (same_id)
        return LOST_CAUSE;
    return NULL;
}

static void list_run(struct buf *list, const struct task *task)
{
    if (list->length >= MAX_STORED_DESCRIPTION)
        return;
    buf_separate(list, ",");
    buf_puts(list, task->row.run_id);
}

void takeover_note_runs(struct master *master, struct agent *agent,
                        const Registration *registration)
{
    AUTO_BUF struct buf lost = { 0 };
    AUTO_BUF struct buf returned = { 0 };
    for (size_t i = 0; i < registration->n_runs; i++) {
        const struct task *task = map_get(&master->tasks_by_run, registration->runs[i]->run_id);
        if (task && task->row.written_off)
            list_run(&lost, task);
        else if (task && task->has_returned)
            list_run(&returned, task);
    }
    replace_string(&agent->lost_runs, lost.data);
    replace_string(&agent->returned_runs, returned.data);
    agent->has_unknown_tasks = false;
}

void takeover_restore_agent(struct agent *agent, const AgentRow *row)
{
    agent->lost_runs = xstrdup(row->lost_runs);
    agent->returned_runs = xstrdup(row->returned_runs);
}

void takeover_forget_agent(struct agent *agent)
{
    free(agent->lost_runs);
    free(agent->returned_runs);
}
