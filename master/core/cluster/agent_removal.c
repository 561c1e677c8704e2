#include "master/core/cluster/agent_removal.h"

#include "master/core/base/announcements.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/lookups.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"
#include "master/core/interface/extension.h"
#include "master/core/reservations/reservation_sets.h"

static void announce_failure(struct master *master, const struct agent *agent)
{
    SchedulerEventFailure *failure = MSG(SchedulerEventFailure, .agent_id = agent->info->id);
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework)
        framework_confirm(master, framework, EVENT(FAILURE, .failure = failure));
}

static void mark_unreachable_or_end(struct master *master, struct task *task, const char *message)
{
    if (task->row.vacated || task->row.written_off || !task->framework ||
        !HAS_CAPABILITY(task->framework->info, PARTITION_AWARE)) {
        task_end_by_master(master, task,
                           (struct task_end){ .state = TASK_LOST,
                                              .reason = REASON_AGENT_REMOVED,
                                              .message = message });
        return;
    }
    task_mark_unreachable(master, task);
    status_updates_send_about(master, task, TASK_UNREACHABLE, REASON_AGENT_REMOVED, message);
}

void agent_mark_unreachable(struct master *master, struct agent *agent, const char *why)
{
    AUTO_FREE char *message =
        xasprintf("The agent on %s is unreachable: %s", agent->info->hostname, why);
    log_warn("agent unreachable agent=%s host=%s tasks=%zu reason=%s", agent->id, agent->address,
             agent->tasks.count, why);
    audit_log_event(master, "agent_unreachable", agent->info->hostname, why);
    master->metrics.agents_lost++;
    announce_agent_change(master, agent, false);
    session_close(master, agent->peer, REFUSAL(UNAVAILABLE, message));
    agent_set_unreachable(master, agent);
    agent_save(master, agent);
    LIST_EACH (task, &agent->tasks, struct task, agent_link)
        mark_unreachable_or_end(master, task, message);
    announce_failure(master, agent);
    agent_mark_reported(master, agent);
}

void agent_remove(struct master *master, struct agent *agent, TaskState state, const char *why)
{
    AUTO_FREE char *message = xasprintf("The agent on %s %s", agent->info->hostname, why);
    log_info("agent removed agent=%s host=%s tasks=%zu reason=it %s", agent->id, agent->address,
             agent->tasks.count, why);
    audit_log_event(master, "agent_removed", agent->info->hostname, message);
    master->metrics.agents_removed++;
    announce_agent_change(master, agent, false);
    bool announced = agent->state == AGENT_UNREACHABLE;
    agent_disconnect_for_good(master, agent);
    agent_set_unreachable(master, agent);
    reservation_set_leave(master, agent);
    JOURNAL_ROW(master, AGENTS, true, .agents = MSG(AgentRow, .id = agent->id));
    gone_note_removal(master, agent, why);
    stamp_erase(master, agent);
    LIST_DRAIN (task, &agent->tasks, struct task, agent_link) {
        bool names_operator = state == TASK_GONE_BY_OPERATOR && task->framework &&
                              HAS_CAPABILITY(task->framework->info, PARTITION_AWARE);
        TaskStatusReason reason =
            names_operator ? REASON_AGENT_REMOVED_BY_OPERATOR : REASON_AGENT_REMOVED;
        task_leave_agent(master, task);
        task_end_by_master(
            master, task,
            (struct task_end){ .state = state, .reason = reason, .message = message });
    }
    if (!announced)
        announce_failure(master, agent);
    /* The agent is unlisted first, so that pending reconciliations are answered as for an unknown
     * agent. */
    agent_unlist(master, agent);
    agent_mark_reported(master, agent);
    liveness_stop(master, agent);
    agent_destroy(master, agent);
}

void agent_mark_gone(struct master *master, struct agent *agent, TaskState state, const char *why)
{
    gone_mark(master, agent, state, why);
    gone_send_shutdown(master, agent->peer, agent->id);
    agent_remove(master, agent, state, why);
}

void on_mark_gone(const struct request *request)
{
    const char *name = request->frame->mark_gone->agent;
    if (!gone_is_marked(request->master, name)) {
        struct agent *agent = agent_find_or_refuse(request, name);
        if (!agent)
            return;
        AUTO_FREE char *why =
            xasprintf("was marked gone by operator %s", request->peer->identity.name);
        agent_mark_gone(request->master, agent, TASK_GONE_BY_OPERATOR, why);
    }
    request_done(request);
}

void on_unregister(const struct request *request)
{
    agent_remove(request->master, request->peer->agent, TASK_LOST, "was shut down");
    request_confirm(request, FRAME(DONE, .done = MSG(Empty)));
}
