#include "agent/core/run_gpus.h"

#include "agent/core/records.h"
#include "agent/core/run_resources.h"
#include "common/model/container_info.h"

static bool is_offered(const struct node *node, const char *id)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (text_equal(node->gpus[i], id))
            return true;
    }
    return false;
}

static bool is_number(const char *id)
{
    return !id[strspn(id, "0123456789")];
}

/* A GPU goes by its UUID while NVML works and by a number otherwise, and before a restart the agent
 * may have known it by the other name. */
static bool may_hold(const struct node *node, const struct run *run, const char *id)
{
    AUTO_FREE char *all = xstrdup(run->gpus);
    for (char *rest = all; rest;) {
        const char *held = strsep(&rest, ",");
        if (text_equal(held, id) || (is_number(held) != is_number(id) && !is_offered(node, held)))
            return true;
    }
    return false;
}

/* Returns NULL if the GPU is free. */
static const struct run *holder_of(const struct node *node, const char *id)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        if (may_hold(node, run, id) && !run_has_ended(run))
            return run;
    }
    return NULL;
}

static void add_id(struct buf *ids, const char *id)
{
    buf_separate(ids, ",");
    buf_puts(ids, id);
}

/* ---- Among all of the agent's GPUs */

/* An executor may still have open the GPUs that it has had. So it gets those back, and others take
 * them last. */
enum preference { HAD_BY_OWN_EXECUTOR, HAD_BY_NO_EXECUTOR, HAD_BY_OTHER_EXECUTOR, PREFERENCES };

static bool has_had(const struct run *executor_run, const char *id)
{
    return text_lists(executor_run->visible_gpus, id) ||
           text_lists(executor_run->executor->past_gpus.data, id);
}

static enum preference preference_for(const struct node *node, const struct run *executor_run,
                                      const char *id)
{
    if (executor_run && has_had(executor_run, id))
        return HAD_BY_OWN_EXECUTOR;
    LIST_EACH (run, &node->runs, struct run, link) {
        if (run_is_live_executor(run) && has_had(run, id))
            return HAD_BY_OTHER_EXECUTOR;
    }
    return HAD_BY_NO_EXECUTOR;
}

static int choose_among_all(const struct node *node, const struct run *executor_run, int64_t wanted,
                            struct buf *chosen, struct error *err)
{
    for (enum preference preference = 0; preference < PREFERENCES; preference++) {
        for (size_t i = 0; wanted && i < node->gpu_count; i++) {
            const char *id = node->gpus[i];
            if (holder_of(node, id) || preference_for(node, executor_run, id) != preference)
                continue;
            add_id(chosen, id);
            wanted--;
        }
    }
    if (!wanted)
        return 0;
    return error_set(
        err,
        "Too few GPUs are known to be free on %s: its --gpu_devices, or what NVML "
        "finds, changed while tasks held some. They are free again when those tasks end",
        node->info->hostname);
}

/* ---- Among those of an executor's CUDA_VISIBLE_DEVICES */

static bool finds_any_gpu(const struct node *node, const struct run *executor_run)
{
    return executor_run->never_supervised ||
           (node->denies_gpus && text_equal(executor_run->visible_gpus, ANY_ALLOWED_GPU));
}

/* The task may use any GPU that the variable names, so none of them may be another's by now. */
static bool choose_among_visible(const struct node *node, const struct run *executor_run,
                                 int64_t wanted, struct buf *chosen)
{
    AUTO_FREE char *visible = xstrdup(executor_run->visible_gpus);
    for (char *rest = visible; rest;) {
        const char *id = strsep(&rest, ",");
        const struct run *holder = holder_of(node, id);
        if (holder && holder->executor != executor_run->executor)
            return false;
        if (holder || !wanted || !is_offered(node, id))
            continue;
        add_id(chosen, id);
        wanted--;
    }
    return !wanted;
}

static int explain_invisible(const struct node *node, const struct run *executor_run,
                             struct error *err)
{
    return error_set(
        err,
        "Its executor '%.100s' on %s could not find the task's GPUs: %s"
        "CUDA_VISIBLE_DEVICES keeps it to those that it started with, and too few of "
        "those are free. Launch the task in a new executor",
        executor_run->launch->task->task_id->value, node->info->hostname,
        node->denies_gpus ? "" : "without the devices cgroup (see the agent's --isolation), ");
}

/* ---- Entry points */

static struct run *custom_executor_of(const struct node *node, const struct run *run)
{
    struct run *found = run_is_in_custom_executor(run)
                            ? map_get(&node->runs_by_id, run->launch->runs_in->run_id)
                            : NULL;
    return found && run_is_live_executor(found) ? found : NULL;
}

static void remember(struct executor *executor, const char *ids)
{
    AUTO_FREE char *copy = xstrdup(ids);
    for (char *rest = copy; rest;) {
        const char *id = strsep(&rest, ",");
        if (!text_lists(executor->past_gpus.data, id))
            add_id(&executor->past_gpus, id);
    }
}

int run_gpus_assign(struct node *node, struct run *run, TaskStatusReason *reason, struct error *err)
{
    AUTO_BUF struct buf chosen = { 0 };
    int64_t wanted = run_resources_gpu_count(run);
    if (!wanted)
        return 0;
    struct run *executor_run = custom_executor_of(node, run);
    if (executor_run && !finds_any_gpu(node, executor_run)) {
        *reason = REASON_TASK_INVALID;
        if (!choose_among_visible(node, executor_run, wanted, &chosen))
            return explain_invisible(node, executor_run, err);
    } else {
        *reason = REASON_CONTAINER_LAUNCH_FAILED;
        if (choose_among_all(node, executor_run, wanted, &chosen, err) < 0)
            return -1;
    }
    run->gpus = xstrdup(chosen.data);
    if (executor_run)
        remember(executor_run->executor, run->gpus);
    return 0;
}

void run_gpus_fix_visible(struct node *node, struct run *executor_run)
{
    AUTO_LIMITS struct limits limits = run_resources_limits(executor_run);
    /* A container has only the devices that it was made with. */
    bool finds_any = node->denies_gpus && !launch_container(executor_run->launch);
    const char *visible = finds_any ? ANY_ALLOWED_GPU : limits.gpus;
    if (text_equal(visible, executor_run->visible_gpus))
        return;
    replace_string(&executor_run->visible_gpus, visible);
    records_mark_unsaved(node, executor_run);
}

char *run_gpus_of_others(const struct node *node, const struct executor *executor)
{
    bool is_awaited = false;
    LIST_EACH (task, &executor->tasks, struct run, executor_link)
        is_awaited |= task->gpus && task->queued_launch;
    if (!is_awaited)
        return NULL;
    struct buf ids = { 0 };
    LIST_EACH (run, &node->runs, struct run, link) {
        if (run->gpus && run->executor != executor && !run_has_ended(run))
            add_id(&ids, run->gpus);
    }
    return ids.data;
}
