#include "agent/api/metrics.h"

#include "agent/api/task_tree.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/metrics/mesos_metrics.h"
#include "common/metrics/prometheus.h"

static const TaskState live_states[] = { TASK_STAGING, TASK_STARTING, TASK_RUNNING, TASK_KILLING };
static const TaskState ends[] = { TASK_FINISHED, TASK_FAILED, TASK_KILLED,
                                  TASK_LOST,     TASK_GONE,   TASK_DROPPED };

enum executor_phase { REGISTERING, RUNNING, TERMINATING, EXECUTOR_PHASES };

static const char *const phase_names[] = { "registering", "running", "terminating" };

struct gauges {
    struct resources total;
    struct resources used;
    double tasks[COUNT_OF(live_states)];
    double executors[EXECUTOR_PHASES];
    double frameworks;
};

static void gauges_free(struct gauges *gauges)
{
    resources_free(&gauges->total);
    resources_free(&gauges->used);
}

static enum executor_phase phase_of(const struct run_view *view)
{
    if (view->is_being_killed)
        return TERMINATING;
    return view->state == TASK_RUNNING ? RUNNING : REGISTERING;
}

static void count_executor(struct gauges *gauges, const struct task_tree_executor *executor)
{
    if (run_view_is_live(executor->view))
        gauges->executors[phase_of(executor->view)]++;
    for (size_t i = 0; i < executor->task_count; i++) {
        for (size_t j = 0; j < COUNT_OF(live_states); j++) {
            if (executor->tasks[i].view->state == live_states[j])
                gauges->tasks[j]++;
        }
    }
}

static struct gauges gauges_of(struct async_request *async)
{
    struct task_tree tree = task_tree_build(async);
    struct gauges gauges = {
        .total = resources_of_list(RESOURCES_OF(async->server->settings.info, resources)),
        .used = task_tree_used_resources(&tree),
    };
    for (size_t i = 0; i < tree.framework_count; i++) {
        if (tree.frameworks[i]->is_active)
            gauges.frameworks++;
    }
    for (size_t i = 0; i < tree.executor_count; i++)
        count_executor(&gauges, tree.executors[i]);
    return gauges;
}

static double tasks_ended_as(const struct node_counts *counts, TaskState state)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < counts->outcome_count; i++) {
        if (counts->outcomes[i].state == state)
            tasks += counts->outcomes[i].tasks;
    }
    return (double)tasks;
}

static double seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

/* Makes a label of an enum's name: "running" for TASK_RUNNING. */
static const char *word_for(const char *name, struct arena *arena)
{
    AUTO_FREE char *word = text_lower(text_or(strchr(name, '_'), "_") + 1);
    return arena_strdup(arena, word);
}

/* ---- In Mesos's form */

static void add_counts(struct metrics *metrics, const struct async_request *async)
{
    const struct node_counts *counts = &async->node.counts;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        { "slave/executors_terminated", counts->ended_executors },
        { "slave/container_launch_errors", counts->launch_errors },
        { "slave/valid_status_updates", counts->status_updates },
        { "slave/invalid_status_updates", counts->invalid_updates },
        { "slave/valid_framework_messages", counts->framework_messages },
        { "slave/invalid_framework_messages", counts->dropped_framework_messages },
        /* An agent that cannot recover does not start, and no resources are revocable. */
        { "slave/recovery_errors", 0 },
        { "slave/executors_preempted", 0 },
        { "gc/path_removals_succeeded", async->readings.sandboxes.removals },
        { "gc/path_removals_failed", async->readings.sandboxes.failures },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        mesos_metrics_add(metrics, (double)rows[i].value, "%s", rows[i].name);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        mesos_metrics_add(metrics, tasks_ended_as(counts, ends[i]), "slave/tasks_%s",
                          word_for(task_state_name(ends[i]), metrics->arena));
}

static struct metrics snapshot(struct async_request *async)
{
    const struct api_server *server = async->server;
    AUTO(gauges_free) struct gauges gauges = gauges_of(async);
    struct metrics metrics = { .arena = &async->arena };
    mesos_metrics_add(&metrics, async->node.is_registered, "slave/registered");
    mesos_metrics_add(&metrics, seconds(async->now.monotonic_ms - server->started.monotonic_ms),
                      "slave/uptime_secs");
    mesos_metrics_add(&metrics, seconds(async->readings.recovery_ms), "slave/recovery_time_secs");
    mesos_metrics_add(&metrics, seconds(gc_policy_lifetime_ms(server->settings.sandbox_gc)),
                      "slave/executor_directory_max_allowed_age_secs");
    mesos_metrics_add(&metrics, gauges.frameworks, "slave/frameworks_active");
    for (size_t i = 0; i < COUNT_OF(live_states); i++)
        mesos_metrics_add(&metrics, gauges.tasks[i], "slave/tasks_%s",
                          word_for(task_state_name(live_states[i]), metrics.arena));
    for (size_t i = 0; i < EXECUTOR_PHASES; i++)
        mesos_metrics_add(&metrics, gauges.executors[i], "slave/executors_%s", phase_names[i]);
    add_counts(&metrics, async);
    mesos_metrics_add_resources(&metrics, "slave", &gauges.total, &gauges.used);
    mesos_metrics_add_system(&metrics);
    return metrics;
}

static void write_snapshot(struct async_request *async)
{
    struct metrics metrics = snapshot(async);
    mesos_metrics_write_json(&metrics, &async->body);
}

/* Every metric is known at once, so the timeout is only checked. */
void metrics_get_snapshot(struct http_request *request)
{
    const char *timeout = http_parameter(request, "timeout");
    int64_t timeout_ms;
    struct error err;
    if (timeout && parse_duration(timeout, &timeout_ms, &err) < 0) {
        http_refuse(request, HTTP_BAD_REQUEST, "timeout: %s", err.text);
        return;
    }
    async_request_submit(async_request_create(request), API_WORKER_STATE, write_snapshot);
}

void metrics_fill_response(struct async_request *async, AgentResponse *response)
{
    struct metrics metrics = snapshot(async);
    response->get_metrics =
        ARENA_MSG(&async->arena, AgentResponseGetMetrics, LIST(metrics, metrics));
}

/* ---- In Prometheus's form */

static void write_amounts(struct prometheus *page, const struct resources *names,
                          const struct resources *bag)
{
    AUTO_RESOURCES struct resources amounts = resources_quantities(bag);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].kind->name;
        prometheus_sample(page, LABELS("resource", name),
                          (double)resources_amount(&amounts, name) / 1000);
    }
}

static void write_work(struct prometheus *page, struct async_request *async)
{
    AUTO(gauges_free) struct gauges gauges = gauges_of(async);
    AUTO_RESOURCES struct resources names = resources_quantities(&gauges.total);
    prometheus_family(page, "mezzo_agent_resources", "What it has; mem and disk are in MiB.");
    write_amounts(page, &names, &gauges.total);
    prometheus_family(page, "mezzo_agent_resources_used", "What tasks and executors hold of that.");
    write_amounts(page, &names, &gauges.used);
    prometheus_family(page, "mezzo_agent_tasks", "Tasks that have not ended.");
    for (size_t i = 0; i < COUNT_OF(live_states); i++)
        prometheus_sample(page,
                          LABELS("state", word_for(task_state_name(live_states[i]), &async->arena)),
                          gauges.tasks[i]);
    prometheus_single(page, "mezzo_agent_frameworks",
                      "Frameworks with a task or executor whose end has not been acknowledged.",
                      gauges.frameworks);
}

static bool has_plain_outcome(const struct node_counts *counts, TaskState state)
{
    for (size_t i = 0; i < counts->outcome_count; i++) {
        if (counts->outcomes[i].state == state && !counts->outcomes[i].has_reason)
            return true;
    }
    return false;
}

static void write_outcomes(struct prometheus *page, struct async_request *async)
{
    const struct node_counts *counts = &async->node.counts;
    prometheus_family(page, "mezzo_agent_task_outcomes_total", "Tasks that have ended.");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *state = word_for(task_state_name(ends[i]), &async->arena);
        if (!has_plain_outcome(counts, ends[i]))
            prometheus_sample(page, LABELS("state", state, "reason", "none"), 0);
    }
    for (size_t i = 0; i < counts->outcome_count; i++) {
        const struct outcome_count *outcome = &counts->outcomes[i];
        const char *reason =
            pb_enum_name(&mesos__v1__task_status__reason__descriptor, (int)outcome->reason);
        prometheus_sample(page,
                          LABELS("state", word_for(task_state_name(outcome->state), &async->arena),
                                 "reason",
                                 outcome->has_reason ? word_for(reason, &async->arena) : "none"),
                          (double)outcome->tasks);
    }
}

static void write_prometheus(struct async_request *async)
{
    const struct api_server_readings *readings = &async->readings;
    struct prometheus page = { .out = &async->body };
    async->content_type = PROMETHEUS_MEDIA_TYPE;
    prometheus_family(&page, "mezzo_agent_build_info", "The version, as a label.");
    prometheus_sample(&page, LABELS("version", MEZZO_VERSION), 1);
    prometheus_single(&page, "mezzo_agent_start_time_seconds", "When it started.",
                      seconds(async->server->started.wall_ms));
    prometheus_single(&page, "mezzo_agent_registered", "Whether it is registered with a master.",
                      async->node.is_registered);
    if (readings->certificate_expiry_ms)
        prometheus_single(&page, "mezzo_agent_certificate_expiry_timestamp_seconds",
                          "When its certificate expires.",
                          seconds(readings->certificate_expiry_ms));
    write_work(&page, async);
    write_outcomes(&page, async);
    prometheus_single(&page, "mezzo_agent_sandbox_removals_total", "Old sandboxes removed.",
                      (double)readings->sandboxes.removals);
    prometheus_single(&page, "mezzo_agent_sandbox_removal_failures_total",
                      "Attempts to remove one that failed.", (double)readings->sandboxes.failures);
}

void metrics_get_prometheus(struct http_request *request)
{
    async_request_submit(async_request_create(request), API_WORKER_STATE, write_prometheus);
}
