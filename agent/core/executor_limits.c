#include "agent/core/executor_limits.h"

#include "agent/core/run_gpus.h"
#include "agent/core/run_resources.h"

bool executor_limits_ensure(struct node *node, struct executor *executor)
{
    if (executor->is_resizing)
        return false;
    if (!node->io.resize)
        return true;
    struct limits wanted = run_resources_limits(executor->run);
    executor->is_resizing =
        !text_equal(wanted.volumes, executor->applied.volumes) ||
        (!executor->is_unconfined && !limits_need_same_cgroup(&wanted, &executor->applied));
    if (executor->is_resizing)
        wanted.others_gpus = run_gpus_of_others(node, executor);
    limits_free(&executor->applied);
    executor->applied = wanted;
    if (executor->is_resizing)
        node->io.resize(node->io.context, executor->run->launch->run_id, &wanted);
    return !executor->is_resizing;
}

static void on_shrink_due(void *node, struct timer *timer)
{
    struct executor *executor = CONTAINER_OF(timer, struct executor, shrinking);
    if (executor->is_oversized && !executor->is_resizing)
        limits_free(&executor->applied);
    /* Until the executor has subscribed it may have no cgroup. Its first task sets the limits. */
    if (executor_has_subscribed(executor) && !executor_limits_ensure(node, executor))
        executor_limits_shrink_soon(node, executor);
}

/* A GPU that a task has given back can be another's at once. */
static bool may_open_too_many_gpus(const struct executor *executor)
{
    if (!executor->applied.gpus || executor->is_resizing)
        return false;
    AUTO_LIMITS struct limits wanted = run_resources_limits(executor->run);
    return !text_equal(wanted.gpus, executor->applied.gpus);
}

void executor_limits_shrink_soon(struct node *node, struct executor *executor)
{
    if (!node->io.resize || executor->is_unconfined)
        return;
    if (may_open_too_many_gpus(executor))
        timer_start(&node->timers, &executor->shrinking, 0, on_shrink_due);
    else if (!timer_is_running(&executor->shrinking))
        timer_start(&node->timers, &executor->shrinking, SHRINK_DELAY_MS, on_shrink_due);
}

void executor_limits_forget(struct node *node, struct executor *executor)
{
    timer_stop(&node->timers, &executor->shrinking);
    limits_free(&executor->applied);
    executor->is_resizing = false;
}

void executor_limits_note_result(struct node *node, struct executor *executor,
                                 enum resize_result result)
{
    executor->is_resizing = false;
    executor->is_unconfined = result == RESIZE_NEEDLESS;
    executor->is_oversized = result == RESIZED_PARTLY;
    if (executor->is_oversized)
        executor_limits_shrink_soon(node, executor);
    if (result == RESIZE_FAILED || result == RESIZE_REFUSED)
        limits_free(&executor->applied);
}
