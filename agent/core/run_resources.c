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

int64_t run_resources_gpu_count(const struct run *run)
{
    return requested(run, "gpus") / ONE;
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

static void add_gpus(struct buf *gpus, const struct run *run)
{
    if (!run->gpus)
        return;
    buf_separate(gpus, ",");
    buf_puts(gpus, run->gpus);
}

static void add_disk_and_gpus(struct limits *limits, struct buf *gpus, const struct run *run)
{
    limits_add_disk(limits, bytes(requested(run, "disk")));
    add_gpus(gpus, run);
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
    if (run->default_executor) {
        add_gpus(&gpus, run->default_executor);
        volumes_describe(&group_volumes, run->default_executor->launch);
    }
    if (run_is_live_executor(run)) {
        LIST_EACH (task, &run->executor->tasks, struct run, executor_link) {
            run_resources_add_own(&limits, task);
            add_disk_and_gpus(&limits, &gpus, task);
            volumes_describe(&volumes, task->launch);
        }
    }
    limits.gpus = gpus.data;
    limits.finds_any_gpu = text_equal(run->visible_gpus, ANY_ALLOWED_GPU);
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
