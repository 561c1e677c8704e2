#include "tests/sim/supervisor.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/base/text.h"
#include "tests/sim/fake_executor.h"
#include "tests/sim/invariants.h"

static const struct run_end UNSEEN = { .ending = RUN_LOST, .message = "its start was interrupted" };

static void after_delay(struct world *world, struct timer *timer, timer_fn *fire)
{
    timer_start(&world->clock, timer, world_between(world, 0, world->supervisor_delay_ms), fire);
}

static void report(void *core, struct timer *timer)
{
    struct world *world = core;
    const struct process *process = CONTAINER_OF(timer, struct process, report_timer);
    struct host *host = process->host;
    if (!host->core || !process->has_run_file || process->state == PROCESS_STARTING ||
        host_is_paused(host, timer))
        return;
    if (world->supervisor_delay_ms && world_one_in(world, 5))
        after_delay(world, timer, report);
    /* These are copies, because the core may release the process. */
    AUTO_FREE char *run_id = xstrdup(process->run_id);
    struct run_end end = process->end;
    if (process->state == PROCESS_RUNNING)
        node_run_started(host_feed(host), run_id, process->pid, host_now(host));
    else
        node_run_ended(host_feed(host), run_id, process->pid, &end, host_now(host));
}

static void destroy(struct process *process)
{
    fake_executor_end(process->executor);
    timer_stop(&process->host->world->clock, &process->change);
    timer_stop(&process->host->world->clock, &process->report_timer);
    list_remove(&process->link);
    resources_free(&process->resources);
    free(process->run_id);
    free(process);
}

static void remove_run_file(struct process *process)
{
    process->has_run_file = false;
    if (process->state == PROCESS_ENDED)
        destroy(process);
}

static void finish(struct process *process, struct run_end end)
{
    struct world *world = process->host->world;
    trace(world, "%s: %s ends, ending=%d status=%#x", process->host->name, process->task->id,
          end.ending, (unsigned)end.status);
    timer_stop(&world->clock, &process->change);
    if (process->state == PROCESS_RUNNING) {
        process->task->running = false;
        process->task->true_end = end;
    }
    fake_executor_end(process->executor);
    process->state = PROCESS_ENDED;
    process->end = end;
    after_delay(world, &process->report_timer, report);
    if (!process->has_run_file)
        destroy(process);
}

static void on_exit_due(void *world UNUSED, struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, change);
    finish(process, process->end);
}

void process_exit_after(struct process *process, int64_t delay_ms, int status)
{
    struct world *world = process->host->world;
    if (world_ms(world) + delay_ms >= process->change.due_ms)
        return;
    process->end.status = status;
    timer_start(&world->clock, &process->change, delay_ms, on_exit_due);
}

void supervisor_begin_task(struct sim_task *task, struct host *host)
{
    task->started = true;
    if (host->flaw == FAILS_TASKS) {
        task->duration_ms = FLAWED_RUN_MS;
        task->exit_code = 1;
    }
    host->started_tasks++;
    host->busy_ms += task->duration_ms;
}

static void execute(void *core, struct timer *timer)
{
    struct world *world = core;
    struct process *process = CONTAINER_OF(timer, struct process, change);
    struct sim_task *task = process->task;
    if (task->cannot_start) {
        finish(process, (struct run_end){ .ending = RUN_NOT_STARTED, .message = "no such user" });
        return;
    }
    trace(world, "%s: %s starts as %s", process->host->name, task->id, process->run_id);
    check_process_start(process);
    if (!process->executor)
        supervisor_begin_task(task, process->host);
    task->running = true;
    process->state = PROCESS_RUNNING;
    process->pid = (uint32_t)world_between(world, 2, INT16_MAX);
    process->end =
        (struct run_end){ .ending = RUN_EXITED, .status = W_EXITCODE(task->exit_code, 0) };
    timer_start(&world->clock, timer, task->duration_ms, on_exit_due);
    after_delay(world, &process->report_timer, report);
    if (process->executor)
        fake_executor_begin(process->executor);
}

static struct process *find(const struct host *host, const char *run_id)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->has_run_file && text_equal(process->run_id, run_id))
            return process;
    }
    return NULL;
}

void supervisor_watch(void *context, const RunLaunch *launch, const struct limits *limits UNUSED,
                      bool may_start)
{
    struct host *host = context;
    struct process *process = find(host, launch->run_id);
    if (process) {
        after_delay(host->world, &process->report_timer, report);
        return;
    }
    process = NEW(struct process, .host = host,
                  .task = map_get(&host->world->tasks, launch->task->task_id->value),
                  .run_id = xstrdup(launch->run_id),
                  .resources = bag_of(RESOURCES_OF(launch->task, resources)), .has_run_file = true);
    list_append(&host->processes, &process->link);
    if (launch->executor)
        fake_executor_create(process, launch);
    if (may_start)
        after_delay(host->world, &process->change, execute);
    else
        finish(process, UNSEEN);
}

void supervisor_kill(void *context, const char *run_id, int64_t grace_ms)
{
    struct host *host = context;
    struct process *process = find(host, run_id);
    if (!process || process->state != PROCESS_RUNNING)
        return;
    bool stubborn = process->task->ignores_sigterm;
    process->end.killed = true;
    process_exit_after(process, stubborn ? grace_ms : 0,
                       W_EXITCODE(0, stubborn ? SIGKILL : SIGTERM));
}

struct probe {
    struct host *host;
    unsigned incarnation;
    const char *run_id;
    const struct sim_task *task;
    struct timer answer;
};

static void answer_probe(void *world UNUSED, struct timer *timer)
{
    const struct probe *probe = CONTAINER_OF(timer, struct probe, answer);
    struct host *host = probe->host;
    struct probe_result result = { .has_answer = true,
                                   .code = W_EXITCODE(probe->task->is_unhealthy ? 1 : 0, 0),
                                   .message = "" };
    if (host->incarnation == probe->incarnation && !host_is_paused(host, timer))
        node_run_probed(host_feed(host), probe->run_id, PROBE_HEALTH, &result, host_now(host));
}

void supervisor_probe(void *context, const RunLaunch *launch, const struct limits *limits UNUSED,
                      enum probe_kind kind UNUSED)
{
    struct host *host = context;
    struct world *world = host->world;
    struct probe *probe = arena_alloc(&world->arena, sizeof(*probe));
    *probe = (struct probe){ .host = host,
                             .incarnation = host->incarnation,
                             .run_id = arena_strdup(&world->arena, launch->run_id),
                             .task = map_get(&world->tasks, launch->task->task_id->value) };
    after_delay(world, &probe->answer, answer_probe);
}

void supervisor_release(void *context, const char *run_id)
{
    struct host *host = context;
    struct process *process = find(host, run_id);
    if (!process)
        return;
    REQUIRE(host->world, process->state == PROCESS_ENDED, "%s was released before it had ended",
            process->task->id);
    remove_run_file(process);
}

void supervisor_report_all(struct host *host)
{
    LIST_EACH (process, &host->processes, struct process, link)
        after_delay(host->world, &process->report_timer, report);
}

void supervisor_orphan_all(struct host *host, bool remove_run_files)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        process->orphan = true;
        if (remove_run_files)
            remove_run_file(process);
    }
}

void supervisor_reboot(struct host *host)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->state != PROCESS_ENDED)
            finish(process, UNSEEN);
    }
    LIST_EACH (process, &host->processes, struct process, link) {
        if (world_one_in(host->world, 2))
            remove_run_file(process);
    }
}

void supervisor_destroy(struct host *host)
{
    LIST_DRAIN (process, &host->processes, struct process, link)
        destroy(process);
}
