#include "tests/sim/world.h"

#include <check.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/codec/json.h"
#include "tests/sim/invariants.h"

#define WALL_START_MS 1800000000000LL

enum { MAX_STEPS_AT_ONE_INSTANT = 10000 };

static bool tracing;

void world_enable_tracing(void)
{
    tracing = true;
    log_set_level(LOG_LEVEL_DEBUG);
}

struct world *world_create(uint64_t seed)
{
    struct world *world = NEW(struct world, .seed = seed, .rng = { seed });
    leader_create(world);
    return world;
}

void world_destroy(struct world *world)
{
    clone_stop(&world->clone);
    for (size_t i = 0; i < world->scheduler_count; i++)
        scheduler_destroy(&world->schedulers[i]);
    for (size_t i = 0; i < world->host_count; i++)
        host_destroy(&world->hosts[i]);
    leader_destroy(&world->leader);
    map_free(&world->tasks);
    map_free(&world->checked_offers);
    timers_free(&world->clock);
    arena_free(&world->arena);
    free(world);
}

void world_run(struct world *world, int64_t duration_ms)
{
    struct timers *clock = &world->clock;
    int64_t end_ms = clock->now_ms + duration_ms;
    for (int steps = 0; timers_deadline(clock) <= end_ms;) {
        struct timer *timer = clock->heap[1];
        steps = timer->due_ms == clock->now_ms ? steps + 1 : 0;
        REQUIRE(world, steps < MAX_STEPS_AT_ONE_INSTANT, "the cluster spins and no time passes");
        clock->now_ms = timer->due_ms;
        timer_stop(clock, timer);
        timer->fire(world, timer);
        check_after_step(world);
    }
    clock->now_ms = end_ms;
}

struct host *world_host(const struct world *world, const char *hostname)
{
    for (size_t i = 0; i < world->host_count; i++) {
        if (text_equal(world->hosts[i].name, hostname))
            return BORROW(&world->hosts[i]);
    }
    world_fail(world, "the master speaks of %s, which does not exist", hostname);
}

struct host *world_some_host(struct world *world)
{
    return &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
}

int64_t world_ms(const struct world *world)
{
    return world->clock.now_ms;
}

struct instant world_now(const struct world *world, int64_t skew_ms)
{
    return (struct instant){ .monotonic_ms = world_ms(world),
                             .wall_ms = WALL_START_MS + world_ms(world) + skew_ms };
}

bool world_postpone(struct world *world, struct timer *timer, int64_t until_ms)
{
    if (until_ms > world_ms(world))
        timer_start(&world->clock, timer, until_ms - world_ms(world), timer->fire);
    return until_ms > world_ms(world);
}

int64_t world_between(struct world *world, int64_t least, int64_t most)
{
    return least + (int64_t)rng_below(&world->rng, (uint64_t)(most - least + 1));
}

bool world_one_in(struct world *world, int64_t count)
{
    return world_between(world, 1, count) == 1;
}

static double seconds(const struct world *world)
{
    return (double)world_ms(world) / SECOND_MS;
}

void trace(const struct world *world, const char *format, ...)
{
    if (!tracing)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    fprintf(stderr, "%9.3f %s\n", seconds(world), text);
}

void trace_frame(const struct world *world, const char *from, const char *to, const Frame *frame)
{
    if (!tracing)
        return;
    AUTO_BUF struct buf text = { 0 };
    json_write_message(&text, frame, NULL);
    trace(world, "%s -> %s %s", from, to, buf_text(&text));
}

void world_fail(const struct world *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = xvasprintf(format, args);
    va_end(args);
    if (world->seed == SCENARIO_SEED)
        ck_abort_msg("at %.3f s: %s", seconds(world), text);
    ck_abort_msg("seed %" PRIu64 ", at %.3f s: %s; to replay it, run with MEZZO_SIM_SEED=%" PRIu64,
                 world->seed, seconds(world), text, world->seed);
    abort();
}
