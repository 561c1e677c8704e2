#include "tests/sim/task_array.h"

#include "tests/sim/invariants.h"

enum { MOST_SLOTS = 8, ONE_CPU = 1000 };

static struct job *next_job(struct array *array)
{
    struct world *world = array->scheduler->world;
    struct job *job = scheduler_add_job(
        array->scheduler, SLOT,
        array->varies ? world_between(world, 0, 2 * array->duration_ms) : array->duration_ms);
    bool fails = world_between(world, 1, 100) <= array->failing_percent;
    job->exit_code = fails ? 1 : 0;
    job->in_executor = array->in_executors;
    array->running++;
    return job;
}

static void use_offer(struct array *array, const Offer *offer)
{
    AUTO_RESOURCES struct resources offered = bag_of(RESOURCES_OF(offer, resources));
    size_t count = MIN((size_t)resources_amount(&offered, "cpus") / ONE_CPU,
                       MIN(array->wanted - array->succeeded - array->running, (size_t)MOST_SLOTS));
    struct job *jobs[MOST_SLOTS];
    if (array->first_host_s_flaw && !array->scheduler->jobs.count)
        world_host(array->scheduler->world, offer->hostname)->flaw = array->first_host_s_flaw;
    for (size_t i = 0; i < count; i++)
        jobs[i] = next_job(array);
    if (count)
        REQUIRE(array->scheduler->world,
                scheduler_launch_all(array->scheduler, jobs, count, array->refuse_s),
                "a cpu was offered without its memory");
    else
        scheduler_decline(array->scheduler, array->refuse_s);
}

static void think(void *world UNUSED, struct timer *timer)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, thought);
    LIST_DRAIN (held, &scheduler->offers, struct held_offer, link)
        use_offer(scheduler->array, held->offer);
}

struct array *array_start(struct world *world, struct array settings)
{
    struct array *array = arena_copy(&world->arena, &settings, sizeof(settings));
    array->scheduler = scheduler_create(world, PLAIN, HOUR_MS / (double)SECOND_MS);
    array->scheduler->array = array;
    array->scheduler->think = think;
    return array;
}

void array_note_end(struct array *array, const struct job *job)
{
    array->running--;
    if (job->told == TASK_FINISHED) {
        array->succeeded++;
        array->finished_ms = world_ms(array->scheduler->world);
    } else {
        array->failed++;
    }
}
