/* /metrics/snapshot: those of Mesos's keys that mean something here. */
#include "master/core/alloc/allocator.h"
#include "master/core/alloc/roles.h"
#include "master/core/query/status.h"
#include "master/views/messages.h"

static void add_agents_and_frameworks(struct metrics *metrics, const struct master *master,
                                      const struct cluster_summary *summary)
{
    const struct master_metrics *counters = &master->metrics;
    double away = (double)summary->agents[AGENT_STATUS_DISCONNECTED];
    double unreachable = (double)summary->agents[AGENT_STATUS_UNREACHABLE];
    double connected = (double)master->agents.count - away - unreachable;
    double subscribed = (double)(summary->frameworks[FRAMEWORK_CONNECTED] +
                                 summary->frameworks[FRAMEWORK_SUPPRESSED]);
    double unsubscribed = (double)summary->frameworks[FRAMEWORK_DISCONNECTED];
    const struct {
        const char *name;
        double value;
    } rows[] = {
        { "elected", !master->config.is_standby },
        { "uptime_secs", in_seconds(master->timers.wall_ms - counters->started_ms) },
        { "outstanding_offers", (double)allocator_offers(master)->count },
        { "slaves_connected", connected },
        { "slaves_active", connected },
        { "slaves_disconnected", away },
        { "slaves_inactive", away },
        { "slaves_unreachable", unreachable },
        { "frameworks_connected", subscribed },
        { "frameworks_active", subscribed },
        { "frameworks_disconnected", unsubscribed },
        { "frameworks_inactive", unsubscribed },
        { "slave_registrations", (double)counters->agents_joined },
        { "slave_reregistrations",
          (double)(counters->frames[FRAME_BODY_REGISTRATION] - counters->agents_joined) },
        { "slave_removals", (double)(counters->agents_removed + counters->agents_lost) },
        { "slave_removals/reason_unhealthy", (double)counters->agents_lost },
        { "slave_removals/reason_unregistered", (double)counters->agents_removed },
        { "slave_unreachable_completed", (double)counters->agents_lost },
        { "messages_register_slave", (double)counters->frames[FRAME_BODY_REGISTRATION] },
        { "messages_unregister_slave", (double)counters->frames[FRAME_BODY_UNREGISTER] },
        { "messages_status_update", (double)counters->frames[FRAME_BODY_UPDATE] },
        { "messages_executor_to_framework", (double)counters->frames[FRAME_BODY_RUN_MESSAGE] },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        mesos_metrics_add(metrics, rows[i].value, "master/%s", rows[i].name);
}

static void add_calls(struct metrics *metrics, const struct master_metrics *counters)
{
    static const char *const names[CALL_TYPES] = {
        [SCHEDULER_CALL_TYPE_SUBSCRIBE] = "register_framework",
        [SCHEDULER_CALL_TYPE_TEARDOWN] = "unregister_framework",
        [SCHEDULER_CALL_TYPE_ACCEPT] = "launch_tasks",
        [SCHEDULER_CALL_TYPE_KILL] = "kill_task",
        [SCHEDULER_CALL_TYPE_DECLINE] = "decline_offers",
        [SCHEDULER_CALL_TYPE_REVIVE] = "revive_offers",
        [SCHEDULER_CALL_TYPE_SUPPRESS] = "suppress_offers",
        [SCHEDULER_CALL_TYPE_RECONCILE] = "reconcile_tasks",
        [SCHEDULER_CALL_TYPE_RECONCILE_OPERATIONS] = "reconcile_operations",
        [SCHEDULER_CALL_TYPE_REQUEST] = "resource_request",
        [SCHEDULER_CALL_TYPE_ACKNOWLEDGE] = "status_update_acknowledgement",
        [SCHEDULER_CALL_TYPE_ACKNOWLEDGE_OPERATION_STATUS] =
            "operation_status_update_acknowledgement",
        [SCHEDULER_CALL_TYPE_MESSAGE] = "framework_to_executor",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i])
            mesos_metrics_add(metrics, (double)counters->calls[i], "master/messages_%s", names[i]);
    }
}

/* The source of an end is not kept, but follows from its reason. A reason without a row here comes
 * from the agent, and has the name of its constant in lower case. */
static const struct reason_spec {
    const char *source;
    const char *v0_name; /* NULL if it is the constant's name */
} reasons[TASK_REASONS] = {
    [REASON_AGENT_DISCONNECTED] = { "master", "reason_slave_disconnected" },
    [REASON_AGENT_DRAINING] = { "master", "reason_slave_draining" },
    [REASON_AGENT_REMOVED] = { "master", "reason_slave_removed" },
    [REASON_AGENT_REMOVED_BY_OPERATOR] = { "master", "reason_slave_removed_by_operator" },
    [REASON_AGENT_REREGISTERED] = { "master", "reason_slave_reregistered" },
    [REASON_AGENT_RESTARTED] = { "master", "reason_slave_restarted" },
    [REASON_AGENT_UNKNOWN] = { "master", "reason_slave_unknown" },
    [REASON_INVALID_OFFERS] = { "master" },
    [REASON_RECONCILIATION] = { "master" },
    [REASON_COMMAND_EXECUTOR_FAILED] = { "executor" },
};

static void add_ends(struct metrics *metrics, TaskState state, const char *state_name, int reason,
                     uint64_t count)
{
    const struct reason_spec *spec = &reasons[reason];
    AUTO_FREE char *name =
        text_lower(pb_enum_name(&mesos__v1__task_status__reason__descriptor, reason));
    const char *source = state == TASK_ERROR ? "master" : text_or(spec->source, "slave");
    mesos_metrics_add(metrics, (double)count, "master/%s/source_%s/%s", state_name, source,
                      text_or(spec->v0_name, name));
}

static void add_tasks(struct metrics *metrics, const struct master_metrics *counters)
{
    const ProtobufCEnumDescriptor *states = &mesos__v1__task_state__descriptor;
    for (size_t i = 0; i < states->n_values; i++) {
        TaskState state = states->values[i].value;
        AUTO_FREE char *name = text_lower(states->values[i].name);
        mesos_metrics_add(metrics, (double)counters->tasks[state], "master/tasks_%s",
                          name + strlen("task_"));
        for (int reason = 1; reason < TASK_REASONS; reason++) {
            if (counters->ends[state][reason])
                add_ends(metrics, state, name, reason - 1, counters->ends[state][reason]);
        }
    }
}

/* Adds the amount in `amounts` of each resource in `names`, even if that is 0. */
static void add_amounts(struct metrics *metrics, const char *family, const struct resources *names,
                        const struct resources *amounts, const char *suffix)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].kind->name;
        mesos_metrics_add(metrics, (double)resources_amount(amounts, name) / 1000,
                          "allocator/mesos/%sresources/%s/%s", family, name, suffix);
    }
}

static void add_quota(struct metrics *metrics, const struct role *role,
                      const struct resources *cluster_names)
{
    AUTO_FREE char *family = xasprintf("quota/roles/%s/", role->name);
    AUTO_RESOURCES struct resources names = resources_copy(&role->guarantees);
    resources_add(&names, cluster_names);
    for (size_t i = 0; i < role->quota->n_limits; i++) {
        const Resource *limit = role->quota->limits[i];
        resources_adjust(&names, limit->name, 1);
        mesos_metrics_add(metrics, limit->scalar->value, "allocator/mesos/%sresources/%s/limit",
                          family, limit->name);
    }
    add_amounts(metrics, family, &role->guarantees, &role->guarantees, "guarantee");
    add_amounts(metrics, family, &names, &role->consumed, "offered_or_allocated");
}

static void add_allocator(struct metrics *metrics, const struct master *master,
                          const struct cluster_summary *summary)
{
    AUTO_RESOURCES struct resources held = resources_copy(allocator_used(master));
    resources_add(&held, &summary->offered);
    AUTO_RESOURCES struct resources names =
        mesos_metrics_resource_names(allocator_capacity(master));
    mesos_metrics_add(metrics, (double)master->metrics.allocation_runs,
                      "allocator/mesos/allocation_runs");
    mesos_metrics_add(metrics, (double)master->metrics.offer_latency.last_ms,
                      "allocator/mesos/allocation_run_latency_ms");
    add_amounts(metrics, "", &names, allocator_capacity(master), "total");
    add_amounts(metrics, "", &names, &held, "offered_or_allocated");
    ORDERED_SET_EACH (role, allocator_roles(master), const struct role) {
        mesos_metrics_add(metrics, allocator_share(master, &role->charged) / role_weight(role),
                          "allocator/mesos/roles/%s/shares/dominant", role->name);
        if (role->quota)
            add_quota(metrics, role, &names);
    }
}

void view_metrics(const struct master *master, struct metrics *metrics)
{
    AUTO(cluster_summary_free) struct cluster_summary summary = cluster_summary_take(master);
    add_agents_and_frameworks(metrics, master, &summary);
    mesos_metrics_add_resources(metrics, "master", allocator_capacity(master),
                                allocator_used(master));
    add_tasks(metrics, &master->metrics);
    add_calls(metrics, &master->metrics);
    add_allocator(metrics, master, &summary);
    mesos_metrics_add(metrics, (double)(master->journal.ended - master->journal.committed),
                      "registrar/queued_operations");
    mesos_metrics_add(metrics, (double)master->metrics.commit_time.last_ms,
                      "registrar/state_store_ms");
    mesos_metrics_add(metrics, (double)master->metrics.commit_time.count,
                      "registrar/state_store_ms/count");
    mesos_metrics_add_system(metrics);
}
