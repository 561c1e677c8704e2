#include "tests/sim/task_array.h"

#include "tests/sim/invariants.h"

enum { MOST_SLOTS = 8, ONE_CPU = 1000 };

static struct sim_task *next_task(struct task_array *array)
{
    struct world *world = array->scheduler->world;
    struct sim_task *task = scheduler_add_task(
        array->scheduler, SLOT,
        array->varies ? world_between(world, 0, 2 * array->duration_ms) : array->duration_ms);
    bool fails = world_between(world, 1, 100) <= array->failing_percent;
    task->exit_code = fails ? 1 : 0;
    task->in_executor = array->in_executors;
    array->running++;
    return task;
}

static void use_offer(struct task_array *array, const Offer *offer)
{
    AUTO_RESOURCES struct resources offered = bag_of(RESOURCES_OF(offer, resources));
    size_t count = MIN((size_t)resources_amount(&offered, "cpus") / ONE_CPU,
                       MIN(array->wanted - array->succeeded - array->running, (size_t)MOST_SLOTS));
    struct sim_task *tasks[MOST_SLOTS];
    if (array->first_host_flaw && !array->scheduler->tasks.count)
        world_host(array->scheduler->world, offer->hostname)->flaw = array->first_host_flaw;
    for (size_t i = 0; i < count; i++)
        tasks[i] = next_task(array);
    if (count)
        REQUIRE(array->scheduler->world,
                scheduler_launch_all(array->scheduler, tasks, count, array->refuse_s),
                "a cpu was offered without its memory");
    else
        scheduler_decline(array->scheduler, array->refuse_s);
}

static void react(void *world UNUSED, struct timer *timer)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, reaction);
    LIST_DRAIN (held, &scheduler->offers, struct held_offer, link)
        use_offer(scheduler->array, held->offer);
}

struct task_array *task_array_start(struct world *world, struct task_array settings)
{
    struct task_array *array = arena_copy(&world->arena, &settings, sizeof(settings));
    array->scheduler = scheduler_create(world, PLAIN, HOUR_MS / (double)SECOND_MS);
    array->scheduler->array = array;
    array->scheduler->react = react;
    return array;
}

void task_array_note_end(struct task_array *array, const struct sim_task *task)
{
    array->running--;
    if (task->told == TASK_FINISHED) {
        array->succeeded++;
        array->finished_ms = world_ms(array->scheduler->world);
    } else {
        array->failed++;
    }
}
