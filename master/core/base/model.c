#include "master/core/base/model.h"

#include <inttypes.h>

char *agent_address(const char *hostname, int64_t port)
{
    AUTO_FREE char *address = xasprintf("%s:%" PRId64, hostname, port);
    return text_lower(address);
}

const char *agent_first_hold(const struct agent *agent)
{
    for (size_t i = 0; i < HOLD_KINDS; i++) {
        if (agent->holds[i])
            return agent->holds[i];
    }
    return NULL;
}

/* A MOUNT disk is not offered while it holds a destroyed volume's data. */
static void withhold_unwiped_disks(const struct agent *agent, struct resources *free)
{
    LIST_EACH (volume, &agent->reservations->volumes, struct volume, link) {
        const ResourceDiskInfo *disk = volume->resource->disk;
        if (!volume->is_destroyed || !disk_is_mount(disk))
            continue;
        for (size_t i = free->count; i-- > 0;) {
            struct resource item = free->items[i];
            if (text_equal(disk_root(resource_kind_disk(item.kind)), disk_root(disk)))
                resources_subtract(free, &(struct resources){ .items = &item, .count = 1 });
        }
    }
}

struct resources agent_free_resources(const struct agent *agent)
{
    struct resources free = resources_copy(&agent->total);
    resources_subtract(&free, &agent->used);
    if (!resources_contain(&agent->total, &agent->used)) {
        /* The agent has restarted with less, or with other reservations, than its tasks hold. */
        AUTO_RESOURCES struct resources excess = resources_copy(&agent->used);
        resources_subtract(&excess, &agent->total);
        resources_subtract_by_name(&free, &excess);
    }
    resources_subtract(&free, &agent->offered);
    withhold_unwiped_disks(agent, &free);
    return free;
}

Unavailability *machine_unavailability(const struct machine *machine)
{
    return machine->plan ? machine->plan->maintenance : NULL;
}

bool machine_is_usable(const struct machine *machine)
{
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++) {
        if (machine->holds[i])
            return false;
    }
    return machine->present_agents > 0;
}

struct framework *framework_find(const struct master *master, const char *id)
{
    struct framework *framework = map_get(&master->frameworks_by_id, id);
    return framework && !framework->removed_ms ? framework : NULL;
}

bool task_is_executor(const struct task *task)
{
    return task->row.executor_digest != NULL;
}

const char *task_hosting_run_id(const TaskRow *row)
{
    return row->in_default_executor ? NULL : row->executor_run_id;
}

const struct task *task_newest_run(const struct master *master, const struct framework *framework,
                                   const char *task_id)
{
    const struct task *found = NULL;
    LIST_EACH (task, multimap_get(&master->tasks_by_id, task_id), struct task, id_link) {
        /* Under another leader, the id may have been used again. */
        if (text_equal(task->row.framework_id, framework->id) && !task->row.rejected &&
            task->serial > master->inherited_tasks)
            found = task;
    }
    return found;
}

TaskState task_shown_state(const struct task *task)
{
    bool is_cut_off = task->agent && task->agent->state == AGENT_UNREACHABLE;
    return is_cut_off && !task_state_is_terminal(task->row.state) ? TASK_UNREACHABLE
                                                                  : task->row.state;
}

int64_t time_until_stored_ms(const struct master *master, int64_t due_ms, int64_t fallback_ms)
{
    int64_t wait_ms = due_ms - master->timers.wall_ms;
    return wait_ms < -DAY_MS ? fallback_ms : wait_ms;
}

const AgentInfo *agent_as_typed(const struct agent *agent)
{
    return agent->as_typed ? agent->as_typed : agent->info;
}
