/* How long the master waits for disconnected agents and frameworks, and what it does then. */
#include "tests/sim/scenarios/scenario.h"
#include "tests/sim/takeover.h"

static void expect_removal_after(int64_t grace_ms, const struct sim_task *task)
{
    pass(grace_ms - 1);
    ck_assert_str_eq(first_framework_state(), "disconnected");
    ck_assert(task->running);
    pass(1);
    ck_assert_str_eq(first_framework_state(), "removed");
    ck_assert(!task->running);
}

static const struct {
    double failover_s;
    int64_t after_break_ms;
    int64_t after_restart_ms;
} graces[] = {
    { 0, 10 * SECOND_MS, 10 * MINUTE_MS },
    { 60, MINUTE_MS, 10 * MINUTE_MS },
    { 3600, HOUR_MS, HOUR_MS },
};

START_TEST(a_broken_connection_leaves_at_least_10_seconds)
{
    scene_begin(PLAIN, graces[_i].failover_s);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    cut_off(&scene.first->dialer, DAY_MS);
    expect_removal_after(graces[_i].after_break_ms, task);
}
END_TEST

START_TEST(a_master_restart_leaves_at_least_10_minutes)
{
    scene_begin(PLAIN, graces[_i].failover_s);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    leader_crash(&scene.world->leader, 0);
    cut_off(&scene.first->dialer, DAY_MS);
    expect_removal_after(graces[_i].after_restart_ms, task);
}
END_TEST

START_TEST(goodbye_leaves_no_grace)
{
    scene_begin(PLAIN, 0);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    scheduler_leave(scene.first, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    pass(0);
    ck_assert_str_eq(first_framework_state(), "removed");
    ck_assert(!task->running);
}
END_TEST

static const struct sim_task *launch_attached(void)
{
    scene_begin(PLAIN, 0);
    driver_attach(scene.first->driver, MSG(Attachment));
    cut_off(&scene.first->dialer, 0);
    pass(REDIAL_MS);
    return launch(scene.first, SMALL_TASK, ENDLESS_MS);
}

START_TEST(a_broken_connection_leaves_an_attached_framework_10_minutes)
{
    const struct sim_task *task = launch_attached();
    cut_off(&scene.first->dialer, DAY_MS);
    expect_removal_after(10 * MINUTE_MS, task);
}
END_TEST

START_TEST(goodbye_leaves_an_attached_framework_no_grace)
{
    const struct sim_task *task = launch_attached();
    scheduler_leave(scene.first, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    pass(0);
    ck_assert_str_eq(first_framework_state(), "removed");
    ck_assert(!task->running);
}
END_TEST

START_TEST(a_late_subscription_of_its_own_does_not_end_a_scheduler)
{
    scene_begin(PLAIN, 0);
    struct scheduler *scheduler = scene.first;
    FrameworkID *id = BORROW(driver_framework_id(scheduler->driver));
    FrameworkInfo *info = MSG(FrameworkInfo, .user = "", .name = scheduler->name, .id = id);
    SchedulerCall *call = CALL(SUBSCRIBE, .framework_id = id,
                               .subscribe = MSG(SchedulerCallSubscribe, .framework_info = info));
    struct socket *abandoned = socket_create(scene.world, scheduler->name, NULL, NULL);
    leader_accept(&scene.world->leader, abandoned, &scheduler->dialer.identity);
    socket_send(abandoned,
                FRAME(CALL, .call = MSG(FrameworkCall, .call = call,
                                        .instance = scheduler->instance, SET(resume, true))));
    socket_close(abandoned);
    pass(REDIAL_MS);
    ck_assert(driver_is_subscribed(scheduler->driver));
}
END_TEST

/* The outage begins just before a ping, so that the first ping is missed at once. */
static const struct sim_task *lose_agent_of_a_task(enum awareness awareness)
{
    scene_begin(awareness, 0);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    pass(15 * SECOND_MS - 1);
    cut_off(&scene.host->dialer, 2 * MINUTE_MS);
    pass(75 * SECOND_MS);
    ck_assert_str_eq(agent_state(), "disconnected");
    ck_assert_int_eq(task->told, TASK_RUNNING);
    pass(1);
    ck_assert_str_eq(agent_state(), "unreachable");
    return task;
}

START_TEST(a_lost_task_is_killed_when_its_agent_returns)
{
    const struct sim_task *task = lose_agent_of_a_task(PLAIN);
    ck_assert_int_eq(task->told, TASK_LOST);
    ck_assert(task->running);
    pass(MINUTE_MS);
    ck_assert_str_eq(agent_state(), "connected");
    ck_assert(!task->running);
}
END_TEST

START_TEST(a_partition_aware_task_comes_back)
{
    const struct sim_task *task = lose_agent_of_a_task(PARTITION_AWARE);
    ck_assert_int_eq(task->told, TASK_UNREACHABLE);
    pass(MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_RUNNING);
    ck_assert(task->running);
}
END_TEST

/* The next scheduler has no ledger, so it asks nothing. In the second round, another master leads.
 */
START_TEST(the_update_that_a_task_is_back_outlasts_the_master)
{
    const struct sim_task *task = lose_agent_of_a_task(PARTITION_AWARE);
    pass(40 * SECOND_MS);
    cut_off(&scene.first->dialer, 9 * SECOND_MS);
    pass(5 * SECOND_MS + REDIAL_MS);
    ck_assert_str_eq(agent_state(), "connected");
    if (_i)
        takeover_enable(&scene.world->leader);
    else
        leader_crash(&scene.world->leader, 0);
    scheduler_fail_over(scene.first);
    ck_assert_int_eq(task->told, TASK_UNREACHABLE);
    pass(10 * SECOND_MS);
    ck_assert_int_eq(task->told, TASK_RUNNING);
}
END_TEST

START_TEST(a_paused_master_marks_no_agent_unreachable)
{
    scene_begin(PLAIN, HOUR_MS / (double)SECOND_MS);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    leader_crash(&scene.world->leader, 0);
    cut_off(&scene.host->dialer, 30 * MINUTE_MS + 10 * SECOND_MS);
    leader_pause(&scene.world->leader, 30 * MINUTE_MS);
    pass(HOUR_MS);
    ck_assert_str_eq(agent_state(), "connected");
    ck_assert_int_eq(task->told, TASK_RUNNING);
    ck_assert(task->running);
}
END_TEST

START_TEST(an_update_is_resent_after_10_seconds_doubling)
{
    static const int64_t waits_s[] = { 10, 20, 40, 80, 160, 320, 600, 600 };
    scene_begin(PLAIN, 0);
    driver_use_explicit_acknowledgements(scene.first->driver);
    scheduler_launch(scene.first, scheduler_add_task(scene.first, SMALL_TASK, ENDLESS_MS), 0);
    for (unsigned i = 0; i < COUNT_OF(waits_s); i++) {
        pass(waits_s[i] * SECOND_MS - 1);
        ck_assert_uint_eq(scene.host->statuses_sent, i + 1);
        pass(1);
        ck_assert_uint_eq(scene.host->statuses_sent, i + 2);
    }
}
END_TEST

START_TEST(the_last_acknowledgement_waits_for_the_commit)
{
    scene_begin(PLAIN, 0);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, SECOND_MS);
    unsigned acks = scene.host->acks_received;
    scene.world->leader.disk.stalled_until_ms = 5 * SECOND_MS;
    pass(5 * SECOND_MS - 1);
    ck_assert_int_eq(task->told, TASK_FINISHED);
    ck_assert_uint_eq(scene.host->acks_received, acks);
    pass(1);
    ck_assert_uint_eq(scene.host->acks_received, acks + 1);
    ck_assert_uint_eq(disk_count(&scene.host->disk, "runs"), 0);
}
END_TEST

/* The successor has no ledger, so it asks nothing. */
START_TEST(the_masters_own_update_awaits_the_framework_across_a_restart)
{
    scene_begin(PLAIN, HOUR_MS / (double)SECOND_MS);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    cut_off(&scene.first->dialer, 3 * MINUTE_MS);
    cut_off(&scene.host->dialer, DAY_MS);
    pass(2 * MINUTE_MS);
    leader_crash(&scene.world->leader, 0);
    scheduler_fail_over(scene.first);
    ck_assert_int_eq(task->told, TASK_RUNNING);
    pass(MINUTE_MS + REDIAL_MS);
    ck_assert_int_eq(task->told, TASK_LOST);
}
END_TEST

START_TEST(a_launch_that_died_with_the_master_ends_when_its_agent_returns)
{
    scene_begin(PARTITION_AWARE, 0);
    struct sim_task *task = scheduler_add_task(scene.first, SMALL_TASK, ENDLESS_MS);
    scheduler_launch(scene.first, task, 0);
    leader_crash(&scene.world->leader, 0);
    cut_off(&scene.host->dialer, 3 * MINUTE_MS);
    pass(3 * MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_UNREACHABLE);
    pass(REDIAL_MS);
    ck_assert_int_eq(task->told, TASK_GONE);
    ck_assert_int_eq(task->phase, PHASE_WAITING);
}
END_TEST

START_TEST(a_kill_of_a_task_that_the_master_forgot_awaits_its_agent)
{
    scene_begin(PARTITION_AWARE, 0);
    scene.world->leader.disk.stalled_until_ms = DAY_MS;
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    leader_crash(&scene.world->leader, 0);
    cut_off(&scene.host->dialer, 3 * MINUTE_MS);
    scheduler_kill(scene.first, task);
    pass(3 * MINUTE_MS + REDIAL_MS);
    ck_assert_int_eq(task->told, TASK_KILLED);
}
END_TEST

TCase *outage_scenarios(void)
{
    TCase *tests = scenario_tcase("outages");
    tcase_add_loop_test(tests, a_broken_connection_leaves_at_least_10_seconds, 0, COUNT_OF(graces));
    tcase_add_loop_test(tests, a_master_restart_leaves_at_least_10_minutes, 0, COUNT_OF(graces));
    tcase_add_test(tests, goodbye_leaves_no_grace);
    tcase_add_test(tests, a_broken_connection_leaves_an_attached_framework_10_minutes);
    tcase_add_test(tests, goodbye_leaves_an_attached_framework_no_grace);
    tcase_add_loop_test(tests, the_update_that_a_task_is_back_outlasts_the_master, 0, 2);
    tcase_add_test(tests, a_late_subscription_of_its_own_does_not_end_a_scheduler);
    tcase_add_test(tests, a_lost_task_is_killed_when_its_agent_returns);
    tcase_add_test(tests, a_partition_aware_task_comes_back);
    tcase_add_test(tests, a_paused_master_marks_no_agent_unreachable);
    tcase_add_test(tests, an_update_is_resent_after_10_seconds_doubling);
    tcase_add_test(tests, the_last_acknowledgement_waits_for_the_commit);
    tcase_add_test(tests, the_masters_own_update_awaits_the_framework_across_a_restart);
    tcase_add_test(tests, a_launch_that_died_with_the_master_ends_when_its_agent_returns);
    tcase_add_test(tests, a_kill_of_a_task_that_the_master_forgot_awaits_its_agent);
    return tests;
}
