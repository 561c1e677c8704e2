#include "master/core/base/announcements.h"

#include "master/core/base/model.h"

static void announce(struct master *master, MasterEventType type, const void *subject)
{
    if (master->io.announce)
        master->io.announce(master->io.context, type, subject);
}

void announce_forget_task(struct master *master, struct task *task)
{
    if (task->is_announced && !task_state_is_terminal(task->announced))
        master->metrics.tasks[task->announced]--;
}

void announce_count_end(struct master *master, TaskState state, bool has_reason,
                        TaskStatusReason reason)
{
    master->metrics.tasks[state]++;
    master->metrics.ends[state][has_reason ? reason + 1 : 0]++;
}

void announce_task_change(struct master *master, struct task *task, bool should_announce)
{
    const TaskRow *row = &task->row;
    TaskState state = task_shown_state(task);
    bool is_new = !task->is_announced;
    if (task_is_executor(task) || (!is_new && state == task->announced))
        return;
    announce_forget_task(master, task);
    task->is_announced = true;
    task->announced = state;
    if (!task_state_is_terminal(state))
        master->metrics.tasks[state]++;
    if (!should_announce)
        return;
    if (task_state_is_terminal(state))
        announce_count_end(master, state, row->has_reason, row->reason);
    if (is_new)
        announce(master, MASTER_EVENT_TYPE_TASK_ADDED, task);
    if (!is_new || state != TASK_STAGING)
        announce(master, MASTER_EVENT_TYPE_TASK_UPDATED, task);
}

void announce_agent_change(struct master *master, struct agent *agent, bool is_present)
{
    if (agent->is_announced != is_present)
        announce(master,
                 is_present ? MASTER_EVENT_TYPE_AGENT_ADDED : MASTER_EVENT_TYPE_AGENT_REMOVED,
                 agent);
    agent->is_announced = is_present;
}

void announce_framework_change(struct master *master, struct framework *framework)
{
    list_append(&master->changed_frameworks, &framework->change_link);
}

void announce_frameworks(struct master *master, bool removed)
{
    LIST_EACH (framework, &master->changed_frameworks, struct framework, change_link) {
        if (!framework->is_announced)
            announce(master, MASTER_EVENT_TYPE_FRAMEWORK_ADDED, framework);
        else if (!framework->removed_ms)
            announce(master, MASTER_EVENT_TYPE_FRAMEWORK_UPDATED, framework);
        else if (removed)
            announce(master, MASTER_EVENT_TYPE_FRAMEWORK_REMOVED, framework);
        framework->is_announced = true;
        if (removed || !framework->removed_ms)
            list_remove(&framework->change_link);
    }
}

void announce_skip_agent(struct agent *agent)
{
    agent->is_announced = true;
}

void announce_skip_framework(struct framework *framework)
{
    framework->is_announced = true;
}

void announce_skip_task(struct task *task)
{
    task->is_announced = true;
    task->announced = task->row.state;
}

void announce_forget_framework(struct framework *framework)
{
    list_remove(&framework->change_link);
}
