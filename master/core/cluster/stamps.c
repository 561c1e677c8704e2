#include "master/core/cluster/stamps.h"

#include "master/core/base/audit_log.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

enum { RESTORED_STAMP = -1 };

static void save(struct master *master, const struct agent *agent)
{
    JOURNAL_ROW(master, STAMPS, false,
                .stamps = MSG(StampRow, .agent_id = agent->id, SET(stamp, agent->stamp)));
}

int stamp_restore(struct master *master, const MasterRecord *record, struct error *err UNUSED)
{
    const StampRow *row = record->stamps;
    struct agent *agent = map_get(&master->agents_by_id, row->agent_id);
    if (agent)
        agent->stamp = row->stamp;
    return 0;
}

void stamp_erase(struct master *master, const struct agent *agent)
{
    if (!master->config.epoch)
        JOURNAL_ROW(master, STAMPS, true, .stamps = MSG(StampRow, .agent_id = agent->id));
}

/* Withdraws every claim that rests on the database being complete. */
static void note_outdated(struct master *master, const char *evidence)
{
    if (master->is_outdated)
        return;
    master->is_outdated = true;
    log_warn("database is older than the cluster reason=%s effect=running tasks are adopted; "
             "settings and history since then are lost",
             evidence);
    audit_log_event(master, "database_outdated", NULL, evidence);
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework) {
        if (!framework->predates_master || framework->removed_ms)
            continue;
        framework_note_lost_track(master, framework);
    }
    ORDERED_SET_EACH (task, &master->tasks, struct task) {
        if (task->serial > master->restored_tasks || !task->row.never_started || task->row.rejected)
            continue;
        task_withdraw_never_started(master, task);
    }
}

void stamps_begin(struct master *master)
{
    master->restored_tasks = master->tasks.last_serial;
    if (!master->config.is_restored)
        return;
    note_outdated(master, "it was restored from a backup");
    ORDERED_SET_EACH (agent, &master->agents, struct agent) {
        agent->stamp = RESTORED_STAMP;
        save(master, agent);
    }
}

void stamp_adopt(struct agent *agent, const Registration *registration)
{
    agent->stamp = MAX(agent->stamp, MAX(MIN(registration->stamp, INT64_MAX / 2), 0));
    agent->stamp_ticket = 0;
}

bool stamp_check(struct master *master, struct agent *agent, const Registration *registration,
                 bool is_unknown)
{
    /* Stamps stay behind with the tasks when another master takes over. */
    bool has_later_stamp = registration->stamp > agent->stamp && !master->config.recovers_tasks;
    bool is_ahead = is_unknown ? registration->agent->id != NULL : has_later_stamp;
    if (is_ahead && agent->stamp != RESTORED_STAMP) {
        AUTO_FREE char *evidence =
            xasprintf("the agent on %s has seen a later one", agent->info->hostname);
        note_outdated(master, evidence);
    }
    stamp_adopt(agent, registration);
    return is_ahead;
}

int64_t stamp_next(struct master *master, struct agent *agent)
{
    if (master->config.epoch)
        return 0;
    journal_open_batch(&master->journal);
    if (agent->stamp_ticket != journal_ticket(&master->journal)) {
        agent->stamp_ticket = journal_ticket(&master->journal);
        agent->stamp++;
        save(master, agent);
    }
    return agent->stamp;
}

bool stamp_defers_end(struct master *master, struct task *task)
{
    if (!task->row.written_off || task->serial > master->restored_tasks || task->agent)
        return false;
    struct agent *agent = map_get(&master->agents_by_id, task->row.agent_id);
    if (!agent || agent->reported)
        return false;
    task_defer_end(task, agent);
    return true;
}

void stamp_send_deferred_ends(struct master *master, struct agent *agent)
{
    for (struct task *task = tasks_take_deferred_end(agent); task;
         task = tasks_take_deferred_end(agent))
        status_updates_tell_end(master, task);
}
