#include "tests/sim/fake_executor.h"

#include <sys/wait.h>

#include "common/base/text.h"
#include "tests/sim/invariants.h"

enum { COMMAND_NOT_FOUND = 127, REDIAL_MS = 2 * SECOND_MS, IDLE_MS = 40 * SECOND_MS };

/* These three structs live in the world's arena. */
struct fake_executor {
    struct process *process; /* NULL once it has ended */
    struct world *world;
    RunLaunch *launch;
    bool has_stream;
    struct list assigned;
    struct list unacknowledged;
    struct timer dial;
    struct timer idleness;
};

struct executor_task {
    struct fake_executor *executor;
    struct sim_task *task;
    TaskInfo *info;
    bool has_arrived;
    struct timer change;
    struct link link;
};

struct pending_update {
    TaskStatus *status;
    struct link link;
};

#define IN_ARENA(world, type, ...) arena_copy(&(world)->arena, &(type){ __VA_ARGS__ }, sizeof(type))

/* Returns false if the agent knows no such executor. */
static bool call(struct fake_executor *executor, ExecutorCall *message)
{
    struct host *host = executor->process->host;
    struct error err;
    message->framework_id = executor->launch->framework->info->id;
    message->executor_id = executor->launch->executor->executor_id;
    struct executor *known = node_find_executor(host->core, message);
    if (!known || executor->process->orphan)
        return false;
    RefusalCode code =
        node_executor_call(host_feed(host), known, message, executor, host_now(host), &err);
    REQUIRE(host->world, !code, "an executor was refused: %s", err.text);
    return true;
}

static void subscribe(void *world, struct timer *timer)
{
    struct fake_executor *executor = CONTAINER_OF(timer, struct fake_executor, dial);
    AUTO_ARENA struct arena arena = { 0 };
    ExecutorCallSubscribe *known = MSG(ExecutorCallSubscribe);
    if (!host_is_awake(executor->process->host)) {
        timer_start(&((struct world *)world)->clock, timer, REDIAL_MS, subscribe);
        return;
    }
    LIST_EACH (pending, &executor->unacknowledged, struct pending_update, link)
        PB_APPEND(&arena, known, unacknowledged_updates,
                  ARENA_MSG(&arena, ExecutorCallUpdate, .status = pending->status));
    LIST_EACH (assignment, &executor->assigned, struct executor_task, link)
        PB_APPEND(&arena, known, unacknowledged_tasks, assignment->info);
    executor->has_stream = true;
    if (!call(executor,
              MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_SUBSCRIBE), .subscribe = known))) {
        executor->has_stream = false;
        process_exit_after(executor->process, 0, W_EXITCODE(1, 0));
    }
}

static void report(struct executor_task *assignment, TaskState state)
{
    struct fake_executor *executor = assignment->executor;
    struct world *world = executor->world;
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&world->rng, uuid);
    TaskStatus *status = pb_clone(MSG(TaskStatus, .task_id = assignment->info->task_id,
                                      .state = state, SET(source, SOURCE_EXECUTOR),
                                      .has_uuid = true, .uuid = { sizeof(uuid), uuid }),
                                  &world->arena);
    struct pending_update *pending = IN_ARENA(world, struct pending_update, .status = status);
    list_append(&executor->unacknowledged, &pending->link);
    if (executor->has_stream)
        call(executor, MSG(ExecutorCall, SET(type, EXECUTOR_CALL_TYPE_UPDATE),
                           .update = MSG(ExecutorCallUpdate, .status = status)));
}

static void on_idle(void *world, struct timer *timer)
{
    struct fake_executor *executor = CONTAINER_OF(timer, struct fake_executor, idleness);
    if (executor->unacknowledged.count || executor->assigned.count)
        timer_start(&((struct world *)world)->clock, timer, IDLE_MS, on_idle);
    else
        process_exit_after(executor->process, 0, 0);
}

static void drop_task(struct executor_task *assignment)
{
    AUTO_RESOURCES struct resources held = bag_of(RESOURCES_OF(assignment->info, resources));
    if (assignment->has_arrived) {
        assignment->task->running = false;
        resources_subtract(&assignment->executor->process->resources, &held);
    }
    timer_stop(&assignment->executor->world->clock, &assignment->change);
    list_remove(&assignment->link);
}

static void on_task_done(void *world, struct timer *timer)
{
    struct executor_task *assignment = CONTAINER_OF(timer, struct executor_task, change);
    struct fake_executor *executor = assignment->executor;
    const struct sim_task *task = assignment->task;
    if (executor->has_stream && host_is_paused(executor->process->host, timer))
        return;
    drop_task(assignment);
    timer_start(&((struct world *)world)->clock, &executor->idleness, IDLE_MS, on_idle);
    if (task->true_end.killed)
        report(assignment, TASK_KILLED);
    else
        report(assignment, task->exit_code ? TASK_FAILED : TASK_FINISHED);
}

static void on_task_arrived(void *world, struct timer *timer)
{
    struct executor_task *assignment = CONTAINER_OF(timer, struct executor_task, change);
    struct process *process = assignment->executor->process;
    struct sim_task *task = assignment->task;
    if (host_is_paused(process->host, timer))
        return;
    AUTO_RESOURCES struct resources held = bag_of(RESOURCES_OF(assignment->info, resources));
    check_process_start(&(struct process){
        .host = process->host, .task = task, .resources = held, .orphan = process->orphan });
    supervisor_begin_task(task, process->host);
    assignment->has_arrived = true;
    task->running = true;
    resources_add(&process->resources, &held);
    timer_start(&((struct world *)world)->clock, timer,
                task->true_end.killed ? 0 : task->duration_ms, on_task_done);
    report(assignment, TASK_RUNNING);
}

static void take_launch(struct fake_executor *executor, const TaskInfo *task)
{
    struct world *world = executor->world;
    struct executor_task *assignment =
        IN_ARENA(world, struct executor_task, .executor = executor,
                 .task = map_get(&world->tasks, task->task_id->value),
                 .info = pb_clone(task, &world->arena));
    list_append(&executor->assigned, &assignment->link);
    timer_start(&world->clock, &assignment->change, world->supervisor_delay_ms, on_task_arrived);
}

static void take_kill(struct fake_executor *executor, const TaskID *id)
{
    LIST_EACH (assignment, &executor->assigned, struct executor_task, link) {
        if (!text_equal(assignment->task->id, id->value))
            continue;
        assignment->task->true_end.killed = true;
        if (assignment->has_arrived)
            timer_start(&executor->world->clock, &assignment->change, 0, on_task_done);
    }
}

bool fake_executor_send_event(void *stream, const ExecutorEvent *event)
{
    struct fake_executor *executor = stream;
    if (!executor->process)
        return true;
    if (event->launch)
        take_launch(executor, event->launch->task);
    if (event->kill)
        take_kill(executor, event->kill->task_id);
    if (event->type == EXECUTOR_EVENT_TYPE_SHUTDOWN)
        process_exit_after(executor->process, executor->world->supervisor_delay_ms, 0);
    LIST_EACH (pending, &executor->unacknowledged, struct pending_update, link) {
        if (event->acknowledged &&
            memcmp(event->acknowledged->uuid.data, pending->status->uuid.data, UUID_SIZE) == 0)
            list_remove(&pending->link);
    }
    return true;
}

/* Launches that were on their way to the executor are lost. */
void fake_executor_end_stream(void *stream)
{
    struct fake_executor *executor = stream;
    if (!executor->process || !executor->has_stream)
        return;
    executor->has_stream = false;
    LIST_EACH (assignment, &executor->assigned, struct executor_task, link) {
        if (!assignment->has_arrived)
            drop_task(assignment);
    }
    timer_start(&executor->world->clock, &executor->dial, REDIAL_MS, subscribe);
}

void fake_executors_lose_agent(struct host *host)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->executor)
            fake_executor_end_stream(process->executor);
    }
}

void fake_executor_create(struct process *process, const RunLaunch *launch)
{
    struct world *world = process->host->world;
    RunLaunch *copy = pb_clone(launch, &world->arena);
    process->task =
        IN_ARENA(world, struct sim_task, .id = copy->run_id, .duration_ms = 100LL * DAY_MS);
    process->executor =
        IN_ARENA(world, struct fake_executor, .process = process, .world = world, .launch = copy);
}

void fake_executor_begin(struct fake_executor *executor)
{
    enum flaw flaw = executor->process->host->flaw;
    if (flaw == EXECUTORS_EXIT)
        process_exit_after(executor->process, FLAWED_RUN_MS, W_EXITCODE(COMMAND_NOT_FOUND, 0));
    if (flaw == EXECUTORS_EXIT || flaw == EXECUTORS_HANG)
        return;
    timer_start(&executor->world->clock, &executor->dial, 0, subscribe);
    timer_start(&executor->world->clock, &executor->idleness, IDLE_MS, on_idle);
}

void fake_executor_end(struct fake_executor *executor)
{
    if (!executor || !executor->process)
        return;
    LIST_DRAIN (assignment, &executor->assigned, struct executor_task, link)
        drop_task(assignment);
    timer_stop(&executor->world->clock, &executor->dial);
    timer_stop(&executor->world->clock, &executor->idleness);
    executor->process = NULL;
}
