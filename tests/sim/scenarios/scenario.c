#include "tests/sim/scenarios/scenario.h"

struct scene scene;

void scene_begin(enum awareness awareness, double failover_s)
{
    scene.world = world_create(SCENARIO_SEED);
    scene.host = host_create(scene.world, HOST_SIZE);
    scene.first = scheduler_create(scene.world, awareness, failover_s);
    pass(0);
    ck_assert_uint_eq(scene.first->offers.count, 1);
}

static void scene_end(void)
{
    world_destroy(scene.world);
}

TCase *scenario_tcase(const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_set_timeout(tests, TEST_TIMEOUT_S);
    return tests;
}

void pass(int64_t duration_ms)
{
    world_run(scene.world, duration_ms);
}

struct scheduler *join(void)
{
    struct scheduler *scheduler = scheduler_create(scene.world, PLAIN, 0);
    pass(0);
    return scheduler;
}

struct sim_task *launch(struct scheduler *scheduler, const char *resources, int64_t duration_ms)
{
    struct sim_task *task = scheduler_add_task(scheduler, resources, duration_ms);
    ck_assert(scheduler_launch(scheduler, task, 0));
    pass(0);
    ck_assert_int_eq(task->told, TASK_RUNNING);
    return task;
}

void decline(struct scheduler *scheduler, double refuse_s)
{
    scheduler_decline(scheduler, refuse_s);
    pass(0);
}

void cut_off(struct dialer *dialer, int64_t outage_ms)
{
    dialer_cut_off(dialer, outage_ms, 0, 0);
    pass(0);
}

int64_t time_to_offers(const struct scheduler *scheduler, size_t count)
{
    int64_t waited_ms = 0;
    for (; scheduler->offers.count < count; waited_ms++) {
        REQUIRE(scene.world, waited_ms < MINUTE_MS, "%s gets no offer", scheduler->name);
        pass(1);
    }
    return waited_ms;
}

static const Listing *list(ListRequestKind kind)
{
    return leader_list(&scene.world->leader, kind, false, &scene.world->arena);
}

const char *agent_state(void)
{
    return list(LIST_REQUEST_KIND_AGENTS)->agents[0]->state;
}

const char *first_framework_state(void)
{
    return list(LIST_REQUEST_KIND_FRAMEWORKS)->frameworks[0]->state;
}
