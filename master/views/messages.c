#include "master/views/messages.h"

#include "common/base/version.h"
#include "master/core/alloc/allocator.h"
#include "master/core/base/access.h"
#include "master/core/base/model.h"

enum { NANOSECONDS_PER_MS = 1000000, MOST_SMALL_ITEMS = 500, BYTES_PER_ITEM = 500 };

const char *const task_category_names[TASK_LISTS] = { "tasks", "unreachable_tasks",
                                                      "completed_tasks" };

static size_t weight_of(const void *message)
{
    return message ? protobuf_c_message_get_packed_size(message) / BYTES_PER_ITEM : 0;
}

bool view_is_small(const struct master *master)
{
    size_t items = master->agents.count + master->frameworks.count + master->tasks.count +
                   allocator_offers(master)->count + allocator_roles(master)->count;
    if (items > MOST_SMALL_ITEMS)
        return false;
    ORDERED_SET_EACH (task, &master->tasks, const struct task)
        items += weight_of(task->extras);
    ORDERED_SET_EACH (framework, &master->frameworks, const struct framework)
        items += weight_of(framework->info);
    return items <= MOST_SMALL_ITEMS;
}

TimeInfo *time_message(int64_t ms, struct arena *arena)
{
    return ARENA_MSG(arena, TimeInfo, .nanoseconds = ms * NANOSECONDS_PER_MS);
}

enum task_category task_category_of(const struct task *task)
{
    TaskState state = task_shown_state(task);
    if (task->row.rejected)
        return REJECTED_TASKS;
    if (task_is_executor(task))
        return task_state_is_terminal(state) ? ENDED_EXECUTORS : LIVE_EXECUTORS;
    if (task_state_is_terminal(state))
        return TASKS_COMPLETED;
    return state == TASK_UNREACHABLE ? TASKS_UNREACHABLE : TASKS_LIVE;
}

static const struct agent *agent_of(const struct master *master, const struct task *task)
{
    return task->agent ? task->agent : map_get(&master->agents_by_id, task->row.agent_id);
}

/* Some readers crash on a running task that has no network. */
static ContainerStatus *container_status(const struct agent *agent, const struct task *task,
                                         struct arena *arena)
{
    const char *run_id = text_or(task_hosting_run_id(&task->row), task->row.run_id);
    ContainerStatus *status = ARENA_MSG(
        arena, ContainerStatus, .container_id = ARENA_MSG(arena, ContainerID, .value = run_id));
    NetworkInfo *network = ARENA_MSG(arena, NetworkInfo);
    const char *ip = text_or(task->row.address, agent ? agent->ip : NULL);
    if (ip)
        PB_APPEND(arena, network, ip_addresses,
                  ARENA_MSG(arena, NetworkInfoIPAddress, .ip_address = ip,
                            SET(protocol, strchr(ip, ':') ? NETWORK_INFO_PROTOCOL_IPv6
                                                          : NETWORK_INFO_PROTOCOL_IPv4)));
    PB_APPEND(arena, status, network_infos, network);
    return status;
}

static TaskStatus *status_at(const struct master *master, const struct task *task, TaskState state,
                             int64_t ms, struct arena *arena)
{
    const TaskRow *row = &task->row;
    return ARENA_MSG(arena, TaskStatus, .task_id = ARENA_MSG(arena, TaskID, .value = row->task_id),
                     .agent_id = ARENA_MSG(arena, AgentID, .value = row->agent_id), .state = state,
                     SET(timestamp, in_seconds(ms)),
                     MAYBE(healthy, row->has_healthy && state == TASK_RUNNING, row->healthy),
                     .container_status = container_status(agent_of(master, task), task, arena));
}

static int64_t entered_state_ms(const struct task *task, TaskState state)
{
    const TaskRow *row = &task->row;
    if (state == TASK_UNREACHABLE && task->agent)
        return task->agent->unreachable_ms;
    if (row->has_ended_ms)
        return row->ended_ms;
    if (state == TASK_KILLING && row->has_kill_ms)
        return row->kill_ms;
    return row->has_started_ms ? row->started_ms : row->launched_ms;
}

TaskStatus *task_latest_status(const struct master *master, const struct task *task,
                               const struct identity *reader, struct arena *arena)
{
    TaskState state = task_shown_state(task);
    TaskStatus *status = status_at(master, task, state, entered_state_ms(task, state), arena);
    status->has_reason = task->row.has_reason;
    status->reason = task->row.reason;
    status->message = task_belongs_to(task, reader) ? task->row.message : NULL;
    return status;
}

static void add_extras(Task *message, const TaskExtras *extras, bool own, struct arena *arena)
{
    message->labels = extras->labels;
    message->discovery = extras->discovery;
    message->container = own ? extras->container : NULL;
    message->health_check = own ? extras->health_check : NULL;
    for (size_t i = 0; i < extras->n_limits; i++)
        PB_APPEND(arena, message, limits,
                  ARENA_MSG(arena, TaskLimitsEntry, .key = extras->limits[i]->key,
                            .value = extras->limits[i]->value));
}

Task *task_message(const struct master *master, const struct task *task,
                   const struct identity *reader, struct arena *arena)
{
    const TaskRow *row = &task->row;
    Task *message = ARENA_MSG(
        arena, Task, .name = row->name, .task_id = ARENA_MSG(arena, TaskID, .value = row->task_id),
        .framework_id = ARENA_MSG(arena, FrameworkID, .value = row->framework_id),
        .executor_id =
            row->executor_id ? ARENA_MSG(arena, ExecutorID, .value = row->executor_id) : NULL,
        .agent_id = ARENA_MSG(arena, AgentID, .value = row->agent_id),
        .state = task_shown_state(task), .user = row->user);
    /* The master keeps the times of a task's steps, rather than each status. */
    if (row->has_started_ms && message->state != TASK_RUNNING)
        PB_APPEND(arena, message, statuses,
                  status_at(master, task, TASK_RUNNING, row->started_ms, arena));
    if (message->state != TASK_STAGING)
        PB_APPEND(arena, message, statuses, task_latest_status(master, task, reader, arena));
    if (task->extras)
        add_extras(message, task->extras, task_belongs_to(task, reader), arena);
    return message;
}

ExecutorInfo *executor_message(const struct task *executor, const struct identity *reader,
                               struct arena *arena)
{
    const TaskRow *row = &executor->row;
    return ARENA_MSG(
        arena, ExecutorInfo, .name = row->name,
        .executor_id = ARENA_MSG(arena, ExecutorID, .value = row->task_id),
        .framework_id = ARENA_MSG(arena, FrameworkID, .value = row->framework_id),
        .command = ARENA_MSG(arena, CommandInfo,
                             .value = task_belongs_to(executor, reader) ? row->command : NULL));
}

struct resource_list task_resource_list(const struct task *task, struct arena *arena)
{
    return resources_to_list(
        &task->resources,
        (struct resource_format){ .refined = true, .allocation_role = task->row.role }, arena);
}

bool agent_is_recovered(const struct agent *agent)
{
    return !agent->reported && !agent->peer;
}

bool agent_is_listed(const struct agent *agent)
{
    return agent->state != AGENT_UNREACHABLE && !agent_is_recovered(agent);
}

bool agent_is_active(const struct agent *agent)
{
    return agent->state == AGENT_CONNECTED;
}

static void add_drain(MasterResponseGetAgentsAgent *message, const struct agent *agent,
                      struct arena *arena)
{
    const PlanRow *plan = agent->machine->plan;
    if (!plan || !plan->drained_by)
        return;
    message->deactivated = true;
    if (plan->drain_keeps_tasks)
        return;
    DrainState state = DRAIN_STATE_DRAINED;
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (!task->row.vacated)
            state = DRAIN_STATE_DRAINING;
    }
    DurationInfo *grace =
        ARENA_MSG(arena, DurationInfo, .nanoseconds = plan->drain_grace_ms * NANOSECONDS_PER_MS);
    message->drain_info =
        ARENA_MSG(arena, DrainInfo, .state = state,
                  .config = ARENA_MSG(arena, DrainConfig, SET(mark_gone, plan->drain_marks_gone),
                                      .max_grace_period = plan->has_drain_grace_ms ? grace : NULL));
    message->estimated_drain_start_time = time_message(plan->drained_ms, arena);
}

#define CAN(name) AGENT_INFO_CAPABILITY_TYPE_##name

MasterResponseGetAgentsAgent *agent_message(const struct agent *agent, struct arena *arena)
{
    static const AgentInfoCapabilityType capabilities[] = {
        CAN(MULTI_ROLE),          CAN(HIERARCHICAL_ROLE),        CAN(RESERVATION_REFINEMENT),
        CAN(RESIZE_VOLUME),       CAN(AGENT_OPERATION_FEEDBACK), CAN(AGENT_DRAINING),
        CAN(TASK_RESOURCE_LIMITS)
    };
    MasterResponseGetAgentsAgent *message = ARENA_MSG(
        arena, MasterResponseGetAgentsAgent, .agent_info = agent->info,
        .active = agent_is_active(agent), SET(deactivated, false), .version = MESOS_API_VERSION,
        .pid = arena_printf(arena, "slave(1)@%s:%d", text_or(agent->ip, agent->info->hostname),
                            agent->info->port),
        .registered_time = time_message(agent->registered_ms, arena));
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        PB_APPEND(arena, message, capabilities,
                  ARENA_MSG(arena, AgentInfoCapability, SET(type, capabilities[i])));
    add_drain(message, agent, arena);
    return message;
}
