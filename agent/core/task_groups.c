#include "agent/core/task_groups.h"

#include "agent/core/executor_limits.h"
#include "agent/core/run_resources.h"
#include "agent/core/runs.h"

static void shrink(struct node *node, const struct run *default_executor)
{
    LIST_EACH (task, &default_executor->members, struct run, executor_link) {
        if (!node->io.resize || !task->started || !task_shares_limits(task->launch->task))
            continue;
        AUTO_LIMITS struct limits limits = run_resources_limits(task);
        node->io.resize(node->io.context, task->launch->run_id, &limits);
        return;
    }
}

static void on_review(void *node, struct timer *timer)
{
    struct run *default_executor = CONTAINER_OF(timer, struct run, review);
    if (default_executor->members.count)
        shrink(node, default_executor);
    else
        run_finish(
            node, default_executor,
            MSG(RunState, .state = default_executor->kill_cause ? TASK_KILLED : TASK_FINISHED,
                .message = "Its last task has ended", .outcome = MSG(Outcome, SET(exit_code, 0))),
            SOURCE_EXECUTOR);
}

/* The timer fires after the inputs of this turn, which may bring the executor its tasks. */
void task_groups_take_executor(struct node *node, struct run *default_executor)
{
    timer_start(&node->timers, &default_executor->review, 0, on_review);
}

void task_groups_shrink_later(struct node *node, struct run *default_executor)
{
    if (!timer_is_running(&default_executor->review))
        timer_start(&node->timers, &default_executor->review, SHRINK_DELAY_MS, on_review);
}

void task_groups_add_task(struct run *default_executor, struct run *task)
{
    assert(run_is_default_executor(default_executor) && !task->executor);
    task->default_executor = default_executor;
    list_append(&default_executor->members, &task->executor_link);
}

/* The tasks are chosen before any is killed, since a kill may change the list or end its owner. A
 * NULL `group` means any. */
static void kill_each(struct node *node, const struct list *tasks, const char *group,
                      const char *cause)
{
    AUTO_FREE struct run **chosen = xcalloc(tasks->count, sizeof(struct run *));
    size_t count = 0;
    LIST_EACH (task, tasks, struct run, executor_link) {
        if (task->kill_cause || (group && !text_equal(task->launch->group, group)))
            continue;
        /* All are marked first, so that each status names the task that ended first as the
         * cause. */
        task->killed_with_group = true;
        chosen[count++] = task;
    }
    for (size_t i = 0; i < count; i++)
        run_kill(node, chosen[i], cause, -1);
}

void task_groups_kill_rest(struct node *node, const struct list *tasks, const struct run *first,
                           const RunState *end)
{
    if (!first->launch->group || first->killed_with_group || end->state == TASK_FINISHED)
        return;
    AUTO_FREE char *cause =
        xasprintf("because the task '%s' of its group ended as %s",
                  first->launch->task->task_id->value, task_state_name(end->state));
    kill_each(node, tasks, first->launch->group, cause);
}

void task_groups_release(struct node *node, struct run *run, const RunState *end)
{
    struct run *default_executor = run->default_executor;
    timer_stop(&node->timers, &run->review);
    if (!default_executor)
        return;
    list_remove(&run->executor_link);
    run->default_executor = NULL;
    task_groups_kill_rest(node, &default_executor->members, run, end);
    timer_start(&node->timers, &default_executor->review, 0, on_review);
}

void task_groups_kill_executor(struct node *node, struct run *default_executor)
{
    LIST_EACH (task, &default_executor->members, struct run, executor_link) {
        if (default_executor->has_kill_reason)
            run_set_kill_reason(task, default_executor->kill_reason);
    }
    kill_each(node, &default_executor->members, NULL, default_executor->kill_cause);
}
