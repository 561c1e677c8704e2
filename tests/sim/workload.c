#include "tests/sim/workload.h"

#include "tests/sim/faults.h"
#include "tests/sim/invariants.h"
#include "tests/sim/sharing.h"

enum { ENDLESS_MS = DAY_MS, MAX_WAITING_TASKS = 3 };

static const double refusals_s[] = { -1, -1, 0, 0, 1, 30 };

static struct sim_task *first_waiting(const struct scheduler *scheduler)
{
    LIST_EACH (task, &scheduler->tasks, struct sim_task, link) {
        if (task->phase == PHASE_WAITING)
            return task;
    }
    return NULL;
}

/* Launches the task, together with the next one if both are for a task group. */
static bool launch(struct scheduler *scheduler, struct sim_task *task, double refuse_s)
{
    struct sim_task *tasks[] = { task, LINK_OWNER(task->link.next, struct sim_task, link) };
    bool are_two = task->in_group && !task->invalid && tasks[1] && tasks[1]->in_group &&
                   tasks[1]->phase == PHASE_WAITING && faults_are_on(scheduler->world);
    if (are_two)
        tasks[1]->invalid = false;
    if (are_two && scheduler_launch_all(scheduler, tasks, COUNT_OF(tasks), refuse_s))
        return true;
    return scheduler_launch(scheduler, task, refuse_s);
}

static void answer_offer(struct scheduler *scheduler)
{
    struct world *world = scheduler->world;
    bool misbehaves = faults_are_on(world);
    struct sim_task *task = first_waiting(scheduler);
    double refuse_s = WORLD_PICK(world, refusals_s);
    if (task) {
        task->invalid = misbehaves && world_one_in(world, 15);
        if (!misbehaves)
            task->duration_ms = MIN(task->duration_ms, (int64_t)MINUTE_MS);
    }
    if (task && !(misbehaves && world_one_in(world, 8)) && launch(scheduler, task, refuse_s))
        faults_bring_forward(world);
    else
        scheduler_decline(scheduler, refuse_s);
}

/* States a demand for the first waiting task, unless it has been stated already. */
static void state_demand(struct scheduler *scheduler)
{
    const struct sim_task *task = first_waiting(scheduler);
    bool has_changed = task && task != scheduler->demanded;
    scheduler->demanded = task;
    if (!has_changed || !scheduler->states_demand)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources size = bag_from_text(task->resources);
    struct resource_list list = resources_to_list(&size, REFINED, &arena);
    DemandWish *request = MSG(DemandWish, LIST(resources, list), .tasks = 1);
    driver_set_demand(scheduler->driver, MSG(Demand, .wishes = &request, .n_wishes = 1));
}

static void react(void *core, struct timer *timer)
{
    struct world *world = core;
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, reaction);
    /* With nothing to launch, the framework hoards: the next task then meets an offer that may be
     * stale. */
    while (scheduler->offers.count && first_waiting(scheduler))
        answer_offer(scheduler);
    if (scheduler->offers.count && world_one_in(world, 4))
        answer_offer(scheduler);
    state_demand(scheduler);
    if (!first_waiting(scheduler) && !scheduler->suppressed && world_one_in(world, 4)) {
        scheduler->suppressed = true;
        driver_call(scheduler->driver, CALL(SUPPRESS));
    } else if (first_waiting(scheduler) && scheduler->suppressed) {
        scheduler->suppressed = false;
        driver_call(scheduler->driver, CALL(REVIVE));
    }
}

void workload_add_framework(struct world *world)
{
    static const double failovers_s[] = { 0, 120, 1800, 1800, 1800 };
    enum awareness awareness = world_one_in(world, 2) ? PARTITION_AWARE : PLAIN;
    struct scheduler *scheduler =
        scheduler_create(world, awareness, WORLD_PICK(world, failovers_s));
    scheduler->react = react;
    scheduler->states_demand = world_one_in(world, 2);
    scheduler_set_role(scheduler, random_role(world));
}

static void add_task(struct scheduler *scheduler)
{
    static const char *const sizes[] = { "cpus:0.1;mem:64", "cpus:0.5;mem:256;ports:1",
                                         "cpus:1;mem:128;ports:2", "cpus:2;mem:1000;ports:1" };
    static const int64_t limits_ms[] = { 0, 100, 5 * SECOND_MS, 30 * SECOND_MS, 2 * MINUTE_MS };
    struct world *world = scheduler->world;
    int64_t duration_ms = world_between(world, 0, WORLD_PICK(world, limits_ms));
    struct sim_task *task = scheduler_add_task(scheduler, WORLD_PICK(world, sizes), duration_ms);
    if (world_one_in(world, 6))
        task->duration_ms = ENDLESS_MS;
    task->exit_code = world_one_in(world, 2) ? 0 : (int)world_between(world, 1, 255);
    task->ignores_sigterm = world_one_in(world, 3);
    /* What is offered for a demand may be all reserved, and an executor here takes none of that. */
    bool has_executors = world->has_executors && !scheduler->states_demand;
    task->in_executor = has_executors && world_one_in(world, 3);
    task->in_group = has_executors && !task->in_executor && world_one_in(world, 2);
    if (task->in_executor || task->in_group)
        task->resources = sizes[world_between(world, 0, 2)];
    task->cannot_start = !task->in_executor && world_one_in(world, 20);
    task->is_checked = !task->in_executor && world_one_in(world, 6);
    task->is_unhealthy = world_one_in(world, 2);
    task->takes_volume = !task->in_executor && !task->in_group && world_one_in(world, 2);
}

static void step_framework(struct scheduler *scheduler)
{
    struct world *world = scheduler->world;
    size_t waiting = 0;
    LIST_EACH (task, &scheduler->tasks, struct sim_task, link) {
        if (task->phase == PHASE_WAITING)
            waiting++;
        if (task->phase == PHASE_LAUNCHED && world_one_in(world, 12)) {
            scheduler_kill(scheduler, task);
            faults_bring_forward(world);
        }
    }
    if (waiting < MAX_WAITING_TASKS)
        add_task(scheduler);
    react(world, &scheduler->reaction);
}

void workload_step(struct world *world)
{
    for (size_t i = 0; i < world->scheduler_count; i++) {
        if (!world->schedulers[i].gone)
            step_framework(&world->schedulers[i]);
    }
}

void workload_wind_down(struct world *world)
{
    for (size_t i = 0; i < world->scheduler_count; i++) {
        struct scheduler *scheduler = &world->schedulers[i];
        LIST_EACH (task, &scheduler->tasks, struct sim_task, link) {
            /* A master that has lost its database cannot know that it reported a task lost. */
            bool is_kept =
                task->phase == PHASE_LAUNCHED || (world->leader.has_lost_state && task->running);
            if (!scheduler->gone && is_kept && task->duration_ms == ENDLESS_MS)
                scheduler_kill(scheduler, task);
        }
    }
}
