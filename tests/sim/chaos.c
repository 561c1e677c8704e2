/* Random runs: some minutes of work under faults, and then as long as it takes to come to rest. */
#include "tests/sim/faults.h"
#include "tests/sim/host_admin.h"
#include "tests/sim/invariants.h"
#include "tests/sim/sharing.h"
#include "tests/sim/suites.h"
#include "tests/sim/takeover.h"
#include "tests/sim/workload.h"

/* If the master misses a framework's goodbye, the tasks stay for the whole failover timeout. */
enum { FAULTY_MS = 5 * MINUTE_MS, MAX_RECOVERY_MS = HOUR_MS, MOST_HOSTS = 4 };

static struct world *populate(uint64_t seed)
{
    static const int64_t delays_ms[] = { 1, 20, 200, SECOND_MS };
    struct world *world = world_create(seed);
    if (seed % 5 == 2)
        takeover_enable(&world->leader);
    world->loses_database = seed % 5 >= 3;
    if (seed % 7 == 0)
        world->leader.removal_interval_ms = 20LL * SECOND_MS;
    world->network_delay_ms = WORLD_PICK(world, delays_ms);
    world->disk_delay_ms = 3 * WORLD_PICK(world, delays_ms);
    world->supervisor_delay_ms = WORLD_PICK(world, delays_ms);
    world->has_executors = world_one_in(world, 2);
    for (int64_t left = world_between(world, 1, MOST_HOSTS); left > 0; left--)
        host_create(world, random_host_resources(world));
    for (int64_t left = world_between(world, 1, MAX_SCHEDULERS); left > 0; left--)
        workload_add_framework(world);
    return world;
}

/* Returns a digest of all that crossed the network. */
static uint64_t run_seed(uint64_t seed)
{
    struct world *world = populate(seed);
    faults_start(world);
    while (world_ms(world) < FAULTY_MS) {
        workload_step(world);
        world_run(world, world_between(world, 0, 15 * SECOND_MS));
    }
    faults_stop(world);
    workload_wind_down(world);
    for (struct error left; check_at_rest(world, &left) < 0; world_run(world, 10 * SECOND_MS)) {
        REQUIRE(world, world_ms(world) < FAULTY_MS + MAX_RECOVERY_MS, "%s", left.text);
        if (world->leader.has_lost_state)
            workload_wind_down(world);
        sharing_wind_down(world);
        host_admin_wind_down(world);
    }
    uint64_t digest = world->digest;
    world_destroy(world);
    return digest;
}

START_TEST(seed)
{
    run_seed((uint64_t)_i);
}
END_TEST

/* Each of these seeds once found a bug. A change to the simulator's random choices makes them
 * ordinary seeds. */
static const uint64_t REGRESSION_SEEDS[] = { 1776,  1868,  3125,  5100,  5893,
                                             11112, 12423, 62894, 65811, 83714 };

START_TEST(a_regression_seed)
{
    run_seed(REGRESSION_SEEDS[_i]);
}
END_TEST

START_TEST(a_seed_decides_the_whole_run)
{
    uint64_t digest = run_seed(1);
    ck_assert_uint_ne(run_seed(2), digest);
    ck_assert_uint_eq(run_seed(1), digest);
}
END_TEST

TCase *chaos_tests(int first_seed, int count)
{
    TCase *tests = tcase_create("chaos");
    tcase_set_tags(tests, "seeds");
    tcase_set_timeout(tests, TEST_TIMEOUT_S);
    tcase_add_loop_test(tests, seed, first_seed, first_seed + count);
    return tests;
}

TCase *replay_tests(void)
{
    TCase *tests = tcase_create("replay");
    tcase_set_timeout(tests, TEST_TIMEOUT_S);
    tcase_add_test(tests, a_seed_decides_the_whole_run);
    tcase_add_loop_test(tests, a_regression_seed, 0, COUNT_OF(REGRESSION_SEEDS));
    return tests;
}
