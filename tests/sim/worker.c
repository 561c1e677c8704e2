#include "tests/sim/worker.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/base/text.h"
#include "tests/sim/supervisor.h"
#include "tests/sim/world.h"

enum { WORKER_PID = 2, COMMAND_NOT_FOUND = 127 };

struct worker {
    struct host *host;
    RunLaunch *launch;
    struct run_end end;
    bool has_ended;
    struct timer change;
    struct link link;
};

struct errand {
    struct worker *worker;
    struct job *job;
    struct timer change;
};

static void call(struct worker *worker, ExecutorCall *message)
{
    struct node *node = host_feed(worker->host);
    struct error err;
    message->framework_id = worker->launch->framework->info->id;
    message->executor_id = worker->launch->executor->executor_id;
    RefusalCode code = node_executor_call(node, node_find_executor(node, message), message, worker,
                                          world_now(worker->host->world), &err);
    REQUIRE(worker->host->world, !code, "an executor was refused: %s", err.text);
}

static void report(void *world, struct timer *timer)
{
    struct errand *errand = CONTAINER_OF(timer, struct errand, change);
    struct host *host = errand->worker->host;
    struct job *job = errand->job;
    if (errand->worker->has_ended)
        return;
    TaskState state = !job->started ? TASK_RUNNING : job->exit_code ? TASK_FAILED : TASK_FINISHED;
    if (!job->started) {
        job_begin(job, host);
        timer_start(&host->world->clock, timer, job->duration_ms, report);
    }
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&((struct world *)world)->rng, uuid);
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = job->id), .state = state,
            SET(source, SOURCE_EXECUTOR), .has_uuid = true, .uuid = { sizeof(uuid), uuid });
    call(errand->worker, MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_UPDATE),
                             .update = MSG(ExecutorCallUpdate, .status = status)));
}

static void on_exit_due(void *world, struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, change);
    worker->has_ended = true;
    node_run_ended(host_feed(worker->host), worker->launch->run_id, WORKER_PID, &worker->end,
                   world_now(world));
}

static void exit_after(struct worker *worker, int64_t delay_ms, struct run_end end)
{
    worker->end = end;
    timer_start(&worker->host->world->clock, &worker->change, delay_ms, on_exit_due);
}

static void on_started(void *world, struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, change);
    struct host *host = worker->host;
    node_run_started(host_feed(host), worker->launch->run_id, WORKER_PID, world_now(world));
    if (host->flaw == EXECUTORS_EXIT)
        exit_after(worker, FLAWED_RUN_MS,
                   (struct run_end){ RUN_EXITED, W_EXITCODE(COMMAND_NOT_FOUND, 0) });
    else if (host->flaw != EXECUTORS_HANG)
        call(worker, MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_SUBSCRIBE)));
}

static struct worker *find(const struct host *host, const char *run_id)
{
    LIST_EACH (worker, &host->workers, struct worker, link) {
        if (text_equal(worker->launch->run_id, run_id))
            return worker;
    }
    return NULL;
}

void worker_start(struct host *host, const RunLaunch *launch)
{
    if (find(host, launch->run_id))
        return;
    struct worker *worker = NEW(struct worker, host, pb_clone(launch, &host->world->arena));
    list_append(&host->workers, &worker->link);
    timer_start(&host->world->clock, &worker->change, 0, on_started);
}

void worker_kill(struct host *host, const char *run_id)
{
    struct worker *worker = find(host, run_id);
    if (worker && !worker->has_ended)
        exit_after(worker, 0,
                   (struct run_end){ RUN_EXITED, W_EXITCODE(0, SIGTERM), .killed = true });
}

void workers_destroy(struct host *host)
{
    LIST_DRAIN (worker, &host->workers, struct worker, link) {
        timer_stop(&host->world->clock, &worker->change);
        list_remove(&worker->link);
        free(worker);
    }
}

bool worker_send_event(void *stream, const ExecutorEvent *event)
{
    struct worker *worker = stream;
    struct world *world = worker->host->world;
    if (!event->launch)
        return true;
    struct errand *errand = arena_alloc(&world->arena, sizeof(*errand));
    *errand = (struct errand){ worker, map_get(&world->jobs, event->launch->task->task_id->value) };
    timer_start(&world->clock, &errand->change, 0, report);
    return true;
}

void worker_end_stream(void *stream UNUSED)
{
}
