#include "master/core/cluster/reconcile.h"

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

enum { MAX_RECONCILIATIONS_PER_USER = 200000 };

/* A pending reconciliation is a request for one task's state that has had no final answer. */
struct reconciliation {
    struct framework *framework;
    char *task_id;
    char *agent_id; /* may be NULL */
    bool kill;
    bool is_answered;         /* but the answer was not final */
    bool names_unknown_agent; /* it is in master.reconciliations_by_unknown_agent */
    struct link framework_link;
    struct link waiting_link;
};

static void answer_unknown(struct master *master, const struct framework *framework,
                           const char *task_id, const char *agent_id)
{
    const struct agent *agent = agent_id ? map_get(&master->agents_by_id, agent_id) : NULL;
    const struct task *past = task_newest_run(master, framework, task_id);
    /* An end that the master gave a task is sent only once, and may have been lost on the way. */
    if (past && past->row.written_off && (!agent_id || text_equal(agent_id, past->row.agent_id))) {
        status_updates_repeat_end(master, framework, past);
        return;
    }
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = task_id),
            .agent_id = agent_id ? MSG(AgentID, .value = agent_id) : NULL, .state = TASK_UNKNOWN,
            SET(reason, REASON_RECONCILIATION), .message = "Reconciliation: Task is unknown");
    TimeInfo *since = MSG(TimeInfo, .nanoseconds = agent ? agent->unreachable_ms * 1000000 : 0);
    if (agent && agent->state == AGENT_UNREACHABLE) {
        status->state = TASK_UNREACHABLE;
        status->message = "Reconciliation: Task is unreachable";
        status->unreachable_time = since;
    } else if (agent) {
        status->state = TASK_GONE;
        status->message = "Reconciliation: Task is unknown to the agent";
    } else if (agent_id && gone_by_operator(master, agent_id)) {
        status->state = TASK_GONE_BY_OPERATOR;
        status->message = "Reconciliation: Task is gone";
    }
    bool never_started = status->state == TASK_GONE && !past && !framework->lost_track;
    status_updates_send_own(master, framework, status,
                            never_started ? MSG(Outcome, SET(never_started, true)) : NULL);
}

static void answer_known(struct master *master, const struct task *task)
{
    if (task->row.written_off)
        status_updates_repeat_end(master, task->framework, task);
    else
        status_updates_send_about(master, task, task->told, REASON_RECONCILIATION,
                                  task->told == TASK_UNREACHABLE
                                      ? "Reconciliation: Task is unreachable"
                                      : "Reconciliation: Latest task state");
}

static void stop_waiting(struct master *master, struct reconciliation *reconciliation)
{
    if (reconciliation->names_unknown_agent)
        multimap_remove(&master->reconciliations_by_unknown_agent, &reconciliation->waiting_link);
    else
        list_remove(&reconciliation->waiting_link);
    reconciliation->names_unknown_agent = false;
}

static void destroy(struct master *master, struct reconciliation *reconciliation)
{
    map_remove(&reconciliation->framework->reconciliations_by_task, reconciliation->task_id);
    list_remove(&reconciliation->framework_link);
    reconciliation->framework->user->reconciliations--;
    stop_waiting(master, reconciliation);
    free(reconciliation->task_id);
    free(reconciliation->agent_id);
    free(reconciliation);
}

/* TASK_UNREACHABLE is not a final answer. If the agent returns without the task, nothing else would
 * tell the framework; if it returns with the task, a kill may still be due. */
static bool stays_open(const struct framework *framework, const struct agent *agent)
{
    return agent && agent->state == AGENT_UNREACHABLE &&
           HAS_CAPABILITY(framework->info, PARTITION_AWARE);
}

/* Returns whether only an old or lost database could be why the master expects nothing of that
 * agent. */
static bool database_may_lack(const struct master *master, const struct framework *framework,
                              const char *task_id, const char *agent_id)
{
    const struct task *past = task_newest_run(master, framework, task_id);
    if (!framework->predates_master ||
        (past && (!agent_id || text_equal(agent_id, past->row.agent_id))))
        return false;
    if (!agent_id)
        return master->is_outdated || framework->is_unverified;
    const struct agent *agent = map_get(&master->agents_by_id, agent_id);
    if (!agent)
        return !gone_remembers(master, agent_id);
    return agent->was_stored_unreachable && !master->config.recovers_tasks;
}

/* Returns NULL also if the reconciliation is about a later launch than the one that the database
 * has. */
static struct task *find_task(const struct master *master,
                              const struct reconciliation *reconciliation)
{
    struct task *task = map_get(&reconciliation->framework->tasks_by_id, reconciliation->task_id);
    bool is_elsewhere = task && task->serial <= master->restored_tasks &&
                        reconciliation->agent_id &&
                        !text_equal(reconciliation->agent_id, task->row.agent_id);
    return is_elsewhere && (task->row.written_off || task->row.vacated) ? NULL : task;
}

static bool must_wait(const struct master *master, const struct reconciliation *reconciliation,
                      const struct agent *agent)
{
    if (agent && !agent->reported)
        return true;
    if (!agent && !reconciliation->agent_id && master->unreported_agents)
        return true;
    return timer_is_running(&master->unknown_agent_wait) &&
           database_may_lack(master, reconciliation->framework, reconciliation->task_id,
                             reconciliation->agent_id);
}

/* The task must be killed if it turns up after all, so the answer waits until this is stored. */
static void note_told_lost(struct master *master, const struct reconciliation *reconciliation)
{
    struct framework *framework = reconciliation->framework;
    if (framework->told_lost_ms >= master->timers.wall_ms ||
        !database_may_lack(master, framework, reconciliation->task_id, reconciliation->agent_id))
        return;
    framework_note_told_lost(master, framework);
}

static void start_waiting(struct master *master, struct reconciliation *reconciliation,
                          struct agent *agent)
{
    reconciliation->names_unknown_agent = !agent && reconciliation->agent_id;
    if (reconciliation->names_unknown_agent)
        multimap_add(&master->reconciliations_by_unknown_agent, reconciliation->agent_id,
                     &reconciliation->waiting_link);
    else
        list_append(agent ? &agent->reconciliations : &master->reconciliations_without_agent,
                    &reconciliation->waiting_link);
}

/* Answers the reconciliation if it can, and keeps it until the answer is final. Returns whether it
 * answered. */
static bool try_to_answer(struct master *master, struct reconciliation *reconciliation)
{
    struct agent *agent = map_get(&master->agents_by_id, text_or(reconciliation->agent_id, ""));
    struct task *task = find_task(master, reconciliation);
    stop_waiting(master, reconciliation);
    if (task) {
        if (!task->row.untold || !stamp_defers_end(master, task))
            answer_known(master, task);
        if (reconciliation->kill)
            task_kill(master, task, FRAMEWORK_CAUSE, -1);
        destroy(master, reconciliation);
        return true;
    }
    reconciliation->is_answered = !must_wait(master, reconciliation, agent);
    if (!reconciliation->is_answered) {
        start_waiting(master, reconciliation, agent);
        return false;
    }
    note_told_lost(master, reconciliation);
    answer_unknown(master, reconciliation->framework, reconciliation->task_id,
                   reconciliation->agent_id);
    if (stays_open(reconciliation->framework, agent))
        start_waiting(master, reconciliation, agent);
    else
        destroy(master, reconciliation);
    return true;
}

enum ask_result { ANSWERED, WAITING, DROPPED };

static enum ask_result ask(struct master *master, struct framework *framework,
                           const TaskID *task_id, const AgentID *agent_id, bool kill)
{
    /* No task has such ids, so there is nothing to wait for. */
    if (strlen(task_id->value) > MAX_NAME_LENGTH ||
        (agent_id && strlen(agent_id->value) > MAX_NAME_LENGTH)) {
        if (!map_get(&framework->tasks_by_id, task_id->value)) {
            answer_unknown(master, framework, task_id->value, NULL);
            return ANSWERED;
        }
        agent_id = NULL;
    }
    struct reconciliation *reconciliation =
        map_get(&framework->reconciliations_by_task, task_id->value);
    if (!reconciliation) {
        reconciliation =
            NEW(struct reconciliation, .framework = framework, .task_id = xstrdup(task_id->value));
        map_put(&framework->reconciliations_by_task, reconciliation->task_id, reconciliation);
        list_append(&framework->reconciliations, &reconciliation->framework_link);
        framework->user->reconciliations++;
    } else if (map_get(&framework->tasks_by_id, task_id->value)) {
        reconciliation->kill = false; /* that kill was meant for an earlier launch */
    }
    replace_string(&reconciliation->agent_id, agent_id ? agent_id->value : NULL);
    if (kill)
        reconciliation->kill = true;
    bool is_answered = try_to_answer(master, reconciliation);
    reconciliation = map_get(&framework->reconciliations_by_task, task_id->value);
    if (reconciliation && framework->user->reconciliations > MAX_RECONCILIATIONS_PER_USER) {
        destroy(master, reconciliation);
        return DROPPED;
    }
    return is_answered ? ANSWERED : WAITING;
}

static void refuse_dropped(const struct request *request, size_t count)
{
    request_refuse(request, REFUSAL_CODE_LIMIT,
                   "%s waits for word of %d tasks on agents that are away; ask again later about "
                   "the last %zu",
                   request->peer->framework->user->name, MAX_RECONCILIATIONS_PER_USER, count);
}

static void try_to_answer_all(struct master *master, struct list *waiting)
{
    struct list taken = { 0 };
    list_append_all(&taken, waiting);
    LIST_DRAIN (reconciliation, &taken, struct reconciliation, waiting_link)
        try_to_answer(master, reconciliation);
}

static void on_unknown_agent_wait_over(void *core, struct timer *timer UNUSED)
{
    struct master *master = core;
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework) {
        LIST_EACH (reconciliation, &framework->reconciliations, struct reconciliation,
                   framework_link) {
            if (!reconciliation->is_answered)
                try_to_answer(master, reconciliation);
        }
    }
}

void reconcile_begin(struct master *master)
{
    timer_start(&master->timers, &master->unknown_agent_wait,
                master->config.agent_reregister_timeout_ms, on_unknown_agent_wait_over);
}

void reconcile_move_to(struct master *master, struct agent *agent)
{
    LIST_DRAIN (reconciliation, multimap_get(&master->reconciliations_by_unknown_agent, agent->id),
                struct reconciliation, waiting_link) {
        stop_waiting(master, reconciliation);
        start_waiting(master, reconciliation, agent);
    }
}

void reconcile_answer_about(struct master *master, const struct task *task)
{
    struct reconciliation *reconciliation =
        task->framework && !task_is_executor(task)
            ? map_get(&task->framework->reconciliations_by_task, task->row.task_id)
            : NULL;
    if (reconciliation && !reconciliation->agent_id)
        try_to_answer(master, reconciliation);
}

void reconcile_answer_for(struct master *master, struct agent *agent)
{
    try_to_answer_all(master, &agent->reconciliations);
    if (!master->unreported_agents)
        try_to_answer_all(master, &master->reconciliations_without_agent);
}

void reconcile_drop(struct master *master, struct framework *framework)
{
    LIST_DRAIN (reconciliation, &framework->reconciliations, struct reconciliation, framework_link)
        destroy(master, reconciliation);
    map_free(&framework->reconciliations_by_task);
}

static void answer_for_all_tasks(struct master *master, const struct framework *framework)
{
    LIST_EACH (task, &framework->tasks, struct task, framework_link) {
        if (!task_is_executor(task) && !task->row.written_off && task->told != TASK_UNREACHABLE)
            answer_known(master, task);
    }
}

void reconcile_answer_implicit(struct master *master, const struct task *task)
{
    const struct framework *framework = task->framework;
    if (framework && framework->has_asked_for_all && !task->row.written_off)
        answer_known(master, task);
}

void on_reconcile(const struct request *request, const SchedulerCall *call)
{
    struct framework *framework = request->peer->framework;
    const SchedulerCallReconcile *reconcile = call->reconcile;
    size_t unanswered = 0;
    size_t dropped = 0;
    for (size_t i = 0; i < reconcile->n_tasks; i++) {
        enum ask_result result = ask(request->master, framework, reconcile->tasks[i]->task_id,
                                     reconcile->tasks[i]->agent_id, false);
        if (result == WAITING)
            unanswered++;
        else if (result == DROPPED)
            dropped++;
    }
    if (unanswered)
        peer_notify(request->master, request->peer,
                    "the master is new, and will know about %zu task%s once the agents have "
                    "reconnected",
                    unanswered, plural(unanswered));
    if (!reconcile->n_tasks)
        answer_for_all_tasks(request->master, framework);
    bool may_learn_more =
        request->master->unreported_agents ||
        (framework->predates_master && timer_is_running(&request->master->unknown_agent_wait));
    if (!reconcile->n_tasks && may_learn_more)
        framework->has_asked_for_all = true;
    if (dropped)
        refuse_dropped(request, dropped);
    else
        request_done(request);
}

bool reconcile_ask_to_kill(const struct request *request, const SchedulerCallKill *kill)
{
    enum ask_result result =
        ask(request->master, request->peer->framework, kill->task_id, kill->agent_id, true);
    if (result != DROPPED)
        return true;
    refuse_dropped(request, 1);
    return false;
}

void reconcile_destroy(struct master *master)
{
    multimap_free(&master->reconciliations_by_unknown_agent);
}
