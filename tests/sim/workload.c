#include "tests/sim/workload.h"

#include "tests/sim/faults.h"
#include "tests/sim/invariants.h"
#include "tests/sim/sharing.h"

enum { ENDLESS_MS = DAY_MS, MAX_WAITING_JOBS = 3 };

static const double refusals_s[] = { -1, -1, 0, 0, 1, 30 };

static struct job *first_waiting(const struct scheduler *scheduler)
{
    LIST_EACH (job, &scheduler->jobs, struct job, link) {
        if (job->phase == JOB_WAITING)
            return job;
    }
    return NULL;
}

/* Launches the task, together with the next one if both are for a task group. */
static bool launch(struct scheduler *scheduler, struct job *job, double refuse_s)
{
    struct job *jobs[] = { job, LINK_OWNER(job->link.next, struct job, link) };
    bool are_two = job->in_group && !job->invalid && jobs[1] && jobs[1]->in_group &&
                   jobs[1]->phase == JOB_WAITING && faults_are_on(scheduler->world);
    if (are_two)
        jobs[1]->invalid = false;
    if (are_two && scheduler_launch_all(scheduler, jobs, COUNT_OF(jobs), refuse_s))
        return true;
    return scheduler_launch(scheduler, job, refuse_s);
}

static void answer_offer(struct scheduler *scheduler)
{
    struct world *world = scheduler->world;
    bool unruly = faults_are_on(world);
    struct job *job = first_waiting(scheduler);
    double refuse_s = WORLD_PICK(world, refusals_s);
    if (job) {
        job->invalid = unruly && world_one_in(world, 15);
        if (!unruly)
            job->duration_ms = MIN(job->duration_ms, (int64_t)MINUTE_MS);
    }
    if (job && !(unruly && world_one_in(world, 8)) && launch(scheduler, job, refuse_s))
        faults_tempt(world);
    else
        scheduler_decline(scheduler, refuse_s);
}

/* States a demand for the first waiting task, unless it has been stated already. */
static void state_demand(struct scheduler *scheduler)
{
    const struct job *job = first_waiting(scheduler);
    bool is_news = job && job != scheduler->demanded;
    scheduler->demanded = job;
    if (!is_news || !scheduler->states_demand)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources size = bag_from_text(job->resources);
    struct resource_list list = resources_to_list(&size, REFINED, &arena);
    DemandWish *wish = MSG(DemandWish, LIST(resources, list), .tasks = 1);
    driver_set_demand(scheduler->driver, MSG(Demand, .wishes = &wish, .n_wishes = 1));
}

static void think(void *core, struct timer *timer)
{
    struct world *world = core;
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, thought);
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
    scheduler->think = think;
    scheduler->states_demand = world_one_in(world, 2);
    scheduler_set_role(scheduler, random_role(world));
}

static void add_job(struct scheduler *scheduler)
{
    static const char *const sizes[] = { "cpus:0.1;mem:64", "cpus:0.5;mem:256;ports:1",
                                         "cpus:1;mem:128;ports:2", "cpus:2;mem:1000;ports:1" };
    static const int64_t limits_ms[] = { 0, 100, 5 * SECOND_MS, 30 * SECOND_MS, 2 * MINUTE_MS };
    struct world *world = scheduler->world;
    int64_t duration_ms = world_between(world, 0, WORLD_PICK(world, limits_ms));
    struct job *job = scheduler_add_job(scheduler, WORLD_PICK(world, sizes), duration_ms);
    if (world_one_in(world, 6))
        job->duration_ms = ENDLESS_MS;
    job->exit_code = world_one_in(world, 2) ? 0 : (int)world_between(world, 1, 255);
    job->ignores_sigterm = world_one_in(world, 3);
    /* What is offered for a demand may be all reserved, and an executor here takes none of that. */
    bool has_executors = world->has_executors && !scheduler->states_demand;
    job->in_executor = has_executors && world_one_in(world, 3);
    job->in_group = has_executors && !job->in_executor && world_one_in(world, 2);
    if (job->in_executor || job->in_group)
        job->resources = sizes[world_between(world, 0, 2)];
    job->cannot_start = !job->in_executor && world_one_in(world, 20);
    job->is_checked = !job->in_executor && world_one_in(world, 6);
    job->is_unhealthy = world_one_in(world, 2);
    job->takes_volume = !job->in_executor && !job->in_group && world_one_in(world, 2);
}

static void stir(struct scheduler *scheduler)
{
    struct world *world = scheduler->world;
    size_t waiting = 0;
    LIST_EACH (job, &scheduler->jobs, struct job, link) {
        if (job->phase == JOB_WAITING)
            waiting++;
        if (job->phase == JOB_LAUNCHED && world_one_in(world, 12)) {
            scheduler_kill(scheduler, job);
            faults_tempt(world);
        }
    }
    if (waiting < MAX_WAITING_JOBS)
        add_job(scheduler);
    think(world, &scheduler->thought);
}

void workload_stir(struct world *world)
{
    for (size_t i = 0; i < world->scheduler_count; i++) {
        if (!world->schedulers[i].gone)
            stir(&world->schedulers[i]);
    }
}

void workload_wind_down(struct world *world)
{
    for (size_t i = 0; i < world->scheduler_count; i++) {
        struct scheduler *scheduler = &world->schedulers[i];
        LIST_EACH (job, &scheduler->jobs, struct job, link) {
            /* A master that has lost its database cannot know that it reported a task lost. */
            bool is_kept =
                job->phase == JOB_LAUNCHED || (world->leader.has_lost_state && job->running);
            if (!scheduler->gone && is_kept && job->duration_ms == ENDLESS_MS)
                scheduler_kill(scheduler, job);
        }
    }
}
