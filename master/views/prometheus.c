/* /metrics. No label holds a hostname or an id, so its size does not grow with the cluster. */
#include "common/metrics/prometheus.h"
#include "common/base/version.h"
#include "master/core/alloc/allocator.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/query/status.h"
#include "master/views/messages.h"

static void write_resources(struct prometheus *page, const struct master *master, const char *name,
                            const char *help, const struct resources *amounts)
{
    prometheus_family(page, name, help);
    AUTO_RESOURCES struct resources names =
        mesos_metrics_resource_names(allocator_capacity(master));
    for (size_t i = 0; i < names.count; i++) {
        const char *resource = names.items[i].kind->name;
        prometheus_sample(page, LABELS("resource", resource),
                          (double)resources_amount(amounts, resource) / 1000);
    }
}

static void write_summary(struct prometheus *page, const struct master *master,
                          const struct cluster_summary *summary)
{
    prometheus_single(page, "mezzo_leader", "0 on a standby, whose other figures are all empty.",
                      !master->config.is_standby);
    write_resources(page, master, "mezzo_resources_capacity",
                    "Of the agents that are not unreachable; mem and disk in MiB.",
                    allocator_capacity(master));
    write_resources(page, master, "mezzo_resources_used", "By tasks and executors.",
                    allocator_used(master));
    write_resources(page, master, "mezzo_resources_offered", "In offers not yet answered.",
                    &summary->offered);
    prometheus_family(page, "mezzo_agents", "By the first state that applies.");
    for (size_t i = 0; i < AGENT_STATUSES; i++)
        prometheus_sample(page, LABELS("state", agent_status_names[i]), (double)summary->agents[i]);
    prometheus_family(page, "mezzo_frameworks", "By state.");
    for (size_t i = 0; i < FRAMEWORK_REMOVED; i++)
        prometheus_sample(page, LABELS("state", framework_state_names[i]),
                          (double)summary->frameworks[i]);
    prometheus_single(page, "mezzo_tasks_waiting", "That frameworks have said they want to launch.",
                      (double)summary->waiting_tasks);
    prometheus_family(page, "mezzo_role_share_ratio", "The dominant share, before the weight.");
    ORDERED_SET_EACH (role, allocator_roles(master), const struct role)
        prometheus_sample(page, LABELS("role", role->name),
                          allocator_share(master, &role->charged));
}

static void write_tasks(struct prometheus *page, const struct master_metrics *counters)
{
    const ProtobufCEnumDescriptor *states = &mesos__v1__task_state__descriptor;
    prometheus_family(page, "mezzo_tasks", "That have not ended, by state.");
    for (size_t i = 0; i < states->n_values; i++) {
        if (!task_state_is_terminal(states->values[i].value))
            prometheus_sample(page, LABELS("state", states->values[i].name),
                              (double)counters->tasks[states->values[i].value]);
    }
    prometheus_family(page, "mezzo_task_outcomes_total", "Tasks that have ended.");
    for (size_t i = 0; i < states->n_values; i++) {
        TaskState state = states->values[i].value;
        for (int reason = 0; task_state_is_terminal(state) && reason < TASK_REASONS; reason++) {
            const char *name =
                reason ? pb_enum_name(&mesos__v1__task_status__reason__descriptor, reason - 1)
                       : "none";
            if (!reason || counters->ends[state][reason])
                prometheus_sample(page, LABELS("state", states->values[i].name, "reason", name),
                                  (double)counters->ends[state][reason]);
        }
    }
}

static void write_blacklist(struct prometheus *page, const struct master *master)
{
    struct blacklist_counts counts = blacklist_count_entries(master);
    prometheus_family(page, "mezzo_blacklist_entries", "In force.");
    for (size_t origin = 0; origin < ORIGINS; origin++)
        prometheus_sample(page,
                          LABELS("scope", "cluster", "origin", blacklist_origin_names[origin]),
                          (double)counts.for_cluster[origin]);
    for (size_t origin = 0; origin < ORIGINS; origin++)
        prometheus_sample(page,
                          LABELS("scope", "framework", "origin", blacklist_origin_names[origin]),
                          (double)counts.for_frameworks[origin]);
}

static void write_health(struct prometheus *page, const struct master *master,
                         const struct cluster_summary *summary)
{
    const struct master_metrics *counters = &master->metrics;
    prometheus_histogram(page, "mezzo_offer_latency_seconds",
                         "From resources coming free to their offer.", &counters->offer_latency);
    prometheus_histogram(page, "mezzo_launch_latency_seconds",
                         "From a task's launch to its running.", &counters->launch_latency);
    prometheus_histogram(page, "mezzo_loop_lag_seconds", "How late a timer fires, once a second.",
                         &counters->loop_lag);
    prometheus_histogram(page, "mezzo_commit_duration_seconds",
                         "How long the database takes to commit.", &counters->commit_time);
    prometheus_single(page, "mezzo_database_failing", "1 while the master cannot write.",
                      master->store_error != NULL);
    prometheus_family(page, "mezzo_certificate_expiry_timestamp_seconds",
                      "Of the master or its CA, and of the connected agent that is next.");
    if (counters->certificate_expires_ms)
        prometheus_sample(page, LABELS("holder", "master"),
                          in_seconds(counters->certificate_expires_ms));
    if (summary->expiring)
        prometheus_sample(page, LABELS("holder", "agent"),
                          in_seconds(summary->expiring->peer->identity.expires_ms));
}

void view_prometheus(const struct master *master, struct buf *out)
{
    struct prometheus page = { .out = out };
    AUTO(cluster_summary_free) struct cluster_summary summary = cluster_summary_take(master);
    prometheus_family(&page, "mezzo_build_info", "Always 1.");
    prometheus_sample(&page, LABELS("version", MEZZO_VERSION), 1);
    prometheus_single(&page, "mezzo_start_time_seconds", "When the master started.",
                      in_seconds(master->metrics.started_ms));
    write_summary(&page, master, &summary);
    write_tasks(&page, &master->metrics);
    write_blacklist(&page, master);
    write_health(&page, master, &summary);
}
