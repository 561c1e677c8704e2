/* Tests the order in which timers fire, and how a pause is left out of the time. */
#include "common/base/timers.h"
#include "tests/unit/unit.h"

enum { ALARMS = 50, STOPPED = -1 };

static struct alarm {
    struct timer timer;
    int64_t due_ms;
} alarms[ALARMS];

static void ring(void *core, struct timer *timer)
{
    const struct timers *timers = core;
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    REQUIRE(!timer_is_running(timer));
    REQUIRE(alarm->due_ms != STOPPED && alarm->due_ms <= timers->now_ms);
    for (size_t i = 0; i < ALARMS; i++)
        REQUIRE(alarms[i].due_ms == STOPPED || alarms[i].due_ms >= alarm->due_ms);
    alarm->due_ms = STOPPED;
}

TEST_SEEDS(timers_fire_once_in_order_and_never_early)
{
    struct rng rng = SEEDED;
    struct timers timers = { 0 };
    for (size_t i = 0; i < ALARMS; i++)
        alarms[i].due_ms = STOPPED;
    for (int64_t now = 0; now < 50000; now += (int64_t)rng_below(&rng, 20)) {
        REQUIRE(timers_advance(&timers, (struct instant){ .monotonic_ms = now }) == 0);
        struct alarm *alarm = &alarms[rng_below(&rng, ALARMS)];
        alarm->due_ms = rng_below(&rng, 4) ? now + (int64_t)rng_below(&rng, 600) : STOPPED;
        if (alarm->due_ms == STOPPED)
            timer_stop(&timers, &alarm->timer);
        else
            timer_start(&timers, &alarm->timer, alarm->due_ms - now, ring);
        timers_run(&timers, &timers);
        int64_t next = NEVER;
        for (size_t i = 0; i < ALARMS; i++)
            next = alarms[i].due_ms == STOPPED ? next : MIN(next, alarms[i].due_ms);
        REQUIRE(next > now && timers_deadline(&timers) == next);
    }
    timers_free(&timers);
}

static void do_nothing(void *core UNUSED, struct timer *timer UNUSED)
{
}

/* A timer of 1000 ms starts at 0, and the core last ran at 400. */
static const struct {
    const char *name;
    int64_t woken_ms, pause_ms, deadline_ms;
} wakings[] = {
    { "just early", 999, 0, 1000 },
    { "on time", 1000, 0, NEVER },
    { "late, but not paused", 1500, 0, NEVER },
    { "any later is a pause, and the timer keeps its 600 ms", 1501, 1101, 2101 },
    { "stopped for an hour", HOUR_MS, HOUR_MS - 400, HOUR_MS + 600 },
};

TEST_ROWS(a_pause_is_left_out_of_the_time, wakings)
{
    struct timers timers = { 0 };
    struct timer timer = { 0 };
    timer_start(&timers, &timer, 1000, do_nothing);
    timers_advance(&timers, (struct instant){ .monotonic_ms = 400 });
    int64_t pause = timers_advance(
        &timers, (struct instant){ .monotonic_ms = wakings[_i].woken_ms, .wall_ms = 77 });
    timers_run(&timers, NULL);
    ck_assert_msg(pause == wakings[_i].pause_ms, "%s", wakings[_i].name);
    ck_assert_int_eq(timers_deadline(&timers), wakings[_i].deadline_ms);
    ck_assert_int_eq(timers.wall_ms, 77);
    timers_free(&timers);
}

TEST(a_huge_delay_does_not_wrap_around)
{
    struct timers timers = { .now_ms = 5, .paused_ms = 5 };
    struct timer timer = { 0 };
    timer_start(&timers, &timer, NEVER, do_nothing);
    timers_run(&timers, NULL);
    REQUIRE(timer_is_running(&timer) && timers_deadline(&timers) > DAY_MS);
    timers_free(&timers);
}
