#include "agent/api/task_tree.h"

#include "common/base/map.h"

struct builder {
    struct async_request *async;
    struct arena *arena;
    struct task_tree tree;
    struct map frameworks;
    struct map executors; /* by run id */
};

ContainerStatus *task_tree_container_status(struct async_request *async,
                                            const struct run_view *view)
{
    struct arena *arena = &async->arena;
    const struct run_description *run = view->description;
    ContainerID *parent =
        run->executor_run_id ? ARENA_MSG(arena, ContainerID, .value = run->executor_run_id) : NULL;
    ContainerID *own = ARENA_MSG(arena, ContainerID, .value = run->run_id, .parent = parent);
    ContainerStatus *status =
        ARENA_MSG(arena, ContainerStatus, .container_id = view->has_sandbox ? own : parent,
                  MAYBE(executor_pid, view->pid != 0, view->pid));
    NetworkInfo *network = ARENA_MSG(arena, NetworkInfo);
    const char *ip = *view->address ? view->address : async->node.ip;
    if (ip)
        PB_APPEND(arena, network, ip_addresses,
                  ARENA_MSG(arena, NetworkInfoIPAddress, .ip_address = ip));
    PB_APPEND(arena, status, network_infos, network);
    return status;
}

static RunLaunch *unpack(struct builder *builder, const struct run_description *run)
{
    RunLaunch *launch =
        pb_unpack(RunLaunch_DESCRIPTOR, run->launch.data, run->launch.length, builder->arena);
    if (async_request_may_read(builder->async, run))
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

static Task *task_of(struct builder *builder, const struct run_view *view, const RunLaunch *launch)
{
    struct arena *arena = builder->arena;
    const TaskInfo *info = launch->task;
    ContainerStatus *container = task_tree_container_status(builder->async, view);
    Task *task = ARENA_MSG(
        arena, Task, .name = info->name, .task_id = info->task_id, .agent_id = info->agent_id,
        .framework_id = launch->framework->info->id, .state = view->state, .user = launch->user,
        .executor_id = launch->runs_in
                           ? ARENA_MSG(arena, ExecutorID, .value = launch->runs_in->executor_id)
                           : NULL,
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

/* Makes up the ExecutorInfo of a command task, or of an executor that is known only from its
 * task. */
static ExecutorInfo *implied_executor(struct arena *arena, const struct run_description *run,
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

static struct task_tree_framework *framework_of(struct builder *builder, FrameworkInfo *info)
{
    struct task_tree *tree = &builder->tree;
    struct task_tree_framework *framework = map_get(&builder->frameworks, info->id->value);
    if (!framework) {
        framework = arena_alloc(builder->arena, sizeof(*framework));
        *framework = (struct task_tree_framework){ 0 };
        map_put(&builder->frameworks, info->id->value, framework);
        ARENA_APPEND(builder->arena, tree->frameworks, tree->framework_count, framework);
    }
    framework->info = info;
    return framework;
}

static void add_run(struct builder *builder, const struct run_view *view)
{
    struct arena *arena = builder->arena;
    const struct run_description *run = view->description;
    const RunLaunch *launch = unpack(builder, run);
    const char *executor_run_id = run->executor_run_id ? run->executor_run_id : run->run_id;
    struct task_tree_framework *framework = framework_of(builder, launch->framework->info);
    struct task_tree_executor *executor = map_get(&builder->executors, executor_run_id);
    if (!executor) {
        executor = arena_alloc(arena, sizeof(*executor));
        *executor = (struct task_tree_executor){ .run_id = executor_run_id,
                                                 .info = implied_executor(arena, run, launch) };
        map_put(&builder->executors, executor_run_id, executor);
        ARENA_APPEND(arena, framework->executors, framework->executor_count, executor);
        ARENA_APPEND(arena, builder->tree.executors, builder->tree.executor_count, executor);
    }
    executor->is_active |= !view->is_completed;
    framework->is_active |= executor->is_active;
    if (!run->executor_run_id)
        executor->view = view;
    if (launch->executor)
        executor->info = launch->executor;
    else
        ARENA_APPEND(
            arena, executor->tasks, executor->task_count,
            ((struct task_tree_task){ .view = view, .task = task_of(builder, view, launch) }));
}

struct task_tree task_tree_build(struct async_request *async)
{
    struct builder builder = { .async = async, .arena = &async->arena };
    for (size_t i = 0; i < async->node.run_count; i++)
        add_run(&builder, &async->node.runs[i]);
    map_free(&builder.frameworks);
    map_free(&builder.executors);
    return builder.tree;
}

static void add_list(struct resources *bag, struct resource_list list)
{
    AUTO_RESOURCES struct resources more = resources_of_list(list);
    resources_merge(bag, &more);
}

void task_tree_add_resources(struct resources *bag, const struct task_tree_executor *executor)
{
    if (run_view_is_live(executor->view))
        add_list(bag, RESOURCES_OF(executor->info, resources));
    for (size_t i = 0; i < executor->task_count; i++) {
        if (run_view_is_live(executor->tasks[i].view))
            add_list(bag, RESOURCES_OF(executor->tasks[i].task, resources));
    }
}

struct resources task_tree_used_resources(const struct task_tree *tree)
{
    struct resources used = { 0 };
    for (size_t i = 0; i < tree->executor_count; i++)
        task_tree_add_resources(&used, tree->executors[i]);
    return used;
}
