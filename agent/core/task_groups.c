#include "agent/core/task_groups.h"

#include "agent/core/run_resources.h"
#include "agent/core/runs.h"

bool run_is_pod(const struct run *run)
{
    return executor_is_default(run->launch->executor);
}

static void shrink(struct node *node, const struct run *pod)
{
    LIST_EACH (task, &pod->members, struct run, executor_link) {
        if (!node->io.resize || !task->started || !task_shares_limits(task->launch->task))
            continue;
        AUTO_LIMITS struct limits limits = limits_of(task);
        node->io.resize(node->io.context, task->launch->run_id, &limits);
        return;
    }
}

static void review(void *node, struct timer *timer)
{
    struct run *pod = CONTAINER_OF(timer, struct run, review);
    if (pod->members.count)
        shrink(node, pod);
    else
        run_finish(node, pod,
                   MSG(RunState, .state = pod->kill_cause ? TASK_KILLED : TASK_FINISHED,
                       .message = "Its last task has ended",
                       .outcome = MSG(Outcome, SET(exit_code, 0))),
                   SOURCE_EXECUTOR);
}

/* After the inputs of this turn, which may bring it tasks. */
void pod_open(struct node *node, struct run *pod)
{
    timer_start(&node->timers, &pod->review, 0, review);
}

void pod_shrink_later(struct node *node, struct run *pod)
{
    if (!timer_is_running(&pod->review))
        timer_start(&node->timers, &pod->review, SHRINK_DELAY_MS, review);
}

void pod_add(struct run *pod, struct run *task)
{
    task->pod = pod;
    list_append(&pod->members, &task->executor_link);
}

/* They are chosen first, since a kill may change the list or end its owner. NULL means any group.
 */
static void kill_each(struct node *node, const struct list *tasks, const char *group,
                      const char *cause)
{
    AUTO_FREE struct run **chosen = xcalloc(tasks->count, sizeof(struct run *));
    size_t count = 0;
    LIST_EACH (task, tasks, struct run, executor_link) {
        if (task->kill_cause || (group && !text_equal(task->launch->group, group)))
            continue;
        /* At once, so that each is said to have fallen with the first and not with another. */
        task->falls_with_group = true;
        chosen[count++] = task;
    }
    for (size_t i = 0; i < count; i++)
        run_kill(node, chosen[i], cause, -1);
}

void group_fall(struct node *node, const struct list *tasks, const struct run *first,
                const RunState *end)
{
    if (!first->launch->group || first->falls_with_group || end->state == TASK_FINISHED)
        return;
    AUTO_FREE char *cause =
        xasprintf("because the task '%s' of its group ended as %s",
                  first->launch->task->task_id->value, task_state_name(end->state));
    kill_each(node, tasks, first->launch->group, cause);
}

void pod_release(struct node *node, struct run *task, const RunState *end)
{
    struct run *pod = task->pod;
    list_remove(&task->executor_link);
    task->pod = NULL;
    group_fall(node, &pod->members, task, end);
    timer_start(&node->timers, &pod->review, 0, review);
}

void pod_kill(struct node *node, struct run *pod)
{
    LIST_EACH (task, &pod->members, struct run, executor_link) {
        if (task->kill_cause || !pod->has_kill_reason)
            continue;
        task->has_kill_reason = true;
        task->kill_reason = pod->kill_reason;
    }
    kill_each(node, &pod->members, NULL, pod->kill_cause);
}
