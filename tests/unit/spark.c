#include "tools/libmesos/spark.h"
#include "common/base/timers.h"
#include "tests/unit/unit.h"

static int64_t offer(struct spark *spark, const char *host, int64_t now_ms)
{
    return spark_note_offer(spark,
                            MSG(Offer, .agent_id = MSG(AgentID, .value = host), .hostname = host,
                                .framework_id = MSG(FrameworkID, .value = "f")),
                            now_ms);
}

static TaskStatus update(struct spark *spark, const char *host, int64_t id, TaskState state,
                         const char *message, int64_t now_ms)
{
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = arena_printf(&scratch, "%d", (int)id)),
            .agent_id = MSG(AgentID, .value = host), .state = state, .message = message);
    spark_translate(spark, status, now_ms, &scratch);
    return *status;
}

static const struct {
    TaskState given, told;
    const char *message, *told_message;
} states[] = {
    { TASK_RUNNING, TASK_RUNNING, "x", "x" },
    { TASK_FINISHED, TASK_FINISHED, "x", "x" },
    { TASK_KILLED, TASK_KILLED, "a drain", "executor 7 on a ended as TASK_KILLED: a drain" },
    { TASK_LOST, TASK_KILLED, "gone", "executor 7 on a ended as TASK_LOST: gone" },
    { TASK_ERROR, TASK_KILLED, NULL, "executor 7 on a ended as TASK_ERROR: no cause was given" },
    { TASK_FAILED, TASK_KILLED, "status 1",
      "executor 7 on a ended as TASK_FAILED: status 1 (see `masterctl logs --framework=f 7`)" },
};

TEST_ROWS(no_end_counts_against_an_agent, states)
{
    struct spark *spark = spark_create(SPARK_COARSE_GRAINED);
    offer(spark, "a", 0);
    TaskStatus told = update(spark, "a", 7, states[_i].given, states[_i].message, 0);
    ck_assert_int_eq(told.state, states[_i].told);
    ck_assert_str_eq(told.message, states[_i].told_message);
    spark_destroy(spark);
}

/* Spark asks to kill executor 7, and an executor then ends in this way. */
static const struct {
    const char *id;
    TaskState state;
    bool has_reason;
    TaskStatusReason reason;
    bool is_own_kill;
} kills[] = {
    { "7", TASK_KILLED, .is_own_kill = true },
    { "7", TASK_KILLED, true, REASON_TASK_KILLED_DURING_LAUNCH, .is_own_kill = true },
    { "7", TASK_KILLED, true, REASON_RECONCILIATION, .is_own_kill = true },
    { "7", TASK_KILLED, true, REASON_AGENT_DRAINING, .is_own_kill = false },
    { "7", TASK_FAILED, .is_own_kill = false },
    { "8", TASK_KILLED, .is_own_kill = false },
};

TEST_ROWS(only_a_kill_that_spark_asked_for_passes_in_silence, kills)
{
    struct spark *spark = spark_create(SPARK_COARSE_GRAINED);
    spark_note_kill(spark, "7");
    for (int repeat = 0; repeat < 2; repeat++) {
        TaskStatus *status =
            MSG(TaskStatus, .task_id = MSG(TaskID, .value = kills[_i].id), .state = kills[_i].state,
                .message = "x", MAYBE(reason, kills[_i].has_reason, kills[_i].reason));
        ck_assert_int_eq(spark_translate(spark, status, 0, &scratch) == NULL,
                         kills[_i].is_own_kill);
        ck_assert_int_eq(text_equal(status->message, "x"), kills[_i].is_own_kill);
    }
    spark_destroy(spark);
}

enum other_host { NONE, DECLINED, WORKING };

/* On host a, one executor a second ends in this way. */
static const struct {
    TaskState end;
    enum other_host other;
    int64_t fatal_s; /* 0 for never */
} streaks[] = {
    { TASK_FAILED, NONE, 11 },
    { TASK_FAILED, DECLINED, 121 },
    { TASK_FAILED, WORKING, 0 },
    { TASK_LOST, NONE, 0 },
};

TEST_ROWS(an_application_fails_only_if_its_executors_start_nowhere, streaks)
{
    struct spark *spark = spark_create(SPARK_COARSE_GRAINED);
    if (streaks[_i].other != NONE)
        offer(spark, "b", 0);
    if (streaks[_i].other == WORKING)
        update(spark, "b", 0, TASK_RUNNING, NULL, 0);
    int64_t second = 0;
    while (!spark_fatal_error(spark) && ++second < 600) {
        ck_assert_int_eq(offer(spark, "a", second * SECOND_MS), 0);
        update(spark, "a", second, streaks[_i].end, "no java", second * SECOND_MS);
    }
    ck_assert_int_eq(second % 600, streaks[_i].fatal_s);
    REQUIRE(!spark_fatal_error(spark) || strstr(spark_fatal_error(spark), "no java"));
    spark_destroy(spark);
}

TEST(a_host_that_fails_twice_is_not_tried_at_once)
{
    struct spark *spark = spark_create(SPARK_COARSE_GRAINED);
    offer(spark, "a", 0);
    update(spark, "a", 1, TASK_FAILED, NULL, 0);
    ck_assert_int_eq(offer(spark, "a", 0), 0);
    update(spark, "a", 2, TASK_FAILED, NULL, 0);
    ck_assert_int_eq(offer(spark, "a", 300), 700);
    ck_assert_int_eq(offer(spark, "b", 300), 0);
    spark_destroy(spark);
}

/* One after another, executors run for so long, fail, and are followed by a pause. */
static const struct {
    int64_t life_s, pause_s;
    bool another_is_let_go;
    bool is_hopeless;
} lives[] = {
    { 130, 0, false, true },
    { 1000, 0, false, false },
    { 5, 1000, false, false },
    { 5, 0, true, false },
};

TEST_ROWS(slow_failures_count_and_stray_ones_do_not, lives)
{
    struct spark *spark = spark_create(SPARK_COARSE_GRAINED);
    int64_t now_ms = 0;
    offer(spark, "a", 0);
    for (int64_t id = 0; id < 20; id++) {
        update(spark, "a", id, TASK_RUNNING, NULL, now_ms);
        now_ms += lives[_i].life_s * SECOND_MS;
        update(spark, "a", id, TASK_FAILED, NULL, now_ms);
        now_ms += lives[_i].pause_s * SECOND_MS;
        if (!lives[_i].another_is_let_go)
            continue;
        update(spark, "a", 100 + id, TASK_RUNNING, NULL, now_ms);
        spark_note_kill(spark, arena_printf(&scratch, "%d", (int)(100 + id)));
        update(spark, "a", 100 + id, TASK_KILLED, "x", now_ms);
    }
    ck_assert_int_eq(spark_fatal_error(spark) != NULL, lives[_i].is_hopeless);
    spark_destroy(spark);
}

/* A fine-grained task ends in this way, on a host whose last offer named an executor or none. */
static const struct {
    TaskState given;
    TaskStatusSource source;
    TaskStatusReason reason;
    TaskState told;
    bool has_executor;
    bool is_explained;
} task_ends[] = {
    { TASK_FAILED, SOURCE_EXECUTOR, .told = TASK_KILLED },
    { TASK_FINISHED, SOURCE_EXECUTOR, .has_executor = true, .told = TASK_FINISHED },
    { TASK_FAILED, SOURCE_AGENT, REASON_EXECUTOR_TERMINATED, .told = TASK_KILLED,
      .is_explained = true },
    { TASK_LOST, SOURCE_MASTER, REASON_INVALID_OFFERS, .has_executor = true, .told = TASK_KILLED,
      .is_explained = true },
    { TASK_LOST, SOURCE_MASTER, REASON_MASTER_DISCONNECTED, .has_executor = true,
      .told = TASK_KILLED, .is_explained = true },
    { TASK_ERROR, SOURCE_MASTER, REASON_TASK_INVALID, .has_executor = true, .told = TASK_KILLED,
      .is_explained = true },
    { TASK_LOST, SOURCE_MASTER, REASON_INVALID_OFFERS, .told = TASK_LOST },
    { TASK_ERROR, SOURCE_MASTER, REASON_TASK_INVALID, .told = TASK_ERROR },
    { TASK_LOST, SOURCE_MASTER, REASON_AGENT_REMOVED, .has_executor = true, .told = TASK_LOST },
};

TEST_ROWS(no_end_of_a_task_makes_spark_forget_a_live_executor, task_ends)
{
    struct spark *spark = spark_create(SPARK_FINE_GRAINED);
    AgentID *agent = MSG(AgentID, .value = "a");
    ExecutorID *executor = MSG(ExecutorID, .value = "a");
    Offer *last = MSG(Offer, .agent_id = agent, .hostname = "a",
                      .framework_id = MSG(FrameworkID, .value = "f"), .executor_ids = &executor,
                      .n_executor_ids = task_ends[_i].has_executor);
    for (int64_t now_ms = 0; now_ms < MINUTE_MS; now_ms += SECOND_MS / 2) {
        TaskStatus *status =
            MSG(TaskStatus, .task_id = MSG(TaskID, .value = "7"), .agent_id = agent,
                .state = task_ends[_i].given, SET(source, task_ends[_i].source),
                SET(reason, task_ends[_i].reason));
        ck_assert_int_eq(spark_note_offer(spark, last, now_ms), 0);
        ck_assert_int_eq(spark_translate(spark, status, now_ms, &scratch) != NULL,
                         task_ends[_i].is_explained);
        ck_assert_int_eq(status->state, task_ends[_i].told);
    }
    REQUIRE(!spark_fatal_error(spark));
    spark_destroy(spark);
}
