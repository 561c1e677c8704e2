#include "agent/core/run_resources.h"

#include <math.h>

#include "agent/core/volumes.h"
#include "common/base/units.h"

enum { ONE = 1000 };

/* This is beyond any machine, and small enough to be summed. */
#define LARGEST_AMOUNT 1e12

/* Returns the amount in thousandths. Volumes and other disks do not count towards the sandbox's. */
static int64_t requested(const struct run *run, const char *name)
{
    const TaskInfo *task = run->launch->task;
    double sum = 0;
    for (size_t i = 0; i < task->n_resources; i++) {
        if (task->resources[i]->scalar && !task->resources[i]->disk &&
            text_equal(task->resources[i]->name, name))
            sum += task->resources[i]->scalar->value;
    }
    return llround(MIN(sum * ONE, LARGEST_AMOUNT));
}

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
static bool may_hold_gpu(const struct node *node, const struct run *run, const char *id)
{
    AUTO_FREE char *all = xstrdup(run->gpus);
    for (char *rest = all; rest;) {
        const char *held = strsep(&rest, ",");
        if (text_equal(held, id) || (is_number(held) != is_number(id) && !is_offered(node, held)))
            return true;
    }
    return false;
}

static bool is_free(const struct node *node, const char *id)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        if (may_hold_gpu(node, run, id) && !run_has_ended(run))
            return false;
    }
    return true;
}

bool run_resources_assign_gpus(const struct node *node, struct run *run)
{
    AUTO_BUF struct buf chosen = { 0 };
    int64_t wanted = requested(run, "gpus") / ONE;
    for (size_t i = 0; wanted && i < node->gpu_count; i++) {
        if (!is_free(node, node->gpus[i]))
            continue;
        buf_separate(&chosen, ",");
        buf_puts(&chosen, node->gpus[i]);
        wanted--;
    }
    run->gpus = wanted ? NULL : xstrdup(chosen.data);
    return !wanted;
}

/* Returns the limit in thousandths, INT64_MAX if it is infinite, or -1 if the task names none. */
static int64_t named_limit(const TaskInfo *task, const char *name)
{
    for (size_t i = 0; i < task->n_limits; i++) {
        const TaskInfoLimitsEntry *limit = task->limits[i];
        if (limit->value && text_equal(limit->key, name))
            return limit->value->value * ONE < LARGEST_AMOUNT ? llround(limit->value->value * ONE)
                                                              : INT64_MAX;
    }
    return -1;
}

static int64_t bytes(int64_t thousandths)
{
    return thousandths == INT64_MAX ? thousandths : thousandths * MIB / ONE;
}

void run_resources_add_own(struct limits *limits, const struct run *run)
{
    int64_t cpus = requested(run, "cpus");
    int64_t mem = requested(run, "mem");
    int64_t cpu_cap = named_limit(run->launch->task, "cpus");
    int64_t mem_cap = named_limit(run->launch->task, "mem");
    struct limits own = {
        .cpus = cpus,
        .cpu_cap = cpu_cap < 0 ? cpus : cpu_cap,
        .asks_for_cpu_cap = cpu_cap >= 0,
        .mem = bytes(mem),
        .mem_cap = bytes(mem_cap < 0 ? mem : mem_cap),
    };
    limits_add(limits, &own);
}

static void add_disk_and_gpus(struct limits *limits, struct buf *gpus, const struct run *run)
{
    limits_add_disk(limits, bytes(requested(run, "disk")));
    if (!run->gpus)
        return;
    buf_separate(gpus, ",");
    buf_puts(gpus, run->gpus);
}

struct limits run_resources_limits(const struct run *run)
{
    struct limits limits = { 0 };
    struct buf gpus = { 0 };
    struct buf volumes = { 0 };
    struct buf group_volumes = { 0 };
    if (run->default_executor && task_shares_limits(run->launch->task)) {
        run_resources_add_own(&limits, run->default_executor);
        LIST_EACH (member, &run->default_executor->members, struct run, executor_link)
            run_resources_add_own(&limits, member);
    } else {
        run_resources_add_own(&limits, run);
    }
    add_disk_and_gpus(&limits, &gpus, run);
    volumes_describe(&volumes, run->launch);
    if (run->default_executor)
        volumes_describe(&group_volumes, run->default_executor->launch);
    if (run_is_live_executor(run)) {
        LIST_EACH (task, &run->executor->tasks, struct run, executor_link) {
            run_resources_add_own(&limits, task);
            add_disk_and_gpus(&limits, &gpus, task);
            volumes_describe(&volumes, task->launch);
        }
    }
    limits.gpus = gpus.data;
    limits.volumes = volumes.data;
    limits.group_volumes = group_volumes.data;
    return limits;
}

int64_t run_resources_disk_limit(const struct run *run)
{
    if (run_has_ended(run) || !(run_has_processes(run) || run->members.count))
        return 0;
    AUTO_LIMITS struct limits limits = run_resources_limits(run);
    LIST_EACH (member, &run->members, struct run, executor_link)
        limits_add_disk(&limits, bytes(requested(member, "disk")));
    return limits.disk;
}
