/* Bad hosts and bad work, under the default policy. Ten hosts have four slots each. */
#include <stdio.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "tests/sim/scenarios/scenario.h"
#include "tests/sim/task_array.h"

enum { HOSTS = 10, SLOTS = 4, TASKS = 1000, TASK_MS = 500, MOST_FAILURES = 25 };

static void build(size_t host_count)
{
    scene = (struct scene){ .world = world_create(SCENARIO_SEED) };
    for (size_t i = 0; i < host_count; i++)
        host_create(scene.world, HOST_SIZE);
    scene.host = scene.world->hosts;
    pass(0);
}

/* Builds a world for a scenario that is too long to be checked step by step. */
static void build_unchecked(size_t host_count)
{
    build(host_count);
    scene.world->skips_invariants = true;
}

static void restart_master(void)
{
    leader_crash(&scene.world->leader, 0);
    pass(2 * SECOND_MS);
}

static struct task_array *start(struct task_array settings)
{
    settings.duration_ms = settings.duration_ms ? settings.duration_ms : TASK_MS;
    return task_array_start(scene.world, settings);
}

static const Listing *entries(bool current_only)
{
    return leader_list(&scene.world->leader, LIST_REQUEST_KIND_BLACKLIST, current_only,
                       &scene.world->arena);
}

static size_t blacklisted(void)
{
    return entries(true)->n_blacklist;
}

static size_t ever_blacklisted(void)
{
    return entries(false)->n_blacklist;
}

static size_t blacklisted_for_everyone(void)
{
    const Listing *listing = entries(false);
    size_t count = 0;
    for (size_t i = 0; i < listing->n_blacklist; i++) {
        if (text_equal(listing->blacklist[i]->scope, "cluster"))
            count++;
    }
    return count;
}

static size_t running_on(const struct host *host)
{
    return host->processes.count;
}

/* A framework that holds every offer sees how much can be had. */
static void require_whole_capacity(void)
{
    for (size_t i = 0; i < scene.world->scheduler_count; i++) {
        struct task_array *array = scene.world->schedulers[i].array;
        array->wanted = array->succeeded + array->running;
        array->failing_percent = 0;
        array->refuse_s = DAY_MS / (double)SECOND_MS;
    }
    /* The longest task may yet fail, and be followed by another as long. */
    pass(2LL * HOUR_MS);
    struct task_array *filler =
        start((struct task_array){ .wanted = HOSTS * SLOTS, .duration_ms = ENDLESS_MS });
    pass(SECOND_MS);
    ck_assert_uint_eq(filler->running, HOSTS * SLOTS);
    ck_assert_uint_eq(blacklisted(), 0);
}

static struct task_array *run_beside_a_black_hole(enum flaw flaw, bool automatic)
{
    build_unchecked(HOSTS);
    scene.world->leader.policy.automatic = automatic;
    restart_master();
    scene.host->flaw = flaw;
    int64_t began_ms = world_ms(scene.world);
    struct task_array *array =
        start((struct task_array){ .wanted = TASKS, .in_executors = flaw != FAILS_TASKS });
    pass(flaw == EXECUTORS_HANG ? 2 * MINUTE_MS : MINUTE_MS);
    static const char *const descriptions[] = {
        [FAILS_TASKS] = "fails every task",
        [EXECUTORS_EXIT] = "has executors that exit",
        [EXECUTORS_HANG] = "has executors that hang",
    };
    printf("1 of %d hosts %s, blacklist %s: %zu failures; %zu of %d done after %.1f s\n", HOSTS,
           descriptions[flaw], automatic ? "on" : "off", array->failed, array->succeeded, TASKS,
           (double)(array->finished_ms - began_ms) / SECOND_MS);
    return array;
}

static const enum flaw quick_flaws[] = { FAILS_TASKS, EXECUTORS_EXIT };

START_TEST(a_black_hole_is_listed_and_returns_once_repaired)
{
    struct task_array *array = run_beside_a_black_hole(quick_flaws[_i], true);
    ck_assert_uint_eq(array->succeeded, TASKS);
    ck_assert_uint_le(array->failed, MOST_FAILURES);
    ck_assert_uint_eq(ever_blacklisted(), 1);
    const EntryView *entry = entries(true)->blacklist[0];
    ck_assert_str_eq(entry->hostname, scene.host->name);
    ck_assert_str_eq(entry->scope, "framework");
    ck_assert_ptr_nonnull(strstr(entry->evidence, "a task succeeded on"));

    scene.host->flaw = NO_FLAW;
    size_t failed = array->failed;
    array->wanted = ENDLESS;
    pass(10 * SECOND_MS);
    unsigned started = scene.host->started_tasks;
    pass(10 * TASK_MS);
    ck_assert_uint_eq(scene.host->started_tasks - started, 10 * SLOTS);
    ck_assert_uint_eq(array->failed, failed);
}
END_TEST

START_TEST(without_the_blacklist_a_black_hole_swallows_the_queue)
{
    ck_assert_uint_gt(run_beside_a_black_hole(quick_flaws[_i], false)->failed, TASKS);
    ck_assert_uint_eq(ever_blacklisted(), 0);
}
END_TEST

START_TEST(executors_that_hang_cost_few_tasks)
{
    const struct task_array *array = run_beside_a_black_hole(EXECUTORS_HANG, true);
    ck_assert_uint_eq(array->succeeded, TASKS);
    ck_assert_uint_le(array->failed, MOST_FAILURES);
}
END_TEST

static const struct {
    enum flaw flaw;
    int64_t within_ms;
} lone_executors[] = {
    { FAILS_TASKS, 100 },
    { EXECUTORS_EXIT, 100 },
    { EXECUTORS_HANG, MINUTE_MS + 100 },
};

/* Like Spark, the framework refuses for two minutes whatever it has no use for. */
START_TEST(a_lone_executor_soon_runs_on_another_host)
{
    build_unchecked(HOSTS);
    struct task_array *array =
        start((struct task_array){ .wanted = 1,
                                   .duration_ms = ENDLESS_MS,
                                   .in_executors = true,
                                   .refuse_s = 120,
                                   .first_host_flaw = lone_executors[_i].flaw });
    pass(lone_executors[_i].within_ms);
    ck_assert_uint_ge(array->failed, 1);
    ck_assert_uint_le(array->failed, 3);
    unsigned elsewhere = 0;
    for (size_t i = 0; i < HOSTS; i++) {
        if (!scene.world->hosts[i].flaw)
            elsewhere += scene.world->hosts[i].started_tasks;
    }
    ck_assert_uint_eq(elsewhere, 1);
}
END_TEST

START_TEST(work_that_fails_everywhere_lists_nothing)
{
    build_unchecked(HOSTS);
    struct task_array *broken = start((struct task_array){
        .wanted = ENDLESS, .duration_ms = FLAWED_RUN_MS, .failing_percent = 100 });
    pass(SECOND_MS);
    struct task_array *sound = start((struct task_array){ .wanted = TASKS });
    pass(MINUTE_MS);
    ck_assert_uint_eq(sound->succeeded, TASKS);
    ck_assert_uint_eq(sound->scheduler->rescinds, 0);
    ck_assert_uint_eq(ever_blacklisted(), 0);
    /* The broken framework's back-offs stay short: every host is tried again within half a second.
     */
    size_t failed = broken->failed;
    pass(500);
    ck_assert_uint_ge(broken->failed - failed, HOSTS * SLOTS);
}
END_TEST

START_TEST(work_that_begins_to_fail_everywhere_leaves_nothing_listed)
{
    build_unchecked(HOSTS);
    struct task_array *array = start((struct task_array){ .wanted = ENDLESS, .varies = true });
    pass(5 * SECOND_MS);
    array->failing_percent = 100;
    array->duration_ms = FLAWED_RUN_MS;
    pass(5 * SECOND_MS);
    ck_assert_uint_eq(blacklisted(), 0);
}
END_TEST

/* Returns the share of the slots' time in which they were idle. The framework always has work, and
 * nothing else takes any time. */
static double lost_share(int64_t duration_ms, int64_t task_ms)
{
    int64_t busy_ms = 0;
    struct task_array *array = start((struct task_array){
        .wanted = ENDLESS, .duration_ms = task_ms, .varies = true, .failing_percent = 5 });
    pass(duration_ms);
    for (size_t i = 0; i < HOSTS; i++)
        busy_ms += scene.world->hosts[i].busy_ms;
    LIST_EACH (task, &array->scheduler->tasks, struct sim_task, link)
        busy_ms -= MAX(task->launched_ms + task->duration_ms - world_ms(scene.world), 0);
    double lost = 1 - (double)busy_ms / ((double)duration_ms * HOSTS * SLOTS);
    printf(
        "%s with 5%% of tasks failing: %zu of %zu failed, %zu entries, %.4f%% of host time lost\n",
        format_duration(duration_ms).text, array->failed, array->scheduler->tasks.count,
        ever_blacklisted(), 100 * lost);
    return lost;
}

static const struct {
    int64_t duration_ms;
    int64_t task_ms;
} random_failures[] = { { 30LL * DAY_MS, 20 * MINUTE_MS }, { 10 * MINUTE_MS, TASK_MS } };

START_TEST(random_failures_cost_next_to_nothing)
{
    build_unchecked(HOSTS);
    /* A month of pings would be most of the work, and they decide nothing here. */
    scene.world->leader.ping_ms = HOUR_MS;
    for (size_t i = 0; i < HOSTS; i++)
        scene.world->hosts[i].dialer.silence_ms = DAY_MS;
    restart_master();
    ck_assert_double_lt(lost_share(random_failures[_i].duration_ms, random_failures[_i].task_ms),
                        0.001);
    require_whole_capacity();
}
END_TEST

START_TEST(a_hasty_policy_would_cost_much)
{
    build_unchecked(HOSTS);
    scene.world->leader.policy.failures = 2;
    restart_master();
    ck_assert_double_gt(lost_share(MINUTE_MS, TASK_MS), 0.01);
}
END_TEST

START_TEST(the_cap_holds_when_half_the_hosts_go_bad)
{
    build_unchecked(HOSTS);
    struct task_array *array = start((struct task_array){ .wanted = ENDLESS });
    start((struct task_array){ .wanted = ENDLESS });
    start((struct task_array){ .wanted = ENDLESS });
    pass(SECOND_MS);
    for (size_t i = 0; i < HOSTS / 2; i++)
        scene.world->hosts[i].flaw = FAILS_TASKS;
    size_t most = 0;
    for (int step = 0; step < 300; step++) {
        pass(TASK_MS);
        struct map hosts = { 0 };
        const Listing *listing = entries(true);
        for (size_t i = 0; i < listing->n_blacklist; i++)
            map_put(&hosts, listing->blacklist[i]->hostname, listing->blacklist[i]);
        most = MAX(most, hosts.count);
        map_free(&hosts);
    }
    ck_assert_uint_eq(most, HOSTS / 5);
    ck_assert_ptr_nonnull(strstr(entries(true)->warning, "cover 2 of 10 hosts"));
    ck_assert_uint_gt(array->succeeded, TASKS);
}
END_TEST

START_TEST(timeouts_double_up_to_an_hour_and_each_return_costs_few_tasks)
{
    static const int minutes[] = { 1, 2, 4, 8, 16, 32, 60, 60 };
    build_unchecked(2);
    scene.host->flaw = FAILS_TASKS;
    struct task_array *array =
        start((struct task_array){ .wanted = ENDLESS, .duration_ms = 5 * SECOND_MS });
    pass(30 * SECOND_MS);
    size_t failed = array->failed;
    restart_master();
    pass(3 * HOUR_MS);
    const Listing *history = entries(false);
    ck_assert_uint_eq(history->n_blacklist, COUNT_OF(minutes));
    for (size_t i = 0; i < COUNT_OF(minutes); i++) {
        const EntryView *entry = history->blacklist[i];
        ck_assert_double_eq_tol(entry->expires_time - entry->listed_time, minutes[i] * 60, 0.01);
    }
    ck_assert_uint_le(array->failed - failed, 5 * COUNT_OF(minutes));
}
END_TEST

START_TEST(a_returning_host_gets_one_task_until_one_succeeds)
{
    build(2);
    scene.host->flaw = FAILS_TASKS;
    start((struct task_array){ .wanted = ENDLESS, .duration_ms = 3 * SECOND_MS });
    while (!blacklisted())
        pass(100);
    scene.host->flaw = NO_FLAW;
    pass(MINUTE_MS + SECOND_MS);
    ck_assert_uint_eq(running_on(scene.host), 1);
    pass(3 * SECOND_MS);
    ck_assert_uint_eq(running_on(scene.host), SLOTS);
}
END_TEST

START_TEST(a_bystander_s_decline_does_not_end_the_small_offers)
{
    build(2);
    start((struct task_array){ .wanted = 0, .refuse_s = 3600 });
    node_set_host_health(host_feed(scene.host), NULL, "has a read-only disk");
    pass(SECOND_MS);
    node_set_host_health(host_feed(scene.host), NULL, NULL);
    start((struct task_array){ .wanted = 0, .refuse_s = 3600 });
    pass(MINUTE_MS);
    start((struct task_array){ .wanted = ENDLESS, .duration_ms = 3 * SECOND_MS });
    pass(SECOND_MS);
    ck_assert_uint_eq(running_on(scene.host), 1);
}
END_TEST

START_TEST(probation_survives_a_restart)
{
    build_unchecked(2);
    scene.host->flaw = FAILS_TASKS;
    struct task_array *array = start((struct task_array){ .wanted = ENDLESS, .duration_ms = 100 });
    pass(10 * SECOND_MS);
    array->wanted = array->succeeded + array->running;
    pass(MINUTE_MS);
    restart_master();
    size_t failed = array->failed;
    array->wanted = ENDLESS;
    pass(10 * SECOND_MS);
    ck_assert_uint_eq(blacklisted(), 1);
    ck_assert_uint_le(array->failed - failed, SLOTS); /* one offer */
}
END_TEST

START_TEST(a_host_is_not_listed_if_no_other_could_take_the_work)
{
    build_unchecked(1);
    struct host *other = host_create(scene.world, _i ? HOST_SIZE : "cpus:1;mem:1024");
    scene.first = join();
    pass(SECOND_MS);
    while (!text_equal(LIST_HEAD_OF(&scene.first->offers, struct held_offer, link)->offer->hostname,
                       other->name))
        decline(scene.first, 0);
    launch(scene.first, SLOT, ENDLESS_MS);
    node_set_host_health(host_feed(other), _i ? "has a full disk" : NULL, NULL);
    scene.host->flaw = FAILS_TASKS;
    pass(MINUTE_MS);
    for (int failures = 0; failures < 9; failures++) {
        time_to_offers(scene.first, 1);
        ck_assert(scheduler_launch(scene.first, scheduler_add_task(scene.first, HOST_SIZE, 1), 0));
        pass(3 * SECOND_MS);
    }
    ck_assert_uint_eq(ever_blacklisted(), 0);
    ck_assert_ptr_nonnull(strstr(entries(true)->warning, "the last host"));
}
END_TEST

START_TEST(work_that_keeps_running_elsewhere_is_evidence_too)
{
    build_unchecked(2);
    scene.host->flaw = FAILS_TASKS;
    start((struct task_array){ .wanted = 2 * SLOTS, .duration_ms = ENDLESS_MS });
    pass(9 * SECOND_MS);
    ck_assert_uint_eq(blacklisted(), 0);
    pass(4 * SECOND_MS);
    ck_assert_uint_eq(blacklisted(), 1);
    ck_assert_ptr_nonnull(strstr(entries(true)->blacklist[0]->evidence, "a task has run for"));
}
END_TEST

START_TEST(failures_age_out)
{
    build_unchecked(2);
    scene.world->leader.policy.window_ms = _i ? 5 * SECOND_MS : 10 * MINUTE_MS;
    restart_master();
    scene.first = join();
    ck_assert(
        scheduler_launch(scene.first, scheduler_add_task(scene.first, HOST_SIZE, ENDLESS_MS), 0));
    pass(MINUTE_MS);
    scene.world->hosts[0].flaw = scene.world->hosts[1].flaw = FAILS_TASKS;
    for (int failures = 0; failures < 5; failures++) {
        time_to_offers(scene.first, 1);
        ck_assert(scheduler_launch(scene.first, scheduler_add_task(scene.first, HOST_SIZE, 1), 0));
        pass(6 * SECOND_MS);
    }
    ck_assert_uint_eq(ever_blacklisted(), _i ? 0 : 1);
}
END_TEST

static const struct {
    enum identity_kind kind;
    const char *owners[MAX_SCHEDULERS];
    bool takes_it_from_everyone;
} reporters[] = {
    { IDENTITY_USER, { "ann", "ben", "cat" }, true },
    { IDENTITY_USER, { "ann", "ben", "ann", "ben" }, false },
    { IDENTITY_ANONYMOUS, { ANONYMOUS_NAME, ANONYMOUS_NAME, ANONYMOUS_NAME }, false },
};

START_TEST(only_several_users_take_a_host_from_everyone)
{
    build_unchecked(HOSTS);
    scene.host->flaw = FAILS_TASKS;
    size_t count = 0;
    for (; count < MAX_SCHEDULERS && reporters[_i].owners[count]; count++)
        scheduler_set_owner(start((struct task_array){ .wanted = ENDLESS })->scheduler,
                            identity_of(reporters[_i].kind, reporters[_i].owners[count]));
    pass(30 * SECOND_MS);
    ck_assert_uint_eq(blacklisted_for_everyone(), reporters[_i].takes_it_from_everyone);
    ck_assert_uint_eq(blacklisted(), reporters[_i].takes_it_from_everyone ? count + 1 : count);
}
END_TEST

START_TEST(a_fault_lists_a_host_for_as_long_as_it_is_reported)
{
    build(2);
    scene.first = join();
    node_set_host_health(host_feed(scene.host), NULL, "has a read-only disk");
    pass(0);
    ck_assert_uint_eq(scene.first->offers.count, 1);
    pass(2 * MINUTE_MS);
    ck_assert_uint_eq(blacklisted_for_everyone(), 2);
    node_set_host_health(host_feed(scene.host), NULL, NULL);
    pass(MINUTE_MS);
    ck_assert_uint_eq(blacklisted(), 0);
    ck_assert_uint_ge(scene.first->offers.count, 2);
}
END_TEST

START_TEST(the_last_host_is_never_listed)
{
    build(2);
    for (size_t i = 0; i < 2; i++)
        node_set_host_health(host_feed(&scene.world->hosts[i]), NULL, "has a read-only disk");
    pass(SECOND_MS);
    ck_assert_uint_eq(blacklisted(), 1);
    ck_assert_ptr_nonnull(strstr(entries(true)->warning, "the last host"));
    /* The entry is also lifted once its host is the last one left. */
    host_crash(&scene.world->hosts[1], HOUR_MS);
    pass(3 * MINUTE_MS);
    ck_assert_uint_eq(blacklisted(), 0);
}
END_TEST

static void flap_agent(void)
{
    host_crash(scene.host, SECOND_MS);
}

static void stop_agent(void)
{
    node_announce_stop(host_feed(scene.host));
    pass(0);
    host_crash(scene.host, SECOND_MS);
}

static void pause_master(void)
{
    leader_pause(&scene.world->leader, 80 * SECOND_MS);
}

static void (*const disturbances[])(void) = { flap_agent, stop_agent, restart_master,
                                              pause_master };

START_TEST(only_the_agent_s_own_flapping_counts)
{
    build(2);
    for (int round = 0; round < 6; round++) {
        disturbances[_i]();
        pass(85 * SECOND_MS);
    }
    ck_assert_int_eq(blacklisted_for_everyone() > 0, disturbances[_i] == flap_agent);
}
END_TEST

TCase *long_scenarios(void)
{
    TCase *tests = scenario_tcase("long");
    tcase_set_tags(tests, "long");
    tcase_set_timeout(tests, 5 * TEST_TIMEOUT_S);
    tcase_add_loop_test(tests, random_failures_cost_next_to_nothing, 0, COUNT_OF(random_failures));
    return tests;
}

TCase *blacklist_scenarios(void)
{
    TCase *tests = scenario_tcase("blacklist");
    tcase_set_timeout(tests, 5 * TEST_TIMEOUT_S);
    tcase_add_loop_test(tests, a_black_hole_is_listed_and_returns_once_repaired, 0,
                        COUNT_OF(quick_flaws));
    tcase_add_loop_test(tests, without_the_blacklist_a_black_hole_swallows_the_queue, 0,
                        COUNT_OF(quick_flaws));
    tcase_add_test(tests, executors_that_hang_cost_few_tasks);
    tcase_add_loop_test(tests, a_lone_executor_soon_runs_on_another_host, 0,
                        COUNT_OF(lone_executors));
    tcase_add_test(tests, work_that_fails_everywhere_lists_nothing);
    tcase_add_test(tests, work_that_begins_to_fail_everywhere_leaves_nothing_listed);
    tcase_add_test(tests, a_hasty_policy_would_cost_much);
    tcase_add_test(tests, the_cap_holds_when_half_the_hosts_go_bad);
    tcase_add_test(tests, timeouts_double_up_to_an_hour_and_each_return_costs_few_tasks);
    tcase_add_test(tests, a_returning_host_gets_one_task_until_one_succeeds);
    tcase_add_test(tests, a_bystander_s_decline_does_not_end_the_small_offers);
    tcase_add_test(tests, probation_survives_a_restart);
    tcase_add_loop_test(tests, a_host_is_not_listed_if_no_other_could_take_the_work, 0, 2);
    tcase_add_test(tests, work_that_keeps_running_elsewhere_is_evidence_too);
    tcase_add_loop_test(tests, failures_age_out, 0, 2);
    tcase_add_loop_test(tests, only_several_users_take_a_host_from_everyone, 0,
                        COUNT_OF(reporters));
    tcase_add_test(tests, a_fault_lists_a_host_for_as_long_as_it_is_reported);
    tcase_add_test(tests, the_last_host_is_never_listed);
    tcase_add_loop_test(tests, only_the_agent_s_own_flapping_counts, 0, COUNT_OF(disturbances));
    return tests;
}
