#include "agent/api/statistics.h"

#include "agent/api/task_tree.h"
#include "agent/host/run_stats.h"
#include "common/base/text.h"
#include "common/codec/json.h"

struct tally {
    struct limits limits;
    int64_t user_ms;
    int64_t system_ms;
    int64_t resident;
    uint32_t processes;
    struct throttling throttling;
    bool has_shared_throttling; /* that of the tasks that share their limits is counted once */
};

static void add_throttling(struct tally *tally, const struct run_facts *facts)
{
    if (facts->cgroup.shares_limits && tally->has_shared_throttling)
        return;
    struct throttling more = run_stats_throttling(facts);
    tally->has_shared_throttling |= facts->cgroup.shares_limits;
    tally->throttling.is_known |= more.is_known;
    tally->throttling.periods += more.periods;
    tally->throttling.throttled_periods += more.throttled_periods;
    tally->throttling.throttled_ms += more.throttled_ms;
}

static void add_use(struct tally *tally, const char *work_dir, const char *run_id)
{
    struct run_facts facts;
    if (!run_stats_read_if_live(work_dir, run_id, &facts))
        return;
    uint32_t processes;
    struct process sum = run_stats_sum(&facts, &processes);
    tally->user_ms += run_stats_value(&facts, USER_CPU_MS, sum.cpu_ms - sum.system_ms);
    tally->system_ms += run_stats_value(&facts, SYSTEM_CPU_MS, sum.system_ms);
    tally->resident += run_stats_value(&facts, ANONYMOUS_MEMORY, sum.memory);
    tally->processes += processes;
    add_throttling(tally, &facts);
}

static void add_run(struct tally *tally, const struct async_request *async,
                    const struct run_view *view)
{
    limits_add(&tally->limits, &view->limits);
    if (view->has_processes)
        add_use(tally, async->server->settings.work_dir, view->description->run_id);
}

/* Adds up one run, and the other runs among `tasks` that have not ended. */
static ResourceStatistics *measure(struct async_request *async, const struct run_view *view,
                                   const struct task_tree_task *tasks, size_t task_count)
{
    struct tally tally = { 0 };
    const struct limits *limits = &tally.limits;
    const struct throttling *throttling = &tally.throttling;
    add_run(&tally, async, view);
    for (size_t i = 0; i < task_count; i++) {
        if (tasks[i].view != view && run_view_is_live(tasks[i].view))
            add_run(&tally, async, tasks[i].view);
    }
    return ARENA_MSG(
        &async->arena, ResourceStatistics, .timestamp = (double)clock_now().wall_ms / SECOND_MS,
        SET(processes, tally.processes),
        SET(cpus_user_time_secs, (double)tally.user_ms / SECOND_MS),
        SET(cpus_system_time_secs, (double)tally.system_ms / SECOND_MS),
        SET(cpus_soft_limit, (double)limits->cpus / 1000),
        MAYBE(cpus_limit, limits->cpu_cap != INT64_MAX, (double)limits->cpu_cap / 1000),
        MAYBE(cpus_nr_periods, throttling->is_known, (uint32_t)throttling->periods),
        MAYBE(cpus_nr_throttled, throttling->is_known, (uint32_t)throttling->throttled_periods),
        MAYBE(cpus_throttled_time_secs, throttling->is_known,
              (double)throttling->throttled_ms / SECOND_MS),
        SET(mem_rss_bytes, (uint64_t)tally.resident),
        SET(mem_soft_limit_bytes, (uint64_t)limits->mem),
        MAYBE(mem_limit_bytes, limits->mem_cap != INT64_MAX, (uint64_t)limits->mem_cap));
}

static void write_executors(struct async_request *async, bool as_containers)
{
    struct buf *out = &async->body;
    struct task_tree tree = task_tree_build(async);
    buf_putc(out, '[');
    for (size_t i = 0; i < tree.executor_count && !async->is_abandoned; i++) {
        const struct task_tree_executor *executor = tree.executors[i];
        const ExecutorInfo *info = executor->info;
        if (!run_view_is_live(executor->view) ||
            (async->container_id && !text_equal(async->container_id, executor->run_id)))
            continue;
        json_raw(out, NULL, "{");
        json_text(out, "framework_id", executor->view->description->framework_id);
        json_text(out, "executor_id", info->executor_id->value);
        json_text(out, "executor_name", text_or(info->name, ""));
        json_text(out, "source", text_or(info->source, ""));
        json_message(out, "statistics",
                     measure(async, executor->view, executor->tasks, executor->task_count));
        if (as_containers) {
            json_text(out, "container_id", executor->run_id);
            json_message(out, "status", task_tree_container_status(async, executor->view));
        }
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void write_statistics(struct async_request *async)
{
    write_executors(async, false);
}

static void write_containers(struct async_request *async)
{
    write_executors(async, true);
}

void statistics_get(struct http_request *request)
{
    async_request_submit(async_request_create(request), API_WORKER_STATISTICS, write_statistics);
}

void statistics_get_containers(struct http_request *request)
{
    struct async_request *async = async_request_create(request);
    async->container_id = arena_strdup(&async->arena, http_parameter(request, "container_id"));
    async_request_submit(async, API_WORKER_STATISTICS, write_containers);
}

static AgentResponseGetContainersContainer *container_of(struct async_request *async,
                                                         const struct task_tree_executor *executor,
                                                         const struct run_view *view)
{
    ContainerStatus *status = task_tree_container_status(async, view);
    return ARENA_MSG(
        &async->arena, AgentResponseGetContainersContainer,
        .framework_id = executor->info->framework_id, .executor_id = executor->info->executor_id,
        .executor_name = executor->info->name, .container_id = status->container_id,
        .container_status = status,
        .resource_statistics = measure(async, view, executor->tasks,
                                       view == executor->view ? executor->task_count : 0));
}

void statistics_fill_containers(struct async_request *async, AgentResponse *response)
{
    struct arena *arena = &async->arena;
    struct task_tree tree = task_tree_build(async);
    AgentResponseGetContainers *all = ARENA_MSG(arena, AgentResponseGetContainers);
    response->get_containers = all;
    for (size_t i = 0; i < tree.executor_count && !async->is_abandoned; i++) {
        const struct task_tree_executor *executor = tree.executors[i];
        if (!run_view_is_live(executor->view))
            continue;
        PB_APPEND(arena, all, containers, container_of(async, executor, executor->view));
        for (size_t j = 0; async->shows_nested && j < executor->task_count; j++) {
            const struct run_view *task = executor->tasks[j].view;
            if (task != executor->view && task->has_processes && run_view_is_live(task))
                PB_APPEND(arena, all, containers, container_of(async, executor, task));
        }
    }
}
