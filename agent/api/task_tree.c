#include "agent/api/task_tree.h"

#include "common/base/map.h"

struct counting {
    struct inquiry *inquiry;
    struct arena *arena;
    struct census census;
    struct map frameworks;
    struct map executors; /* by run id */
};

bool view_is_live(const struct run_view *view)
{
    return view && !task_state_is_terminal(view->state);
}

const char *allocated_role(struct resource_list resources)
{
    return resources.count && resources.items[0]->allocation_info
               ? resources.items[0]->allocation_info->role
               : NULL;
}

ContainerStatus *view_container(struct inquiry *inquiry, const struct run_view *view)
{
    struct arena *arena = &inquiry->arena;
    const struct run_description *run = view->description;
    ContainerID *host =
        run->executor_run_id ? ARENA_MSG(arena, ContainerID, .value = run->executor_run_id) : NULL;
    ContainerID *own = ARENA_MSG(arena, ContainerID, .value = run->run_id, .parent = host);
    ContainerStatus *status =
        ARENA_MSG(arena, ContainerStatus, .container_id = view->has_sandbox ? own : host,
                  MAYBE(executor_pid, view->pid != 0, view->pid));
    NetworkInfo *network = ARENA_MSG(arena, NetworkInfo);
    const char *ip = *view->address ? view->address : inquiry->node.ip;
    if (ip)
        PB_APPEND(arena, network, ip_addresses,
                  ARENA_MSG(arena, NetworkInfoIPAddress, .ip_address = ip));
    PB_APPEND(arena, status, network_infos, network);
    return status;
}

static RunLaunch *unpack(struct counting *counting, const struct run_description *run)
{
    RunLaunch *launch =
        pb_unpack(RunLaunch_DESCRIPTOR, run->launch.data, run->launch.length, counting->arena);
    if (inquiry_may_read(counting->inquiry, run))
        return launch;
    launch->task->command = NULL;
    launch->task->container = NULL;
    launch->task->health_check = NULL;
    if (launch->executor) {
        launch->executor->command = NULL;
        launch->executor->container = NULL;
    }
    return launch;
}

static Task *task_of(struct counting *counting, const struct run_view *view,
                     const RunLaunch *launch)
{
    struct arena *arena = counting->arena;
    const TaskInfo *info = launch->task;
    const ExecutorName *host = launch->runs_in;
    ContainerStatus *container = view_container(counting->inquiry, view);
    Task *task = ARENA_MSG(
        arena, Task, .name = info->name, .task_id = info->task_id, .agent_id = info->agent_id,
        .framework_id = launch->framework->info->id, .state = view->state, .user = launch->user,
        .executor_id = host ? ARENA_MSG(arena, ExecutorID, .value = host->executor_id) : NULL,
        LIST(resources, RESOURCES_OF(info, resources)), .labels = info->labels,
        .discovery = info->discovery, .container = info->container,
        .health_check = info->health_check, .kill_policy = info->kill_policy);
    for (size_t i = 0; i < info->n_limits; i++)
        PB_APPEND(arena, task, limits,
                  ARENA_MSG(arena, TaskLimitsEntry, .key = info->limits[i]->key,
                            .value = info->limits[i]->value));
    for (size_t i = 0; i < view->past_statuses.count; i++) {
        const struct past_status *past = &view->past_statuses.items[i];
        PB_APPEND(arena, task, statuses,
                  ARENA_MSG(arena, TaskStatus, .task_id = info->task_id, .state = past->state,
                            SET(timestamp, past->timestamp), COPY(healthy, past),
                            .container_status = container));
    }
    return task;
}

/* For a command task, or for an executor that is known only from its task. */
static ExecutorInfo *stand_in(struct arena *arena, const struct run_description *run,
                              const RunLaunch *launch)
{
    ExecutorInfo *info =
        ARENA_MSG(arena, ExecutorInfo, .framework_id = launch->framework->info->id,
                  .executor_id = ARENA_MSG(arena, ExecutorID, .value = run->executor_id));
    if (launch->runs_in)
        return info;
    info->name = arena_printf(arena, "Command Executor (Task: %s)", run->id);
    info->source = run->id;
    info->labels = launch->task->labels;
    info->command = launch->task->command;
    return info;
}

static struct census_framework *framework_of(struct counting *counting, FrameworkInfo *info)
{
    struct census *census = &counting->census;
    struct census_framework *framework = map_get(&counting->frameworks, info->id->value);
    if (!framework) {
        framework = arena_alloc(counting->arena, sizeof(*framework));
        *framework = (struct census_framework){ 0 };
        map_put(&counting->frameworks, info->id->value, framework);
        ARENA_APPEND(counting->arena, census->frameworks, census->framework_count, framework);
    }
    framework->info = info;
    return framework;
}

static void count_run(struct counting *counting, const struct run_view *view)
{
    struct arena *arena = counting->arena;
    const struct run_description *run = view->description;
    const RunLaunch *launch = unpack(counting, run);
    const char *host = run->executor_run_id ? run->executor_run_id : run->run_id;
    struct census_framework *framework = framework_of(counting, launch->framework->info);
    struct census_executor *executor = map_get(&counting->executors, host);
    if (!executor) {
        executor = arena_alloc(arena, sizeof(*executor));
        *executor = (struct census_executor){ .run_id = host, stand_in(arena, run, launch) };
        map_put(&counting->executors, host, executor);
        ARENA_APPEND(arena, framework->executors, framework->executor_count, executor);
        ARENA_APPEND(arena, counting->census.executors, counting->census.executor_count, executor);
    }
    framework->is_active |= view_is_live(view);
    if (!run->executor_run_id)
        executor->view = view;
    if (launch->executor)
        executor->info = launch->executor;
    else
        ARENA_APPEND(arena, executor->tasks, executor->task_count,
                     ((struct census_task){ view, task_of(counting, view, launch) }));
}

struct census census_take(struct inquiry *inquiry)
{
    struct counting counting = { inquiry, &inquiry->arena };
    for (size_t i = 0; i < inquiry->node.run_count; i++)
        count_run(&counting, &inquiry->node.runs[i]);
    map_free(&counting.frameworks);
    map_free(&counting.executors);
    return counting.census;
}

static void add_list(struct resources *bag, struct resource_list list)
{
    AUTO_RESOURCES struct resources more = resources_of_list(list);
    resources_merge(bag, &more);
}

void census_add_held(struct resources *bag, const struct census_executor *executor)
{
    if (view_is_live(executor->view))
        add_list(bag, RESOURCES_OF(executor->info, resources));
    for (size_t i = 0; i < executor->task_count; i++) {
        if (view_is_live(executor->tasks[i].view))
            add_list(bag, RESOURCES_OF(executor->tasks[i].task, resources));
    }
}

struct resources census_used(const struct census *census)
{
    struct resources used = { 0 };
    for (size_t i = 0; i < census->executor_count; i++)
        census_add_held(&used, census->executors[i]);
    return used;
}
