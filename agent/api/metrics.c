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

struct figures {
    struct resources total;
    struct resources used;
    double tasks[COUNT_OF(live_states)];
    double executors[EXECUTOR_PHASES];
    double frameworks;
};

static void figures_free(struct figures *figures)
{
    resources_free(&figures->total);
    resources_free(&figures->used);
}

static void count_executor(struct figures *figures, const struct census_executor *executor)
{
    const struct run_view *view = executor->view;
    if (view_is_live(view))
        figures->executors[view->is_being_killed         ? TERMINATING
                           : view->state == TASK_RUNNING ? RUNNING
                                                         : REGISTERING]++;
    for (size_t i = 0; i < executor->task_count; i++) {
        for (size_t j = 0; j < COUNT_OF(live_states); j++)
            figures->tasks[j] += executor->tasks[i].view->state == live_states[j];
    }
}

static struct figures figures_of(struct inquiry *inquiry)
{
    struct census census = census_take(inquiry);
    struct figures figures = {
        .total = resources_of_list(RESOURCES_OF(inquiry->web->settings.info, resources)),
        .used = census_used(&census),
    };
    for (size_t i = 0; i < census.framework_count; i++)
        figures.frameworks += census.frameworks[i]->is_active;
    for (size_t i = 0; i < census.executor_count; i++)
        count_executor(&figures, census.executors[i]);
    return figures;
}

static double tasks_ended_as(const struct node_counts *counts, TaskState state)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < counts->outcome_count; i++)
        tasks += counts->outcomes[i].state == state ? counts->outcomes[i].tasks : 0;
    return (double)tasks;
}

static double seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

/* "running" for TASK_RUNNING. */
static const char *word_for(const char *name, struct arena *arena)
{
    AUTO_FREE char *word = text_lower(text_or(strchr(name, '_'), "_") + 1);
    return arena_strdup(arena, word);
}

/* ---- Mesos's */

static void add_counts(struct metrics *metrics, const struct inquiry *inquiry)
{
    const struct node_counts *counts = &inquiry->node.counts;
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
        { "gc/path_removals_succeeded", inquiry->readings.sandboxes.removals },
        { "gc/path_removals_failed", inquiry->readings.sandboxes.failures },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        metric(metrics, (double)rows[i].value, "%s", rows[i].name);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        metric(metrics, tasks_ended_as(counts, ends[i]), "slave/tasks_%s",
               word_for(task_state_name(ends[i]), metrics->arena));
}

static struct metrics snapshot(struct inquiry *inquiry)
{
    const struct web *web = inquiry->web;
    AUTO(figures_free) struct figures figures = figures_of(inquiry);
    struct metrics metrics = { &inquiry->arena };
    metric(&metrics, inquiry->node.is_registered, "slave/registered");
    metric(&metrics, seconds(inquiry->now.monotonic_ms - web->started.monotonic_ms),
           "slave/uptime_secs");
    metric(&metrics, seconds(inquiry->readings.recovery_ms), "slave/recovery_time_secs");
    metric(&metrics, seconds(sandbox_lifetime_ms(web->settings.janitor)),
           "slave/executor_directory_max_allowed_age_secs");
    metric(&metrics, figures.frameworks, "slave/frameworks_active");
    for (size_t i = 0; i < COUNT_OF(live_states); i++)
        metric(&metrics, figures.tasks[i], "slave/tasks_%s",
               word_for(task_state_name(live_states[i]), metrics.arena));
    for (size_t i = 0; i < EXECUTOR_PHASES; i++)
        metric(&metrics, figures.executors[i], "slave/executors_%s", phase_names[i]);
    add_counts(&metrics, inquiry);
    metrics_add_resources(&metrics, "slave", &figures.total, &figures.used);
    metrics_add_system(&metrics);
    return metrics;
}

static void write_snapshot(struct inquiry *inquiry)
{
    struct metrics metrics = snapshot(inquiry);
    metrics_write_json(&metrics, &inquiry->body);
}

void figures_get_snapshot(struct http_request *request)
{
    inquiry_submit(inquiry_create(request), DESK_REPORTS, write_snapshot);
}

void figures_fill_metrics(struct inquiry *inquiry, AgentResponse *response)
{
    struct metrics metrics = snapshot(inquiry);
    response->get_metrics =
        ARENA_MSG(&inquiry->arena, AgentResponseGetMetrics, LIST(metrics, metrics));
}

/* ---- Prometheus's */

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

static void write_work(struct prometheus *page, struct inquiry *inquiry)
{
    AUTO(figures_free) struct figures figures = figures_of(inquiry);
    AUTO_RESOURCES struct resources names = resources_quantities(&figures.total);
    prometheus_family(page, "mezzo_agent_resources", "What it has; mem and disk are in MiB.");
    write_amounts(page, &names, &figures.total);
    prometheus_family(page, "mezzo_agent_resources_used", "What tasks and executors hold of that.");
    write_amounts(page, &names, &figures.used);
    prometheus_family(page, "mezzo_agent_tasks", "Tasks that have not ended.");
    for (size_t i = 0; i < COUNT_OF(live_states); i++)
        prometheus_sample(
            page, LABELS("state", word_for(task_state_name(live_states[i]), &inquiry->arena)),
            figures.tasks[i]);
    prometheus_single(page, "mezzo_agent_frameworks", "Frameworks that have something running.",
                      figures.frameworks);
}

static void write_outcomes(struct prometheus *page, struct inquiry *inquiry)
{
    const struct node_counts *counts = &inquiry->node.counts;
    prometheus_family(page, "mezzo_agent_task_outcomes_total", "Tasks that have ended.");
    for (size_t i = 0; i < counts->outcome_count; i++) {
        const struct outcome_count *outcome = &counts->outcomes[i];
        const char *reason =
            pb_enum_name(&mesos__v1__task_status__reason__descriptor, (int)outcome->reason);
        prometheus_sample(
            page,
            LABELS("state", word_for(task_state_name(outcome->state), &inquiry->arena), "reason",
                   outcome->has_reason ? word_for(reason, &inquiry->arena) : "none"),
            (double)outcome->tasks);
    }
}

static void write_prometheus(struct inquiry *inquiry)
{
    const struct web_readings *readings = &inquiry->readings;
    struct prometheus page = { &inquiry->body };
    inquiry->content_type = PROMETHEUS_MEDIA_TYPE;
    prometheus_family(&page, "mezzo_agent_build_info", "The version, as a label.");
    prometheus_sample(&page, LABELS("version", MEZZO_VERSION), 1);
    prometheus_single(&page, "mezzo_agent_start_time_seconds", "When it started.",
                      seconds(inquiry->web->started.wall_ms));
    prometheus_single(&page, "mezzo_agent_registered", "Whether it is registered with a master.",
                      inquiry->node.is_registered);
    if (readings->certificate_expiry_ms)
        prometheus_single(&page, "mezzo_agent_certificate_expiry_timestamp_seconds",
                          "When its certificate expires.",
                          seconds(readings->certificate_expiry_ms));
    write_work(&page, inquiry);
    write_outcomes(&page, inquiry);
    prometheus_single(&page, "mezzo_agent_sandbox_removals_total", "Old sandboxes removed.",
                      (double)readings->sandboxes.removals);
    prometheus_single(&page, "mezzo_agent_sandbox_removal_failures_total",
                      "Attempts to remove one that failed.", (double)readings->sandboxes.failures);
}

void figures_get_prometheus(struct http_request *request)
{
    inquiry_submit(inquiry_create(request), DESK_REPORTS, write_prometheus);
}
