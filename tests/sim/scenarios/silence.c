/* What the master does when many agents fall silent at once, and when a second agent presents the
 * id of the first. */
#include "tests/sim/scenarios/scenario.h"
#include "tests/sim/supervisor.h"

/* TIMEOUT_MS runs from a cut at 0 ms until the master has counted five missed pings. REREGISTER_MS
 * is how long it waits for agents after a restart. */
enum { TIMEOUT_MS = 90 * SECOND_MS, REREGISTER_MS = 2 * MINUTE_MS };

static const struct sim_task *tasks[MAX_HOSTS];

static void fill_hosts(size_t count)
{
    scene_begin(PLAIN, 0);
    for (size_t i = 0; i < count; i++) {
        if (i)
            host_create(scene.world, HOST_SIZE);
        pass(0);
        tasks[i] = launch(scene.first, HOST_SIZE, ENDLESS_MS);
    }
}

static void cut_off_hosts(size_t count, int64_t outage_ms)
{
    for (size_t i = 0; i < count; i++)
        cut_off(&scene.world->hosts[i].dialer, outage_ms);
}

static size_t count_lost(void)
{
    size_t lost = 0;
    for (size_t i = 0; i < scene.world->host_count; i++) {
        if (tasks[i]->told == TASK_LOST || !tasks[i]->running)
            lost++;
    }
    return lost;
}

static const char *warnings(void)
{
    return leader_warnings(&scene.world->leader);
}

static const struct {
    size_t agents;
    size_t silent;
    bool waits;
} silences[] = {
    { 2, 2, false }, { 3, 1, false }, { 3, 2, true }, { 4, 2, false }, { 5, 5, true }
};

START_TEST(the_master_waits_only_if_most_of_three_or_more_are_silent)
{
    fill_hosts(silences[_i].agents);
    cut_off_hosts(silences[_i].silent, DAY_MS);
    pass(TIMEOUT_MS + REREGISTER_MS - 1);
    ck_assert_uint_eq(count_lost(), silences[_i].waits ? 0 : silences[_i].silent);
    ck_assert_int_eq(strstr(warnings(), "suspects its own network") != NULL, silences[_i].waits);
    pass(1);
    ck_assert_uint_eq(count_lost(), silences[_i].silent);
    ck_assert_ptr_null(strstr(warnings(), "suspects"));
}
END_TEST

START_TEST(a_master_that_is_cut_off_for_100_seconds_loses_nothing)
{
    fill_hosts(3);
    cut_off_hosts(3, 100 * SECOND_MS);
    dialer_cut_off(&scene.first->dialer, 100 * SECOND_MS, 0, 30 * SECOND_MS);
    pass(100 * SECOND_MS + REDIAL_MS);
    ck_assert_str_eq(warnings(), "");
    pass(HOUR_MS);
    ck_assert_uint_eq(count_lost(), 0);
}
END_TEST

START_TEST(the_last_agent_to_return_has_the_whole_wait)
{
    fill_hosts(3);
    cut_off_hosts(3, 100 * SECOND_MS);
    cut_off(&scene.host->dialer, TIMEOUT_MS + REREGISTER_MS - REDIAL_MS);
    pass(HOUR_MS);
    ck_assert_uint_eq(count_lost(), 0);
}
END_TEST

START_TEST(agents_are_marked_unreachable_no_faster_than_the_rate_limit)
{
    fill_hosts(7);
    scene.world->leader.removal_interval_ms = MINUTE_MS;
    leader_crash(&scene.world->leader, 0);
    cut_off_hosts(3, REREGISTER_MS + 90 * SECOND_MS);
    pass(REREGISTER_MS + MINUTE_MS - 1);
    ck_assert_uint_eq(count_lost(), 1);
    ck_assert_ptr_nonnull(strstr(warnings(), "delays giving up 2 silent agents"));
    pass(1);
    ck_assert_uint_eq(count_lost(), 2);
    pass(HOUR_MS);
    ck_assert_uint_eq(count_lost(), 2);
}
END_TEST

static void expect_refused_copy(void)
{
    ck_assert_ptr_nonnull(scene.world->clone.refusal);
    ck_assert_ptr_nonnull(strstr(warnings(), "the one at 10.0.0.2:5051 was there first, and the "
                                             "one at " CLONE_IP ":5051 is refused"));
    ck_assert_uint_eq(count_lost(), 0);
}

START_TEST(a_copy_of_an_agent_is_refused_also_while_the_first_restarts)
{
    fill_hosts(1);
    clone_start(scene.host);
    pass(0);
    expect_refused_copy();
    host_crash(scene.host, MINUTE_MS);
    clone_start(scene.host);
    pass(MINUTE_MS + REDIAL_MS);
    expect_refused_copy();
    ck_assert_str_eq(agent_state(), "connected");
}
END_TEST

START_TEST(a_copy_that_reaches_a_new_master_first_is_refused)
{
    fill_hosts(1);
    leader_crash(&scene.world->leader, 0);
    cut_off(&scene.host->dialer, 4 * SECOND_MS);
    clone_start(scene.host);
    pass(10 * SECOND_MS);
    expect_refused_copy();
}
END_TEST

static const struct {
    const char *ip;
    bool is_half_open;
    int64_t wait_ms;
} restarts[] = {
    { "10.0.0.2", false, 0 },
    { "10.0.0.3", false, 0 },
    { "10.0.0.2", true, SECOND_MS },
    { "10.0.0.3", true, SECOND_MS },
};

START_TEST(a_true_restart_gets_in_within_a_second)
{
    fill_hosts(1);
    if (restarts[_i].is_half_open)
        dialer_cut_off(&scene.host->dialer, 0, 0, HOUR_MS);
    host_crash(scene.host, 0);
    scene.host->ip = restarts[_i].ip;
    scene.host->is_registered = false;
    pass(restarts[_i].wait_ms);
    ck_assert(scene.host->is_registered);
    ck_assert_str_eq(warnings(), "");
    ck_assert_uint_eq(count_lost(), 0);
}
END_TEST

/* No shim reports on the agent's task, and no master admits the agent. */
START_TEST(a_rebooted_agent_can_be_shut_down_without_a_master)
{
    fill_hosts(1);
    leader_crash(&scene.world->leader, DAY_MS);
    host_reboot(scene.host, 0);
    supervisor_orphan_all(scene.host, true);
    pass(0);
    node_shut_down(host_feed(scene.host), host_now(scene.host));
    pass(0);
    ck_assert_ptr_null(scene.host->core);
}
END_TEST

TCase *silence_scenarios(void)
{
    TCase *tests = scenario_tcase("silence");
    tcase_add_loop_test(tests, the_master_waits_only_if_most_of_three_or_more_are_silent, 0,
                        COUNT_OF(silences));
    tcase_add_test(tests, a_master_that_is_cut_off_for_100_seconds_loses_nothing);
    tcase_add_test(tests, the_last_agent_to_return_has_the_whole_wait);
    tcase_add_test(tests, agents_are_marked_unreachable_no_faster_than_the_rate_limit);
    tcase_add_test(tests, a_copy_of_an_agent_is_refused_also_while_the_first_restarts);
    tcase_add_test(tests, a_copy_that_reaches_a_new_master_first_is_refused);
    tcase_add_loop_test(tests, a_true_restart_gets_in_within_a_second, 0, COUNT_OF(restarts));
    tcase_add_test(tests, a_rebooted_agent_can_be_shut_down_without_a_master);
    return tests;
}
