#include "master/core/cluster/reconcile.h"

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

enum { MAX_QUESTIONS_PER_USER = 200000 };

struct question {
    struct framework *framework;
    char *task_id;
    char *agent_id; /* may be NULL */
    bool kill;
    bool is_answered;    /* but not for good */
    bool names_stranger; /* so it waits in master.stranger_questions */
    struct link framework_link;
    struct link waiting_link;
};

static void answer_unknown(struct master *master, const struct framework *framework,
                           const char *task_id, const char *agent_id)
{
    const struct agent *agent = agent_id ? map_get(&master->agents_by_id, agent_id) : NULL;
    const struct task *past = task_newest_run(master, framework, task_id);
    /* The master's own last word is sent only once, and may have been lost on the way. */
    if (past && past->row.written_off && (!agent_id || text_equal(agent_id, past->row.agent_id))) {
        updates_repeat_end(master, framework, past);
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
    updates_send_own(master, framework, status,
                     never_started ? MSG(Outcome, SET(never_started, true)) : NULL);
}

static void answer_known(struct master *master, const struct task *task)
{
    if (task->row.written_off)
        updates_repeat_end(master, task->framework, task);
    else
        updates_send_about(master, task, task->told, REASON_RECONCILIATION,
                           task->told == TASK_UNREACHABLE ? "Reconciliation: Task is unreachable"
                                                          : "Reconciliation: Latest task state");
}

static void unfile(struct master *master, struct question *question)
{
    if (question->names_stranger)
        multimap_remove(&master->stranger_questions, &question->waiting_link);
    else
        list_remove(&question->waiting_link);
    question->names_stranger = false;
}

static void destroy(struct master *master, struct question *question)
{
    map_remove(&question->framework->questions_by_task, question->task_id);
    list_remove(&question->framework_link);
    question->framework->user->questions--;
    unfile(master, question);
    free(question->task_id);
    free(question->agent_id);
    free(question);
}

/* The answer was UNREACHABLE, which is not the last word: if the agent returns without the task,
 * nobody else would say so, and if with it, a kill is still to be done. */
static bool stays_open(const struct framework *framework, const struct agent *agent)
{
    return agent && agent->state == AGENT_UNREACHABLE &&
           HAS_CAPABILITY(framework->info, PARTITION_AWARE);
}

/* Whether only an old or lost database could be why the master expects nothing of that agent. */
static bool may_be_overlooked(const struct master *master, const struct framework *framework,
                              const char *task_id, const char *agent_id)
{
    const struct task *past = task_newest_run(master, framework, task_id);
    if (!framework->predates_master ||
        (past && (!agent_id || text_equal(agent_id, past->row.agent_id))))
        return false;
    if (!agent_id)
        return master->is_outdated || framework->is_unverified;
    const struct agent *agent = map_get(&master->agents_by_id, agent_id);
    return agent ? agent->was_stored_unreachable && !master->config.learns_tasks
                 : !gone_remembers(master, agent_id);
}

/* NULL also if the question is about a later launch than the one that the database has. */
static struct task *find_task(const struct master *master, const struct question *question)
{
    struct task *task = map_get(&question->framework->tasks_by_id, question->task_id);
    bool is_elsewhere = task && task->serial <= master->restored_tasks && question->agent_id &&
                        !text_equal(question->agent_id, task->row.agent_id);
    return is_elsewhere && (task->row.written_off || task->row.vacated) ? NULL : task;
}

static bool must_wait(const struct master *master, const struct question *question,
                      const struct agent *agent)
{
    if (agent ? !agent->reported : !question->agent_id && master->unreported_agents)
        return true;
    return timer_is_running(&master->stranger_wait) &&
           may_be_overlooked(master, question->framework, question->task_id, question->agent_id);
}

/* The task must be killed if it turns up after all, so the answer waits until this is stored. */
static void note_told_lost(struct master *master, const struct question *question)
{
    struct framework *framework = question->framework;
    if (framework->told_lost_ms >= master->timers.wall_ms ||
        !may_be_overlooked(master, framework, question->task_id, question->agent_id))
        return;
    framework_note_told_lost(master, framework);
}

static void file(struct master *master, struct question *question, struct agent *agent)
{
    question->names_stranger = !agent && question->agent_id;
    if (question->names_stranger)
        multimap_add(&master->stranger_questions, question->agent_id, &question->waiting_link);
    else
        list_append(agent ? &agent->questions : &master->homeless_questions,
                    &question->waiting_link);
}

/* Answers it if it can, and keeps it for as long as more may be said. Returns whether it answered.
 */
static bool settle(struct master *master, struct question *question)
{
    struct agent *agent = map_get(&master->agents_by_id, text_or(question->agent_id, ""));
    struct task *task = find_task(master, question);
    unfile(master, question);
    if (task) {
        if (!task->row.untold || !stamp_holds_verdict(master, task))
            answer_known(master, task);
        if (question->kill)
            task_kill(master, task, FRAMEWORK_CAUSE, -1);
        destroy(master, question);
        return true;
    }
    question->is_answered = !must_wait(master, question, agent);
    if (!question->is_answered) {
        file(master, question, agent);
        return false;
    }
    note_told_lost(master, question);
    answer_unknown(master, question->framework, question->task_id, question->agent_id);
    if (stays_open(question->framework, agent))
        file(master, question, agent);
    else
        destroy(master, question);
    return true;
}

enum fate { ANSWERED, WAITING, DROPPED, FATES };

static enum fate ask(struct master *master, struct framework *framework, const TaskID *task_id,
                     const AgentID *agent_id, bool kill)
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
    struct question *question = map_get(&framework->questions_by_task, task_id->value);
    if (!question) {
        question = NEW(struct question, .framework = framework, .task_id = xstrdup(task_id->value));
        map_put(&framework->questions_by_task, question->task_id, question);
        list_append(&framework->questions, &question->framework_link);
        framework->user->questions++;
    } else if (map_get(&framework->tasks_by_id, task_id->value)) {
        question->kill = false; /* that was meant for an earlier launch */
    }
    replace_string(&question->agent_id, agent_id ? agent_id->value : NULL);
    question->kill |= kill;
    bool is_answered = settle(master, question);
    question = map_get(&framework->questions_by_task, task_id->value);
    if (question && framework->user->questions > MAX_QUESTIONS_PER_USER) {
        destroy(master, question);
        return DROPPED;
    }
    return is_answered ? ANSWERED : WAITING;
}

static void refuse_dropped(const struct request *request, size_t count)
{
    request_refuse(request, REFUSAL_CODE_LIMIT,
                   "%s waits for word of %d tasks on agents that are away; ask again later about "
                   "the last %zu",
                   request->peer->framework->user->name, MAX_QUESTIONS_PER_USER, count);
}

static void settle_all(struct master *master, struct list *waiting)
{
    struct list taken = { 0 };
    list_append_all(&taken, waiting);
    LIST_DRAIN (question, &taken, struct question, waiting_link)
        settle(master, question);
}

static void on_stranger_wait_over(void *core, struct timer *timer UNUSED)
{
    struct master *master = core;
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework) {
        LIST_EACH (question, &framework->questions, struct question, framework_link) {
            if (!question->is_answered)
                settle(master, question);
        }
    }
}

void questions_begin(struct master *master)
{
    timer_start(&master->timers, &master->stranger_wait, master->config.agent_reregister_timeout_ms,
                on_stranger_wait_over);
}

void questions_move_to(struct master *master, struct agent *agent)
{
    LIST_DRAIN (question, multimap_get(&master->stranger_questions, agent->id), struct question,
                waiting_link) {
        unfile(master, question);
        file(master, question, agent);
    }
}

void questions_answer_about(struct master *master, const struct task *task)
{
    struct question *question =
        task->framework && !task_is_executor(task)
            ? map_get(&task->framework->questions_by_task, task->row.task_id)
            : NULL;
    if (question && !question->agent_id)
        settle(master, question);
}

void questions_answer_for(struct master *master, struct agent *agent)
{
    settle_all(master, &agent->questions);
    if (!master->unreported_agents)
        settle_all(master, &master->homeless_questions);
}

void questions_drop(struct master *master, struct framework *framework)
{
    LIST_DRAIN (question, &framework->questions, struct question, framework_link)
        destroy(master, question);
    map_free(&framework->questions_by_task);
}

static void answer_for_all_tasks(struct master *master, const struct framework *framework)
{
    LIST_EACH (task, &framework->tasks, struct task, framework_link) {
        if (!task_is_executor(task) && !task->row.written_off && task->told != TASK_UNREACHABLE)
            answer_known(master, task);
    }
}

void questions_answer_late(struct master *master, const struct task *task)
{
    const struct framework *framework = task->framework;
    if (framework && framework->has_asked_for_all && !task->row.written_off)
        answer_known(master, task);
}

void on_reconcile(const struct request *request, const SchedulerCall *call)
{
    struct framework *framework = request->peer->framework;
    const SchedulerCallReconcile *reconcile = call->reconcile;
    size_t fates[FATES] = { 0 };
    for (size_t i = 0; i < reconcile->n_tasks; i++)
        fates[ask(request->master, framework, reconcile->tasks[i]->task_id,
                  reconcile->tasks[i]->agent_id, false)]++;
    size_t unanswered = fates[WAITING];
    if (unanswered)
        peer_notify(request->master, request->peer,
                    "the master is new, and will know about %zu task%s once the agents have "
                    "reconnected",
                    unanswered, plural(unanswered));
    if (!reconcile->n_tasks)
        answer_for_all_tasks(request->master, framework);
    bool may_learn_more =
        request->master->unreported_agents ||
        (framework->predates_master && timer_is_running(&request->master->stranger_wait));
    framework->has_asked_for_all |= !reconcile->n_tasks && may_learn_more;
    if (fates[DROPPED])
        refuse_dropped(request, fates[DROPPED]);
    else
        request_done(request);
}

bool questions_ask_to_kill(const struct request *request, const SchedulerCallKill *kill)
{
    if (ask(request->master, request->peer->framework, kill->task_id, kill->agent_id, true) !=
        DROPPED)
        return true;
    refuse_dropped(request, 1);
    return false;
}

void questions_destroy(struct master *master)
{
    multimap_free(&master->stranger_questions);
}
