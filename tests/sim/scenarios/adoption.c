/* A master whose database is lost, or is an old copy. The invariants fail any scenario in which a
 * task that has run is called never started. */
#include "tests/sim/scenarios/scenario.h"

enum { REREGISTER_MS = 2 * MINUTE_MS, HOUR_S = 3600 };

static struct leader *leader(void)
{
    return &scene.world->leader;
}

/* The backup knows the framework and the first host, and the task runs on a second. */
static struct sim_task *launch_on_a_new_host(int64_t duration_ms)
{
    scene_begin(PLAIN, 0);
    leader_back_up(leader());
    decline(scene.first, HOUR_S);
    scene.host = host_create(scene.world, HOST_SIZE);
    pass(0);
    return launch(scene.first, SMALL_TASK, duration_ms);
}

START_TEST(a_framework_that_asks_before_the_agent_is_back_keeps_its_task)
{
    const struct sim_task *task = launch_on_a_new_host(3 * MINUTE_MS);
    leader_lose_database(leader(), _i, 0);
    cut_off(&scene.host->dialer, REREGISTER_MS - 2 * REDIAL_MS);
    pass(REREGISTER_MS + REDIAL_MS);
    ck_assert_int_eq(task->told, TASK_RUNNING);
    pass(MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_FINISHED);
}
END_TEST

START_TEST(an_adopted_task_waits_10_minutes_for_its_framework)
{
    const struct sim_task *task = launch_on_a_new_host(ENDLESS_MS);
    leader_lose_database(leader(), _i, 0);
    cut_off(&scene.first->dialer, DAY_MS);
    pass(10 * MINUTE_MS - 1);
    ck_assert(task->running);
    pass(REDIAL_MS);
    ck_assert(!task->running);
}
END_TEST

START_TEST(an_adopted_end_is_not_acknowledged_for_its_framework)
{
    const struct sim_task *task = launch_on_a_new_host(MINUTE_MS);
    leader_lose_database(leader(), _i, 2 * MINUTE_MS);
    cut_off(&scene.first->dialer, 11 * MINUTE_MS);
    pass(11 * MINUTE_MS);
    ck_assert_uint_eq(disk_count(&scene.host->disk, "runs"), 1);
    pass(REDIAL_MS);
    ck_assert_int_eq(task->told, TASK_FINISHED);
    ck_assert_uint_eq(disk_count(&scene.host->disk, "runs"), 0);
}
END_TEST

START_TEST(a_task_whose_unknown_agent_is_too_late_is_lost_and_then_killed)
{
    const struct sim_task *task = launch_on_a_new_host(ENDLESS_MS);
    leader_lose_database(leader(), _i, 0);
    cut_off(&scene.host->dialer, 2 * REREGISTER_MS);
    pass(REREGISTER_MS);
    ck_assert_int_eq(task->told, TASK_LOST);
    leader_crash(leader(), 0);
    pass(REREGISTER_MS + REDIAL_MS);
    ck_assert(!task->running);
}
END_TEST

START_TEST(a_lost_task_of_a_forgotten_agent_is_killed)
{
    scene_begin(PLAIN, 0);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, ENDLESS_MS);
    cut_off(&scene.host->dialer, 10 * MINUTE_MS);
    pass(9 * MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_LOST);
    ck_assert_uint_eq(disk_count(&leader()->disk, "agents"), 0);
    leader_crash(leader(), 0);
    disk_drop_table(&leader()->disk, "tasks");
    pass(MINUTE_MS + REDIAL_MS);
    ck_assert(!task->running);
}
END_TEST

START_TEST(an_agent_that_the_backup_has_as_unreachable_keeps_its_later_tasks)
{
    scene_begin(PLAIN, 0);
    cut_off(&scene.host->dialer, 2 * MINUTE_MS);
    pass(2 * MINUTE_MS);
    ck_assert_str_eq(agent_state(), "unreachable");
    leader_back_up(leader());
    pass(REDIAL_MS);
    const struct sim_task *task = launch(scene.first, SMALL_TASK, MINUTE_MS);
    leader_lose_database(leader(), _i, 0);
    cut_off(&scene.host->dialer, 10 * SECOND_MS);
    pass(MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_FINISHED);
}
END_TEST

static const struct {
    enum database_loss loss;
    bool is_released_agent;
} old_databases[] = {
    { COPIED_BACK, false }, { COPIED_BACK, true }, { RESTORED, false }, { RESTORED, true }
};

START_TEST(a_task_that_was_staging_in_the_backup_is_not_called_never_started)
{
    scene_begin(PLAIN, 0);
    scene.host->hides_stamp = old_databases[_i].is_released_agent;
    struct sim_task *task = scheduler_add_task(scene.first, SMALL_TASK, SECOND_MS);
    host_pause(scene.host, SECOND_MS);
    scheduler_launch(scene.first, task, 0);
    pass(0);
    leader_back_up(leader());
    pass(3 * SECOND_MS);
    ck_assert_int_eq(task->told, TASK_FINISHED);

    /* What the master knows of its database must last until the agent is back. */
    leader_lose_database(leader(), old_databases[_i].loss, 0);
    cut_off(&scene.host->dialer, 10 * SECOND_MS);
    leader_crash(leader(), 0);
    pass(10 * SECOND_MS + REDIAL_MS);
    const Listing *all = leader_list(leader(), LIST_REQUEST_KIND_TASKS, false, &scene.world->arena);
    ck_assert_str_eq(all->tasks[0]->message, "The agent on host0 no longer knows the task");
}
END_TEST

/* In the backup the first launch has ended as never started, and its notification is pending. */
START_TEST(an_end_in_the_backup_does_not_end_a_later_launch)
{
    scene_begin(PLAIN, HOUR_S);
    struct sim_task *task = scheduler_add_task(scene.first, SMALL_TASK, MINUTE_MS);
    dialer_block(&scene.host->dialer, false, SECOND_MS);
    scheduler_launch(scene.first, task, 0);
    pass(0);
    cut_off(&scene.host->dialer, 0);
    cut_off(&scene.first->dialer, 10 * SECOND_MS);
    pass(10 * SECOND_MS);
    leader_back_up(leader());
    pass(REDIAL_MS);
    ck_assert_int_eq(task->phase, PHASE_WAITING);
    scheduler_launch(scene.first, task, 0);
    pass(0);

    leader_lose_database(leader(), _i, 0);
    cut_off(&scene.host->dialer, 10 * SECOND_MS);
    pass(MINUTE_MS);
    ck_assert_int_eq(task->told, TASK_FINISHED);
}
END_TEST

static void deliver_end(const struct sim_task *task, const Offer *offer)
{
    uint8_t uuid[UUID_SIZE] = { 1 };
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = task->id), .agent_id = offer->agent_id,
            .state = TASK_KILLED, .has_uuid = true, .uuid = { sizeof(uuid), uuid });
    driver_receive(scene.first->driver,
                   MSG(FrameworkEvent, .event = EVENT(UPDATE, .update = MSG(SchedulerEventUpdate,
                                                                            .status = status))));
}

/* Only the ledger makes libmezzo ask about a launch that died with the master. */
START_TEST(a_repeated_end_does_not_drop_a_relaunch_from_the_ledger)
{
    scene_begin(PLAIN, 0);
    driver_use_explicit_acknowledgements(scene.first->driver);
    const Offer *offer = pb_clone(
        LIST_HEAD_OF(&scene.first->offers, struct held_offer, link)->offer, &scene.world->arena);
    struct sim_task *task = scheduler_add_task(scene.first, SMALL_TASK, ENDLESS_MS);
    deliver_end(task, offer);
    scheduler_launch(scene.first, task, 0);
    deliver_end(task, offer);
    task->phase = PHASE_LAUNCHED; /* a framework knows a repeat by its uuid */
    leader_crash(leader(), 0);
    pass(REDIAL_MS);
    ck_assert_int_eq(task->phase, PHASE_WAITING);
}
END_TEST

TCase *adoption_scenarios(void)
{
    TCase *tests = scenario_tcase("adoption");
    tcase_add_loop_test(tests, a_framework_that_asks_before_the_agent_is_back_keeps_its_task, 0,
                        DATABASE_LOSSES);
    tcase_add_loop_test(tests, an_adopted_task_waits_10_minutes_for_its_framework, 0,
                        DATABASE_LOSSES);
    tcase_add_loop_test(tests, an_adopted_end_is_not_acknowledged_for_its_framework, 0,
                        DATABASE_LOSSES);
    tcase_add_loop_test(tests, a_task_whose_unknown_agent_is_too_late_is_lost_and_then_killed, 0,
                        DATABASE_LOSSES);
    tcase_add_test(tests, a_lost_task_of_a_forgotten_agent_is_killed);
    tcase_add_loop_test(tests, an_agent_that_the_backup_has_as_unreachable_keeps_its_later_tasks,
                        COPIED_BACK, DATABASE_LOSSES);
    tcase_add_loop_test(tests, a_task_that_was_staging_in_the_backup_is_not_called_never_started, 0,
                        COUNT_OF(old_databases));
    tcase_add_loop_test(tests, an_end_in_the_backup_does_not_end_a_later_launch, COPIED_BACK,
                        DATABASE_LOSSES);
    tcase_add_test(tests, a_repeated_end_does_not_drop_a_relaunch_from_the_ledger);
    return tests;
}
