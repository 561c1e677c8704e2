#include "agent/core/run_resources.h"

#include <math.h>

#include "agent/core/executors.h"
#include "agent/core/runs.h"
#include "agent/core/volumes.h"
#include "common/base/units.h"

enum { ONE = 1000 };

/* Beyond any machine, and small enough to be summed. */
#define LARGEST_AMOUNT 1e12

/* In thousandths. Volumes and other disks hold nothing of the sandbox. */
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

/* A GPU goes by its UUID while NVML works and by a number otherwise, and an earlier life of the
 * agent may have known it by the other. */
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

bool limits_assign_gpus(const struct node *node, struct run *run)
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

/* In thousandths; INT64_MAX for none, and -1 if the task names no limit. */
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

static int64_t sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static int64_t bytes(int64_t thousandths)
{
    return thousandths == INT64_MAX ? thousandths : thousandths * MIB / ONE;
}

void limits_add(struct limits *limits, const struct limits *more)
{
    limits->cpus += more->cpus;
    limits->cpu_cap = sum(limits->cpu_cap, more->cpu_cap);
    limits->asks_for_cpu_cap |= more->asks_for_cpu_cap;
    limits->mem = sum(limits->mem, more->mem);
    limits->mem_cap = sum(limits->mem_cap, more->mem_cap);
}

void limits_add_amounts(struct limits *limits, const struct run *run)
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

static void add_belongings(struct limits *limits, struct buf *gpus, const struct run *run)
{
    limits->disk = sum(limits->disk, bytes(requested(run, "disk")));
    if (!run->gpus)
        return;
    buf_separate(gpus, ",");
    buf_puts(gpus, run->gpus);
}

struct limits limits_of(const struct run *run)
{
    struct limits limits = { 0 };
    struct buf gpus = { 0 };
    struct buf volumes = { 0 };
    struct buf group_volumes = { 0 };
    const struct run *pod = task_shares_limits(run->launch->task) ? run->pod : NULL;
    limits_add_amounts(&limits, pod ? pod : run);
    add_belongings(&limits, &gpus, run);
    volumes_describe(&volumes, run->launch);
    if (run->pod)
        volumes_describe(&group_volumes, run->pod->launch);
    LIST_EACH (member, pod ? &pod->members : &(struct list){ 0 }, struct run, executor_link)
        limits_add_amounts(&limits, member);
    if (run_is_live_executor(run)) {
        LIST_EACH (task, &run->executor->tasks, struct run, executor_link) {
            limits_add_amounts(&limits, task);
            add_belongings(&limits, &gpus, task);
            volumes_describe(&volumes, task->launch);
        }
    }
    limits.gpus = gpus.data;
    limits.volumes = volumes.data;
    limits.group_volumes = group_volumes.data;
    return limits;
}

void limits_free(struct limits *limits)
{
    free(limits->gpus);
    free(limits->volumes);
    free(limits->group_volumes);
    *limits = (struct limits){ 0 };
}

static bool are_equal(const struct limits *a, const struct limits *b)
{
    return a->cpus == b->cpus && a->cpu_cap == b->cpu_cap &&
           a->asks_for_cpu_cap == b->asks_for_cpu_cap && a->mem == b->mem &&
           a->mem_cap == b->mem_cap && text_equal(a->gpus, b->gpus);
}

bool limits_are_in_force(struct node *node, struct executor *executor)
{
    if (!node->io.resize || executor->is_resizing)
        return !executor->is_resizing;
    struct limits wanted = limits_of(executor->run);
    executor->is_resizing = !text_equal(wanted.volumes, executor->applied.volumes) ||
                            (!executor->is_unconfined && !are_equal(&wanted, &executor->applied));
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
    /* Until it has subscribed it may have no cgroup, and its first task will see to its limits. */
    if (executor->run->latest->state == TASK_RUNNING && !limits_are_in_force(node, executor))
        limits_shrink_soon(node, executor);
}

void limits_shrink_soon(struct node *node, struct executor *executor)
{
    if (node->io.resize && !executor->is_unconfined && !timer_is_running(&executor->shrinking))
        timer_start(&node->timers, &executor->shrinking, SHRINK_DELAY_MS, on_shrink_due);
}

void limits_forget(struct node *node, struct executor *executor)
{
    timer_stop(&node->timers, &executor->shrinking);
    limits_free(&executor->applied);
    executor->is_resizing = false;
}

static struct run *first_waiting_task(const struct run *host)
{
    LIST_EACH (task, host->executor ? &host->executor->tasks : &(struct list){ 0 }, struct run,
               executor_link) {
        if (task->launch_letter)
            return task;
    }
    return NULL;
}

void limits_note_resized(struct node *node, struct run *host, enum resize_result result,
                         const char *problem)
{
    struct executor *executor = host->executor;
    executor->is_resizing = false;
    executor->is_unconfined = result == RESIZE_NEEDLESS;
    executor->is_oversized = result == RESIZED_PARTLY;
    if (executor->is_oversized)
        limits_shrink_soon(node, executor);
    if (result != RESIZE_FAILED)
        return;
    limits_free(&executor->applied);
    AUTO_FREE char *message =
        xasprintf("Its executor on %s could not be given what it asked for: %s",
                  node->info->hostname, problem);
    for (struct run *task; (task = first_waiting_task(host)) != NULL;)
        run_finish(node, task,
                   MSG(RunState, .state = TASK_FAILED, SET(reason, REASON_CONTAINER_UPDATE_FAILED),
                       .message = message),
                   SOURCE_AGENT);
}

int64_t limits_disk(const struct run *run)
{
    if (run_has_ended(run) || !(run_has_processes(run) || run->members.count))
        return 0;
    AUTO_LIMITS struct limits limits = limits_of(run);
    LIST_EACH (member, &run->members, struct run, executor_link)
        limits.disk = sum(limits.disk, bytes(requested(member, "disk")));
    return limits.disk;
}

void limits_enforce_disk(struct node *node, struct run *run, int64_t used)
{
    int64_t limit = limits_disk(run);
    if (!limit || used <= limit)
        return;
    AUTO_FREE char *cause =
        xasprintf("because its %s holds %s, and it asked for %s of disk; ask for more",
                  run->members.count ? "group's shared sandbox" : "sandbox", format_size(used).text,
                  format_size(limit).text);
    run_kill_for(node, run, REASON_CONTAINER_LIMITATION_DISK, cause, 0);
}
