#include "tests/sim/fake_executor.h"

#include <sys/wait.h>

#include "common/base/text.h"
#include "tests/sim/invariants.h"

enum { COMMAND_NOT_FOUND = 127, REDIAL_MS = 2 * SECOND_MS, IDLE_MS = 40 * SECOND_MS };

/* These three structs live in the world's arena. */
struct worker {
    struct process *process; /* NULL once it has ended */
    struct world *world;
    RunLaunch *launch;
    bool has_stream;
    struct list errands;
    struct list unacknowledged;
    struct timer dial;
    struct timer idleness;
};

struct errand {
    struct worker *worker;
    struct job *job;
    TaskInfo *info;
    bool has_arrived;
    struct timer change;
    struct link link;
};

struct letter {
    TaskStatus *status;
    struct link link;
};

#define IN_ARENA(world, type, ...) arena_copy(&(world)->arena, &(type){ __VA_ARGS__ }, sizeof(type))

/* Returns false if the agent knows no such executor. */
static bool call(struct worker *worker, ExecutorCall *message)
{
    struct host *host = worker->process->host;
    struct error err;
    message->framework_id = worker->launch->framework->info->id;
    message->executor_id = worker->launch->executor->executor_id;
    struct executor *executor = node_find_executor(host->core, message);
    if (!executor || worker->process->orphan)
        return false;
    RefusalCode code =
        node_executor_call(host_feed(host), executor, message, worker, host_now(host), &err);
    REQUIRE(host->world, !code, "an executor was refused: %s", err.text);
    return true;
}

static void subscribe(void *world, struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, dial);
    AUTO_ARENA struct arena arena = { 0 };
    ExecutorCallSubscribe *known = MSG(ExecutorCallSubscribe);
    if (!host_is_awake(worker->process->host)) {
        timer_start(&((struct world *)world)->clock, timer, REDIAL_MS, subscribe);
        return;
    }
    LIST_EACH (letter, &worker->unacknowledged, struct letter, link)
        PB_APPEND(&arena, known, unacknowledged_updates,
                  ARENA_MSG(&arena, ExecutorCallUpdate, .status = letter->status));
    LIST_EACH (errand, &worker->errands, struct errand, link)
        PB_APPEND(&arena, known, unacknowledged_tasks, errand->info);
    worker->has_stream = true;
    if (!call(worker,
              MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_SUBSCRIBE), .subscribe = known))) {
        worker->has_stream = false;
        process_exit_after(worker->process, 0, W_EXITCODE(1, 0));
    }
}

static void report(struct errand *errand, TaskState state)
{
    struct worker *worker = errand->worker;
    struct world *world = worker->world;
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&world->rng, uuid);
    TaskStatus *status = pb_clone(MSG(TaskStatus, .task_id = errand->info->task_id, .state = state,
                                      SET(source, SOURCE_EXECUTOR), .has_uuid = true,
                                      .uuid = { sizeof(uuid), uuid }),
                                  &world->arena);
    struct letter *letter = IN_ARENA(world, struct letter, .status = status);
    list_append(&worker->unacknowledged, &letter->link);
    if (worker->has_stream)
        call(worker, MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_UPDATE),
                         .update = MSG(ExecutorCallUpdate, .status = status)));
}

static void on_idle(void *world, struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, idleness);
    if (worker->unacknowledged.count || worker->errands.count)
        timer_start(&((struct world *)world)->clock, timer, IDLE_MS, on_idle);
    else
        process_exit_after(worker->process, 0, 0);
}

static void drop_errand(struct errand *errand)
{
    AUTO_RESOURCES struct resources held = bag_of(RESOURCES_OF(errand->info, resources));
    if (errand->has_arrived) {
        errand->job->running = false;
        resources_subtract(&errand->worker->process->resources, &held);
    }
    timer_stop(&errand->worker->world->clock, &errand->change);
    list_remove(&errand->link);
}

static void on_errand_done(void *world, struct timer *timer)
{
    struct errand *errand = CONTAINER_OF(timer, struct errand, change);
    struct worker *worker = errand->worker;
    const struct job *job = errand->job;
    if (worker->has_stream && host_is_paused(worker->process->host, timer))
        return;
    drop_errand(errand);
    timer_start(&((struct world *)world)->clock, &worker->idleness, IDLE_MS, on_idle);
    if (job->true_end.killed)
        report(errand, TASK_KILLED);
    else
        report(errand, job->exit_code ? TASK_FAILED : TASK_FINISHED);
}

static void on_errand_arrived(void *world, struct timer *timer)
{
    struct errand *errand = CONTAINER_OF(timer, struct errand, change);
    struct process *process = errand->worker->process;
    struct job *job = errand->job;
    if (host_is_paused(process->host, timer))
        return;
    AUTO_RESOURCES struct resources held = bag_of(RESOURCES_OF(errand->info, resources));
    check_process_start(&(struct process){
        .host = process->host, .job = job, .resources = held, .orphan = process->orphan });
    job_begin(job, process->host);
    errand->has_arrived = true;
    job->running = true;
    resources_add(&process->resources, &held);
    timer_start(&((struct world *)world)->clock, timer, job->true_end.killed ? 0 : job->duration_ms,
                on_errand_done);
    report(errand, TASK_RUNNING);
}

static void take_launch(struct worker *worker, const TaskInfo *task)
{
    struct world *world = worker->world;
    struct errand *errand = IN_ARENA(world, struct errand, .worker = worker,
                                     .job = map_get(&world->jobs, task->task_id->value),
                                     .info = pb_clone(task, &world->arena));
    list_append(&worker->errands, &errand->link);
    timer_start(&world->clock, &errand->change, world->supervisor_delay_ms, on_errand_arrived);
}

static void take_kill(struct worker *worker, const TaskID *id)
{
    LIST_EACH (errand, &worker->errands, struct errand, link) {
        if (!text_equal(errand->job->id, id->value))
            continue;
        errand->job->true_end.killed = true;
        if (errand->has_arrived)
            timer_start(&worker->world->clock, &errand->change, 0, on_errand_done);
    }
}

bool worker_send_event(void *stream, const ExecutorEvent *event)
{
    struct worker *worker = stream;
    if (!worker->process)
        return true;
    if (event->launch)
        take_launch(worker, event->launch->task);
    if (event->kill)
        take_kill(worker, event->kill->task_id);
    if (event->type == EXECUTOR_EVENT_TYPE_SHUTDOWN)
        process_exit_after(worker->process, worker->world->supervisor_delay_ms, 0);
    LIST_EACH (letter, &worker->unacknowledged, struct letter, link) {
        if (event->acknowledged &&
            memcmp(event->acknowledged->uuid.data, letter->status->uuid.data, UUID_SIZE) == 0)
            list_remove(&letter->link);
    }
    return true;
}

/* Launches that were on their way to the executor are lost. */
void worker_end_stream(void *stream)
{
    struct worker *worker = stream;
    if (!worker->process || !worker->has_stream)
        return;
    worker->has_stream = false;
    LIST_EACH (errand, &worker->errands, struct errand, link) {
        if (!errand->has_arrived)
            drop_errand(errand);
    }
    timer_start(&worker->world->clock, &worker->dial, REDIAL_MS, subscribe);
}

void workers_lose_agent(struct host *host)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->worker)
            worker_end_stream(process->worker);
    }
}

void worker_create(struct process *process, const RunLaunch *launch)
{
    struct world *world = process->host->world;
    RunLaunch *copy = pb_clone(launch, &world->arena);
    process->job = IN_ARENA(world, struct job, .id = copy->run_id, .duration_ms = 100LL * DAY_MS);
    process->worker =
        IN_ARENA(world, struct worker, .process = process, .world = world, .launch = copy);
}

void worker_begin(struct worker *worker)
{
    enum flaw flaw = worker->process->host->flaw;
    if (flaw == EXECUTORS_EXIT)
        process_exit_after(worker->process, FLAWED_RUN_MS, W_EXITCODE(COMMAND_NOT_FOUND, 0));
    if (flaw == EXECUTORS_EXIT || flaw == EXECUTORS_HANG)
        return;
    timer_start(&worker->world->clock, &worker->dial, 0, subscribe);
    timer_start(&worker->world->clock, &worker->idleness, IDLE_MS, on_idle);
}

void worker_end(struct worker *worker)
{
    if (!worker || !worker->process)
        return;
    LIST_DRAIN (errand, &worker->errands, struct errand, link)
        drop_errand(errand);
    timer_stop(&worker->world->clock, &worker->dial);
    timer_stop(&worker->world->clock, &worker->idleness);
    worker->process = NULL;
}
