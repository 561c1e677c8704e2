#include "master/core/calls/kill.h"

#include "master/core/base/lookups.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

static void explain_late_kill(const struct request *request, const struct task *task)
{
    if (task->agent && !task->agent->peer && !task->row.vacated)
        peer_notify(request->master, request->peer,
                    "the agent on %s is not connected; its tasks will be killed when it returns",
                    task->row.hostname);
    else if (status_updates_stuck_cause(task))
        peer_notify(request->master, request->peer, "%s on %s %s", task->row.task_id,
                    task->row.hostname, status_updates_stuck_cause(task));
}

void on_kill(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallKill *kill = call->kill;
    const DurationInfo *grace = kill->kill_policy ? kill->kill_policy->grace_period : NULL;
    struct task *task = map_get(&request->peer->framework->tasks_by_id, kill->task_id->value);
    if (!task || task->row.written_off) {
        if (!reconcile_ask_to_kill(request, kill))
            return;
    } else if (kill->agent_id && !text_equal(kill->agent_id->value, task->row.agent_id)) {
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "kill: the task '%s' is on the agent %s, not on %.255s", task->row.task_id,
                       task->row.agent_id, kill->agent_id->value);
        return;
    } else {
        task_kill(request->master, task, FRAMEWORK_CAUSE,
                  grace ? MAX(duration_to_ms(grace), 0) : -1);
        explain_late_kill(request, task);
    }
    request_done(request);
}

void on_kill_task(const struct request *request)
{
    struct task *task = task_find_or_refuse(request, request->frame->kill_task);
    if (!task)
        return;
    if (task_state_is_terminal(task->row.state)) {
        request_refuse(request, REFUSAL_CODE_INVALID, "the task '%s' has ended already, as %s",
                       task->row.task_id, task_state_name(task->row.state));
        return;
    }
    const struct identity *killer = &request->peer->identity;
    AUTO_FREE char *cause = xasprintf("by %s %s", identity_kind_name(killer->kind), killer->name);
    log_info("task kill requested task=%s framework=%s by=%s", task->row.task_id,
             task->row.framework_id, killer->name);
    task_kill(request->master, task, cause, -1);
    explain_late_kill(request, task);
    request_done(request);
}
