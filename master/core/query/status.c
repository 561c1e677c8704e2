#include "master/core/query/status.h"

#include "common/base/version.h"
#include "master/core/alloc/allocator.h"
#include "master/core/alloc/demand.h"
#include "master/core/alloc/reservers.h"
#include "master/core/alloc/tiers.h"
#include "master/core/base/access.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/usage_history.h"
#include "master/core/credentials/credentials.h"

enum {
    MAX_WARNINGS = 20, /* beyond this, no warning about a single agent is added */
    MAX_STUCK_TASKS = 5,
    CERTIFICATE_WARNING_MS = 14 * DAY_MS
};

const char *const agent_status_names[AGENT_STATUSES] = {
    [AGENT_STATUS_READY] = "ready",
    [AGENT_STATUS_HELD] = "held",
    [AGENT_STATUS_BLACKLISTED] = "blacklisted",
    [AGENT_STATUS_DRAINED] = "drained",
    [AGENT_STATUS_DOWN] = "down",
    [AGENT_STATUS_DISCONNECTED] = "disconnected",
    [AGENT_STATUS_UNREACHABLE] = "unreachable",
};
const char *const framework_state_names[FRAMEWORK_STATES] = {
    [FRAMEWORK_CONNECTED] = "connected",
    [FRAMEWORK_SUPPRESSED] = "suppressed",
    [FRAMEWORK_DISCONNECTED] = "disconnected",
    [FRAMEWORK_REMOVED] = "removed",
};

enum agent_status agent_status_of(const struct agent *agent)
{
    if (agent->state == AGENT_UNREACHABLE)
        return AGENT_STATUS_UNREACHABLE;
    if (agent->state == AGENT_DISCONNECTED)
        return AGENT_STATUS_DISCONNECTED;
    if (agent->holds[HOLD_DOWN])
        return AGENT_STATUS_DOWN;
    if (agent->holds[HOLD_DRAINED])
        return AGENT_STATUS_DRAINED;
    if (agent->holds[HOLD_BLACKLISTED_BY_HAND] || agent->holds[HOLD_BLACKLISTED_AUTOMATICALLY])
        return AGENT_STATUS_BLACKLISTED;
    return agent_first_hold(agent) ? AGENT_STATUS_HELD : AGENT_STATUS_READY;
}

enum framework_state framework_state_of(const struct framework *framework)
{
    if (framework->removed_ms)
        return FRAMEWORK_REMOVED;
    if (!framework->peer)
        return FRAMEWORK_DISCONNECTED;
    return tiers_wants_offers(framework) ? FRAMEWORK_CONNECTED : FRAMEWORK_SUPPRESSED;
}

NodeView *node_view(const struct agent *agent, struct arena *arena)
{
    static const char *const names[] = { "cpus", "mem", "gpus" };
    int64_t load = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t total = resources_amount(&agent->total, names[i]);
        if (!total)
            continue;
        int64_t used = MIN(resources_amount(&agent->used, names[i]), total);
        int64_t percent = (100 * used + total - 1) / total; /* rounded up */
        load = MAX(load, percent);
    }
    return ARENA_MSG(arena, NodeView, .hostname = agent->info->hostname,
                     .port = (uint32_t)agent->info->port,
                     .state = agent_status_names[agent_status_of(agent)], .load = (uint32_t)load);
}

struct cluster_summary cluster_summary_take(const struct master *master)
{
    struct cluster_summary summary = { 0 };
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        enum agent_status state = agent_status_of(agent);
        summary.agents[state]++;
        summary.examples[state] = agent;
        if (agent->peer && (!summary.expiring || agent->peer->identity.expires_ms <
                                                     summary.expiring->peer->identity.expires_ms))
            summary.expiring = agent;
    }
    ORDERED_SET_EACH (framework, &master->frameworks, const struct framework) {
        summary.frameworks[framework_state_of(framework)]++;
        if (framework->peer && framework->unanswered)
            summary.silent = framework;
        summary.waiting_tasks += demand_waiting_tasks(framework);
        resources_add(&summary.offered, &framework->offered);
    }
    return summary;
}

void cluster_summary_free(struct cluster_summary *summary)
{
    resources_free(&summary->offered);
}

/* ---- The answer */

#define WARNING(...) PB_APPEND(arena, status, troubles, arena_printf(arena, __VA_ARGS__))

static void add_warnings(ClusterStatus *status, struct master *master,
                         const struct cluster_summary *summary, struct arena *arena)
{
    int64_t expires_ms = master->metrics.certificate_expires_ms;
    const char *warning = blacklist_limit_warning(master);
    if (master->store_error)
        WARNING("The master confirms no change, because it %s", master->store_error);
    if (master->connection_error)
        WARNING("%s", master->connection_error);
    if (master->term && !master->term->n_standbys)
        WARNING("No other master is ready to take over; their logs say why");
    if (!master->agents.count)
        WARNING("There is no agent; `masterctl token create` lets one join");
    liveness_add_warnings(master, status, arena);
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        char *clone =
            status->n_troubles < MAX_WARNINGS ? clones_describe(master, agent, arena) : NULL;
        if (clone)
            PB_APPEND(arena, status, troubles, clone);
    }
    for (size_t state = AGENT_STATUSES; state-- > AGENT_STATUS_HELD;) {
        const struct agent *agent = summary->examples[state];
        size_t count = summary->agents[state];
        if (!count)
            continue;
        const char *hold =
            text_or(agent->holds[HOLD_AWAY], text_or(agent_first_hold(agent), "away"));
        /* The text of an agent's own error has its verb already. */
        WARNING("%zu agent%s %s: %s%s %s%s", count, count == 1 ? " is" : "s are",
                agent_status_names[state], count == 1 ? "" : "for one, ", agent->info->hostname,
                hold == agent->holds[HOLD_AGENT_ERROR] ? "" : "is ", hold);
    }
    if (warning)
        WARNING("The blacklist: %s", warning);
    if (summary->silent)
        WARNING("The framework %s of %s leaves offers unanswered", summary->silent->id,
                summary->silent->owner);
    reservers_add_warnings(master, status, arena);
    if (credentials_rotation_is_unfinished(master))
        WARNING(
            "The old CA is still accepted; `masterctl ca rotate status` says what is left to do");
    if (expires_ms && expires_ms - master->timers.wall_ms < CERTIFICATE_WARNING_MS)
        WARNING("The master's certificate, or its CA's, expires at %s",
                format_time(expires_ms).text);
}

static void add_stuck_tasks(ClusterStatus *status, const struct request *request,
                            struct arena *arena)
{
    const struct identity *caller = &request->peer->identity;
    size_t count = 0;
    LIST_EACH (task, &request->master->stuck_tasks, struct task, stuck_link) {
        const char *cause = status_updates_stuck_cause(task);
        if (!cause || ++count > MAX_STUCK_TASKS)
            continue;
        const char *noun = task_is_executor(task) ? "executor" : "task";
        if (task_belongs_to(task, caller) && access_covers(caller, task->framework))
            WARNING("The killed %s %s of %s on %s %s", noun, task->row.task_id, task->row.user,
                    task->row.hostname, cause);
        else
            WARNING("A killed %s on %s cannot die; its user and operators are told why", noun,
                    task->row.hostname);
    }
    if (count > MAX_STUCK_TASKS)
        WARNING("%zu more cannot die; `masterctl tasks` shows them", count - MAX_STUCK_TASKS);
}

#define COUNT(field, name, number)  \
    if (number)                     \
    PB_APPEND(arena, status, field, \
              ARENA_MSG(arena, ClusterStatusCount, .state = (name), .count = (number)))

static void add_counts(ClusterStatus *status, const struct master *master,
                       const struct cluster_summary *summary, struct arena *arena)
{
    for (size_t i = 0; i < AGENT_STATUSES; i++)
        COUNT(agents, agent_status_names[i], summary->agents[i]);
    for (size_t i = 0; i < FRAMEWORK_REMOVED; i++)
        COUNT(frameworks, framework_state_names[i], summary->frameworks[i]);
    for (size_t i = 0; i < TASK_STATES; i++)
        COUNT(tasks, task_state_name((TaskState)i), master->metrics.tasks[i]);
}

void on_read_status(const struct request *request)
{
    struct master *master = request->master;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO(cluster_summary_free) struct cluster_summary summary = cluster_summary_take(master);
    struct resource_list capacity = resources_to_list(allocator_capacity(master), REFINED, &arena);
    struct resource_list used = resources_to_list(allocator_used(master), REFINED, &arena);
    struct resource_list offered = resources_to_list(&summary.offered, REFINED, &arena);
    int64_t expires_ms = master->metrics.certificate_expires_ms;
    ClusterStatus *status =
        MSG(ClusterStatus, .cluster = master->config.cluster, .hostname = master->config.hostname,
            .software = MEZZO_SOFTWARE, .time = in_seconds(master->timers.wall_ms),
            .started_time = in_seconds(master->metrics.started_ms),
            MAYBE(certificate_expires_time, expires_ms != 0, in_seconds(expires_ms)),
            LIST(capacity, capacity), LIST(used, used), LIST(offered, offered),
            .waiting_tasks = summary.waiting_tasks, .store_trouble = master->store_error,
            .term = master->term, .caller = request->peer->identity.name);
    add_counts(status, master, &summary, &arena);
    add_warnings(status, master, &summary, &arena);
    add_stuck_tasks(status, request, &arena);
    usage_history_describe(status, master, request->frame->read_status->history_seconds, &arena);
    request_answer(request, FRAME(STATUS, .status = status));
}
