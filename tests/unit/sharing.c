/* Who gets what: the master's core with fake agents and frameworks around it. */
#include <math.h>

#include "tests/bench/fake_cluster.h"
#include "tests/unit/unit.h"

#define SLOT "cpus:1;mem:1024"

enum { DEFAULT_FILTER = -1, MOST_FRAMEWORKS = 8 };

static struct fake_cluster *cluster;

/* The size of the tasks that a framework launches, one on each offer that has room for one. */
static struct map task_sizes;

static void begin(void)
{
    cluster = fake_cluster_create();
}

static void end(void)
{
    fake_cluster_destroy(cluster);
    map_free(&task_sizes);
}

static struct fake_peer *join(const char *user, const char *role, const char *size)
{
    struct fake_peer *framework = fake_cluster_add_framework(cluster, user, role);
    map_put(&task_sizes, framework->id, BORROW(size));
    return framework;
}

static void add_agents(size_t count, const char *size)
{
    while (count--)
        fake_cluster_add_agent(cluster, size);
}

/* A framework without a task size never answers; one with an empty size declines. */
static bool answer(struct fake_offer *offer)
{
    const char *task_size = map_get(&task_sizes, offer->framework->id);
    if (!task_size)
        return false;
    AUTO_RESOURCES struct resources size = fake_cluster_resources(task_size);
    bool fits = size.count && resources_fit(&offer->resources, &size);
    fake_peer_launch(offer, &size, fits ? 1 : 0, fits ? 0 : DEFAULT_FILTER);
    return true;
}

static bool answer_all(void)
{
    bool answered = false;
    LIST_EACH (offer, &cluster->offers, struct fake_offer, cluster_link) {
        if (answer(offer))
            answered = true;
    }
    fake_cluster_settle(cluster);
    return answered;
}

static void come_to_rest(void)
{
    for (fake_cluster_settle(cluster); answer_all();)
        continue;
}

/* Each answer takes `answer_ms`. */
static void run(int64_t duration_ms, int64_t answer_ms)
{
    for (; duration_ms > 0; duration_ms -= answer_ms) {
        fake_cluster_pass(cluster, answer_ms);
        answer_all();
    }
}

static const char *change(SetRolesSetting *setting)
{
    const Frame *done = fake_cluster_ask(
        cluster,
        FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting, .n_settings = 1)));
    return done->body_case == FRAME_BODY_DONE
               ? "done"
               : arena_printf(&scratch, "!%s", done->refusal->message);
}

static const char *set_quota(const char *role, const char *guarantee, const char *limit)
{
    struct resource_list guarantees = { 0 };
    struct resource_list limits = { 0 };
    struct error err;
    REQUIRE_OK(resource_list_parse(&guarantees, guarantee, NULL, &scratch, &err) == 0, err);
    REQUIRE_OK(resource_list_parse(&limits, limit, NULL, &scratch, &err) == 0, err);
    return change(
        MSG(SetRolesSetting, .role = role,
            .quota = MSG(SetRolesQuota, LIST(guarantees, guarantees), LIST(limits, limits))));
}

static const char *first_cause(const struct fake_peer *framework)
{
    const Explanation *why =
        fake_cluster_ask(cluster,
                         FRAME(EXPLAIN, .explain = MSG(Explain, .framework_id = framework->id)))
            ->explanation;
    return why->causes[0]->cause;
}

TEST_TIMES(the_example_of_the_drf_paper_settles_at_three_and_two, 2)
{
    begin();
    struct fake_peer *a = join("a", "*", "cpus:1;mem:4096");
    struct fake_peer *b = join("b", "*", "cpus:3;mem:1024");
    if (_i) {
        fake_peer_demand(a, "cpus:1;mem:4096", 100);
        fake_peer_demand(b, "cpus:3;mem:1024", 100);
    }
    add_agents(1, "cpus:9;mem:18432");
    come_to_rest();
    ck_assert_uint_eq(a->runs.count, 3);
    ck_assert_uint_eq(b->runs.count, 2);
    end();
}

/* Each row divides 100 agents of 12 slots. */
static const struct {
    struct {
        const char *user, *role;
        double weight; /* 0 for none */
        size_t slots;
    } frameworks[MOST_FRAMEWORKS];
    const char *quota[3][3]; /* role, guarantee, limit */
} divisions[] = {
    { { { "a", "x", 1, 200 }, { "b", "y", 2, 400 }, { "c", "z", 3, 600 } } },
    /* A role is one competitor, however many are beneath it. */
    { { { "a", "x", 1, 600 },
        { "b", "y/p", 1, 150 },
        { "c", "y/q", 2, 300 },
        { "d", "y", 1, 150 } } },
    /* A user is one competitor too. */
    { { { "a", "*", 1, 600 }, { "b", "*", 1, 200 }, { "b", "*", 1, 200 }, { "b", "*", 1, 200 } } },
    /* Roles without settings gain nothing, at the top or beneath one that has some. */
    { { { "a", "*", 0, 600 },
        { "b", "p", 0, 200 },
        { "b", "q", 0, 200 },
        { "b", "q/r", 0, 200 } } },
    { { { "a", "x", 1, 300 },
        { "b", "x/p", 0, 150 },
        { "b", "x/q/r", 0, 150 },
        { "c", "y", 0, 600 } } },
    /* A role that only lies above one with settings gains nothing either. */
    { { { "a", "x/p", 1, 600 },
        { "b", "x", 0, 150 },
        { "b", "*", 0, 150 },
        { "c", "*", 0, 300 } } },
    { { { "a", "x", 1, 100 }, { "b", "y", 1, 1100 } }, { { "x", "", "cpus:100" } } },
    { { { "a", "x", 1, 900 }, { "b", "y", 1, 300 } }, { { "x", "cpus:900", "" } } },
    /* A guarantee is kept free even for a role without frameworks. */
    { { { "b", "y", 1, 700 } }, { { "x", "cpus:500", "" } } },
    { { { "a", "x/p", 1, 50 }, { "b", "x/q", 1, 250 }, { "c", "y", 1, 900 } },
      { { "x", "", "mem:300G" }, { "x/p", "", "cpus:50" } } },
    { { { "a", "x/p", 1, 700 }, { "b", "x/q", 1, 300 }, { "c", "y", 1, 200 } },
      { { "x", "cpus:1000", "" }, { "x/p", "cpus:700", "" } } },
};

/* The shares begin far from the expected ones: the first framework has all that it can get before
 * the others come. */
static void settle_division(size_t row, bool states_demand)
{
    struct fake_peer *frameworks[MOST_FRAMEWORKS];
    size_t count = 0;
    begin();
    add_agents(100, "cpus:12;mem:12288");
    for (size_t i = 0; divisions[row].quota[i][0]; i++)
        ck_assert_str_eq(set_quota(divisions[row].quota[i][0], divisions[row].quota[i][1],
                                   divisions[row].quota[i][2]),
                         "done");
    for (; divisions[row].frameworks[count].user; count++) {
        const char *role = divisions[row].frameworks[count].role;
        double weight = divisions[row].frameworks[count].weight;
        if (weight > 0)
            change(MSG(SetRolesSetting, .role = role, SET(weight, weight)));
        frameworks[count] = join(divisions[row].frameworks[count].user, role, SLOT);
        if (states_demand)
            fake_peer_demand(frameworks[count], SLOT, UINT32_MAX);
        come_to_rest();
    }
    for (size_t turn = 0; turn < 1200 * count; turn++) {
        if (frameworks[turn % count]->runs.count)
            fake_peer_finish(OLDEST_RUN(frameworks[turn % count]));
        come_to_rest();
    }
    for (size_t i = 0; i < count; i++) {
        double wanted = (double)divisions[row].frameworks[i].slots;
        ck_assert_msg(fabs((double)frameworks[i]->runs.count - wanted) <= 0.02 * wanted,
                      "framework %zu has %zu slots, not %.0f", i, frameworks[i]->runs.count,
                      wanted);
    }
    end();
}

TEST_ROWS(shares_settle_within_two_percent, divisions)
{
    settle_division((size_t)_i, false);
}

TEST_ROWS(and_so_they_do_with_stated_demand, divisions)
{
    settle_division((size_t)_i, true);
}

/* Each change is made after x is guaranteed 4 of the cluster's 10 cpus, and limited to 6. */
static const char *const quota_changes[][4] = {
    { "y", "cpus:6", "", "done" },
    { "y", "cpus:7", "", "!11 cpus would be guaranteed in all, and the cluster has 10" },
    { "y", "cpus:2", "cpus:1", "!whose limit is 1" },
    { "x/p", "cpus:4", "", "done" },
    { "x/p", "cpus:5", "", "!beneath 'x' would be guaranteed 5 cpus, but it only 4" },
    { "y", "ports:[1-2]", "", "!must be a plain amount" },
    { "y", "", "cpus:1;cpus:2", "!twice" },
    { "y/../z", "cpus:1", "", "!role" },
};

TEST_ROWS(quota_that_cannot_hold_is_refused, quota_changes)
{
    const char *const *row = quota_changes[_i];
    begin();
    add_agents(1, "cpus:10;mem:1024");
    set_quota("x", "cpus:4", "cpus:6");
    expect_outcome(row[1], set_quota(row[0], row[1], row[2]), row[3]);
    end();
}

/* This runs before, and then after, the idle frameworks have each declined something. */
TEST_TIMES(two_hundred_idle_frameworks_do_not_keep_work_waiting, 2)
{
    begin();
    add_agents(1, "cpus:2;mem:2048");
    struct fake_peer *busy = join("busy", "*", SLOT);
    come_to_rest();
    for (int i = 0; i < 200; i++)
        join(arena_printf(&scratch, "idle%d", i), "*", "");
    for (int round = 0; round <= 10 * _i; round++) {
        fake_peer_finish(OLDEST_RUN(busy));
        run(SECOND_MS, 50);
        ck_assert_uint_eq(busy->runs.count, 2);
    }
    end();
}

TEST(a_framework_that_never_answers_loses_its_offers_and_is_offered_less)
{
    begin();
    struct fake_peer *silent = join("silent", "*", NULL);
    add_agents(10, SLOT);
    run(MINUTE_MS, SECOND_MS);
    ck_assert_uint_eq(silent->offers.count, 10); /* nobody else wants them */
    struct fake_peer *worker = join("worker", "*", SLOT);
    run(SECOND_MS, 10);
    ck_assert_uint_eq(worker->runs.count, 10);
    fake_peer_finish(OLDEST_RUN(worker));
    come_to_rest();
    ck_assert_uint_eq(worker->runs.count, 10);

    fake_peer_call(worker, CALL(SUPPRESS));
    while (worker->runs.count)
        fake_peer_finish(OLDEST_RUN(worker));
    run(5 * SECOND_MS, 100);
    ck_assert_uint_eq(silent->offers.count, 1);
    ck_assert_str_eq(first_cause(silent), "unanswered");
    const Frame *listed = fake_cluster_ask(
        cluster, FRAME(LIST, .list = MSG(ListRequest, .kind = LIST_REQUEST_KIND_FRAMEWORKS)));
    ck_assert_uint_eq(listed->listing->frameworks[0]->unanswered_offers, 10);
    fake_peer_launch(OLDEST_OFFER(silent), NULL, 0, 60);
    fake_cluster_settle(cluster);
    ck_assert_uint_eq(silent->offers.count, 9);
    end();
}

TEST(stated_demand_is_offered_just_what_fits_and_is_needed)
{
    begin();
    struct fake_peer *framework = join("a", "*", NULL);
    fake_peer_demand(framework, "cpus:2;mem:100;ports:1", 3);
    add_agents(1, "cpus:1;mem:1000;ports:[1-9]");
    add_agents(3, "cpus:5;mem:1000;disk:50;ports:[1-9]");
    ck_assert_uint_eq(framework->offers.count, 2);
    AUTO_FREE char *first = resources_format(&OLDEST_OFFER(framework)->resources);
    AUTO_RESOURCES struct resources size = fake_cluster_resources("cpus:2;mem:100;ports:1");
    ck_assert_str_eq(first, "cpus:4;mem:200;ports:[1-2]");
    fake_peer_launch(OLDEST_OFFER(framework), &size, 2, 0);
    fake_cluster_pass(cluster, SECOND_MS);
    AUTO_FREE char *second = resources_format(&OLDEST_OFFER(framework)->resources);
    ck_assert_str_eq(second, "cpus:2;mem:100;ports:[1-1]");
    ck_assert_uint_eq(framework->offers.count, 1);
    end();
}

/* The small tasks end one at a time, in an order that never empties an agent by itself. */
static const int64_t gaps_ms[] = { 100, SECOND_MS, MINUTE_MS };

TEST_ROWS(a_large_task_is_not_starved_by_a_stream_of_small_ones, gaps_ms)
{
    enum { AGENTS = 4, SLOTS = 8 };
    begin();
    add_agents(AGENTS, "cpus:8;mem:8192");
    struct fake_peer *small = join("small", "*", SLOT);
    come_to_rest();
    struct fake_peer *large = join("large", "*", "cpus:8;mem:1024");
    fake_peer_demand(large, "cpus:8;mem:1024", 1);
    for (int ended = 0; !large->runs.count; ended++) {
        ck_assert_int_lt(ended, 4 * AGENTS * SLOTS);
        ck_assert_uint_gt(small->runs.count, (AGENTS - 1) * SLOTS); /* only one agent is held */
        fake_peer_finish(OLDEST_RUN(small));
        come_to_rest();
        run(gaps_ms[_i], 100);
    }
    end();
}

TEST(an_earmark_is_given_up_where_tasks_never_end)
{
    begin();
    add_agents(1, "cpus:4;mem:4096");
    struct fake_peer *small = join("small", "*", SLOT);
    come_to_rest();
    fake_peer_demand(join("large", "*", "cpus:4"), "cpus:4", 1);
    fake_peer_demand(small, SLOT, 100);
    fake_peer_finish(OLDEST_RUN(small));
    come_to_rest();
    ck_assert_str_eq(first_cause(small), "saved");
    run(11 * SECOND_MS, 100);
    ck_assert_uint_eq(small->runs.count, 4);
    end();
}

/* ---- One user's many frameworks */

enum { OFFER_TIMEOUT_MS = 10 * SECOND_MS, STEP_MS = 50, CROWD = 5 };

static const struct nuisance {
    const char *name;
    int64_t answer_ms;  /* after which they answer an offer; 0 for never */
    const char *launch; /* with that answer; NULL to decline and revive */
    int64_t arrival_ms; /* between the arrivals of further frameworks */
    int64_t again_ms;   /* between their subscribing, and stating their demand, anew */
    const char *demand;
    bool has_own_roles;
} nuisances[] = {
    { .name = "hang" },
    { .name = "hang in roles of their own", .has_own_roles = true },
    { .name = "hang, and keep arriving", .arrival_ms = 500 },
    { .name = "resubscribe before the timeout", .again_ms = 9000 },
    { .name = "hang with a demand", .demand = SLOT, .arrival_ms = 500 },
    { .name = "decline slowly", .answer_ms = 9900 },
    { .name = "decline quickly, and keep arriving", .answer_ms = 100, .arrival_ms = 100 },
    { .name = "slowly launch next to nothing", .answer_ms = 9900, .launch = "mem:0.001" },
    { .name = "save, and keep arriving", .demand = "cpus:4", .arrival_ms = 3000 },
    { .name = "save, and resubscribe", .demand = "cpus:4", .again_ms = 9000 },
};

static struct crowd {
    const struct nuisance *does;
    struct fake_peer *members[1000];
    size_t count;
    int64_t age_ms;
    uint64_t timed_offer; /* 1 + the serial of the one that is being answered */
    int64_t timed_ms;
} crowd;

static void crowd_grow(void)
{
    const char *role =
        crowd.does->has_own_roles ? arena_printf(&scratch, "r%zu", crowd.count) : "*";
    ck_assert_uint_lt(crowd.count, COUNT_OF(crowd.members));
    struct fake_peer *member = join("crowd", role, NULL);
    crowd.members[crowd.count++] = member;
    if (crowd.does->demand)
        fake_peer_demand(member, crowd.does->demand, 1);
}

static void crowd_answer(struct fake_peer *member)
{
    struct fake_offer *offer = OLDEST_OFFER(member);
    if (!offer || !crowd.does->answer_ms)
        return;
    if (crowd.timed_offer != offer->serial + 1) {
        crowd.timed_offer = offer->serial + 1;
        crowd.timed_ms = crowd.age_ms;
    }
    if (crowd.age_ms - crowd.timed_ms < crowd.does->answer_ms)
        return;
    AUTO_RESOURCES struct resources size = fake_cluster_resources(text_or(crowd.does->launch, ""));
    fake_peer_launch(offer, &size, size.count ? 1 : 0, 0);
    fake_peer_call(member, CALL(REVIVE));
}

static void crowd_step(void)
{
    const struct nuisance *does = crowd.does;
    run(STEP_MS, STEP_MS);
    crowd.age_ms += STEP_MS;
    if (does->arrival_ms && crowd.age_ms % does->arrival_ms == 0)
        crowd_grow();
    for (size_t i = 0; i < crowd.count; i++) {
        crowd_answer(crowd.members[i]);
        if (!does->again_ms || crowd.age_ms % does->again_ms)
            continue;
        fake_peer_resubscribe(crowd.members[i]);
        if (does->demand)
            fake_peer_demand(crowd.members[i], does->demand, 1);
    }
}

/* `worker` has all four slots of the one agent, so the crowd's share is the smaller. */
static struct fake_peer *begin_with_crowd(const struct nuisance *does, const char *user)
{
    begin();
    add_agents(1, "cpus:4;mem:5000");
    struct fake_peer *worker = join(user, "*", SLOT);
    come_to_rest();
    crowd = (struct crowd){ .does = does };
    while (crowd.count < CROWD)
        crowd_grow();
    return worker;
}

static int64_t time_to_run(const struct fake_peer *worker, size_t tasks)
{
    int64_t start_ms = crowd.age_ms;
    while (worker->runs.count < tasks && crowd.age_ms - start_ms < MINUTE_MS)
        crowd_step();
    return crowd.age_ms - start_ms;
}

/* The worker launches one task on each offer, so it needs three. */
TEST_ROWS(a_crowd_costs_another_user_one_offer_timeout, nuisances)
{
    struct fake_peer *worker = begin_with_crowd(&nuisances[_i], "worker");
    while (worker->runs.count > 1)
        fake_peer_finish(OLDEST_RUN(worker));
    int64_t waited_ms = time_to_run(worker, 4);
    ck_assert_msg(waited_ms <= OFFER_TIMEOUT_MS + 5 * STEP_MS, "behind frameworks that %s: %d ms",
                  nuisances[_i].name, (int)waited_ms);
    end();
}

TEST(after_one_has_hung_the_user_s_others_have_a_tenth_of_the_timeout)
{
    struct fake_peer *worker = begin_with_crowd(&nuisances[0], "worker");
    for (int round = 0; round < CROWD; round++) {
        fake_peer_finish(OLDEST_RUN(worker));
        ck_assert_int_le(time_to_run(worker, 4), round ? OFFER_TIMEOUT_MS / 10 : OFFER_TIMEOUT_MS);
        run(11 * SECOND_MS, SECOND_MS);
    }
    end();
}

/* The first five rows are those in which the frameworks hang. */
TEST_TIMES(a_user_s_healthy_framework_does_not_starve_behind_the_hung_ones, 5)
{
    struct fake_peer *worker = begin_with_crowd(&nuisances[_i], "crowd");
    for (int round = 0; round < 3; round++) {
        fake_peer_finish(OLDEST_RUN(worker));
        ck_assert_int_le(time_to_run(worker, 4), OFFER_TIMEOUT_MS);
    }
    end();
}

TEST(nor_does_a_new_one_while_hung_ones_keep_arriving)
{
    struct fake_peer *former = begin_with_crowd(&nuisances[2], "former");
    fake_peer_call(former, CALL(SUPPRESS));
    fake_peer_finish(OLDEST_RUN(former));
    crowd_step();
    struct fake_peer *newcomer = join("crowd", "*", SLOT);
    ck_assert_int_le(time_to_run(newcomer, 1), OFFER_TIMEOUT_MS + CROWD * OFFER_TIMEOUT_MS / 10);
    end();
}
