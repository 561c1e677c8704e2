#include "tools/libmesos/spark.h"

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timers.h"

enum {
    /* An executor that lived for this long had started. One that cannot reach its driver takes
     * minutes to give up. */
    STARTED_MS = 15 * MINUTE_MS,
    PAUSE_MS = SECOND_MS, /* for a host where two in a row have not started */
    WORKED_MS = MINUTE_MS,
    LEAST_FAILURES = 6,
    LEAST_STREAK_MS = 10 * SECOND_MS,
    UNTRIED_HOSTS_MS = 2 * MINUTE_MS /* the wait for a host that was offered but has not failed */
};

struct host {
    const char *name;
    unsigned failures; /* in this streak */
    int64_t failed_ms;
    bool has_executor; /* as of its last offer */
    struct link link;
};

struct executor {
    char *id;
    int64_t began_ms;
    bool has_run;
    struct link link;
};

struct spark {
    enum spark_mode mode;
    struct arena arena;
    const char *framework_id;
    struct map hosts_by_agent;
    struct list hosts;
    struct map executors_by_id;
    struct list executors; /* alive, oldest first */
    /* The ids that Spark has asked to kill. They are kept, since an end may be reported again, and
     * Spark never uses an id twice. */
    struct map killed_ids;

    unsigned failures; /* since an executor last showed that it can start */
    int64_t first_failure_ms;
    int64_t last_failure_ms;
    int64_t longest_life_ms;
    char *fatal_error;
};

struct spark *spark_create(enum spark_mode mode)
{
    return NEW(struct spark, .mode = mode);
}

static void forget(struct spark *spark, struct executor *executor)
{
    map_remove(&spark->executors_by_id, executor->id);
    list_remove(&executor->link);
    free(executor->id);
    free(executor);
}

void spark_destroy(struct spark *spark)
{
    if (!spark)
        return;
    LIST_DRAIN (executor, &spark->executors, struct executor, link)
        forget(spark, executor);
    map_free(&spark->executors_by_id);
    map_free(&spark->hosts_by_agent);
    map_free(&spark->killed_ids);
    arena_free(&spark->arena);
    free(spark->fatal_error);
    free(spark);
}

int64_t spark_note_offer(struct spark *spark, const Offer *offer, int64_t now_ms)
{
    struct host *host = map_get(&spark->hosts_by_agent, offer->agent_id->value);
    if (!host) {
        spark->framework_id = arena_strdup(&spark->arena, offer->framework_id->value);
        host = arena_copy(&spark->arena,
                          &(struct host){ .name = arena_strdup(&spark->arena, offer->hostname) },
                          sizeof(*host));
        map_put(&spark->hosts_by_agent, arena_strdup(&spark->arena, offer->agent_id->value), host);
        list_append(&spark->hosts, &host->link);
    }
    host->has_executor = offer->n_executor_ids > 0;
    return host->failures > 1 ? MAX(host->failed_ms + PAUSE_MS - now_ms, 0) : 0;
}

static void end_streak(struct spark *spark)
{
    LIST_EACH (host, &spark->hosts, struct host, link)
        host->failures = 0;
    spark->failures = 0;
    spark->longest_life_ms = 0;
}

void spark_note_kill(struct spark *spark, const char *task_id)
{
    if (spark->mode == SPARK_FINE_GRAINED || map_get(&spark->killed_ids, task_id))
        return;
    char *id = arena_strdup(&spark->arena, task_id);
    map_put(&spark->killed_ids, id, id);
}

/* A kill that the cluster began before Spark asked, such as a drain's, has a reason of its own. */
static bool is_own_kill(const struct spark *spark, const TaskStatus *status)
{
    if (status->state != TASK_KILLED || !map_get(&spark->killed_ids, status->task_id->value))
        return false;
    return !status->has_reason || status->reason == REASON_TASK_KILLED_DURING_LAUNCH ||
           status->reason == REASON_RECONCILIATION;
}

/* Notes an executor's status. Returns how long the executor has lived. */
static int64_t track(struct spark *spark, const TaskStatus *status, int64_t now_ms)
{
    struct executor *executor = map_get(&spark->executors_by_id, status->task_id->value);
    if (!executor) {
        executor = NEW(struct executor, .id = xstrdup(status->task_id->value), .began_ms = now_ms);
        map_put(&spark->executors_by_id, executor->id, executor);
        list_append(&spark->executors, &executor->link);
    }
    executor->has_run |= status->state == TASK_RUNNING;
    int64_t life_ms = now_ms - executor->began_ms;
    if (status->state == TASK_FINISHED ||
        (executor->has_run && (life_ms >= STARTED_MS || is_own_kill(spark, status))))
        end_streak(spark);
    if (task_state_is_terminal(status->state))
        forget(spark, executor);
    return life_ms;
}

static bool is_hopeless(const struct spark *spark, int64_t now_ms)
{
    const struct executor *oldest = LIST_HEAD_OF(&spark->executors, struct executor, link);
    int64_t streak_ms = now_ms - spark->first_failure_ms;
    if (spark->failures < LEAST_FAILURES ||
        streak_ms < MAX(LEAST_STREAK_MS, 3 * spark->longest_life_ms) ||
        (oldest && now_ms - oldest->began_ms > 2 * spark->longest_life_ms + SECOND_MS))
        return false;
    LIST_EACH (host, &spark->hosts, struct host, link) {
        if (!host->failures && streak_ms < UNTRIED_HOSTS_MS)
            return false;
    }
    return true;
}

static void count_failure(struct spark *spark, struct host *host, int64_t life_ms, int64_t now_ms,
                          const char *cause)
{
    if (now_ms - life_ms - spark->last_failure_ms >= STARTED_MS)
        end_streak(spark);
    spark->last_failure_ms = now_ms;
    if (!spark->failures)
        spark->first_failure_ms = now_ms;
    spark->failures++;
    spark->longest_life_ms = MAX(spark->longest_life_ms, MIN(life_ms, (int64_t)STARTED_MS));
    if (host) {
        host->failures++;
        host->failed_ms = now_ms;
    }
    if (!spark->fatal_error && is_hopeless(spark, now_ms))
        spark->fatal_error =
            xasprintf("Spark's executors start nowhere: the last %u have failed. The latest: %s",
                      spark->failures, cause);
}

/* In coarse-grained mode, each task is one of Spark's executors. */
static const char *translate_executor(struct spark *spark, struct host *host, TaskStatus *status,
                                      int64_t now_ms, struct arena *arena)
{
    TaskState state = status->state;
    const char *id = status->task_id->value;
    int64_t life_ms = track(spark, status, now_ms);
    if (!task_state_is_terminal(state) || state == TASK_FINISHED || is_own_kill(spark, status))
        return NULL;
    bool lacked_memory = status->has_reason && status->reason == REASON_CONTAINER_LIMITATION_MEMORY;
    const char *advice = "";
    if (lacked_memory)
        advice = " In Spark, raise spark.mesos.executor.memoryOverhead (in MB): Python workers "
                 "and all else outside the heap must fit into that.";
    else if (state == TASK_FAILED)
        advice = arena_printf(arena, " (see `masterctl logs --framework=%s %s`)",
                              text_or(spark->framework_id, "ID"), id);
    status->state = TASK_KILLED;
    status->message = arena_printf(arena, "executor %s on %s ended as %s: %s%s", id,
                                   host ? host->name : "its host", task_state_name(state),
                                   text_or(status->message, "no cause was given"), advice);
    /* A lost agent or a rescinded offer says nothing about whether executors start, and nor does
     * one that ran out of memory at work: Spark's own count of task failures deals with that. */
    if ((state == TASK_FAILED && !(lacked_memory && life_ms >= WORKED_MS)) || state == TASK_ERROR)
        count_failure(spark, host, life_ms, now_ms, status->message);
    return status->message;
}

static bool is_rejected_launch(const TaskStatus *status)
{
    return status->state == TASK_ERROR ||
           (status->has_reason && (status->reason == REASON_INVALID_OFFERS ||
                                   status->reason == REASON_MASTER_DISCONNECTED));
}

/* An executor that has really ended is reported through executorLost. One that a rejected launch
 * was to start is not, so there Spark must hear the true state. */
static const char *translate_task(const struct host *host, TaskStatus *status, struct arena *arena)
{
    TaskState state = status->state;
    if (state != TASK_FAILED && !(is_rejected_launch(status) && host && host->has_executor))
        return NULL;
    status->state = TASK_KILLED;
    if (status->has_source && status->source == SOURCE_EXECUTOR)
        return NULL; /* Spark logs the exception itself */
    return arena_printf(arena, "task %s on %s ended as %s: %s", status->task_id->value,
                        host ? host->name : "its host", task_state_name(state),
                        text_or(status->message, "no cause was given"));
}

const char *spark_translate(struct spark *spark, TaskStatus *status, int64_t now_ms,
                            struct arena *arena)
{
    struct host *host =
        status->agent_id ? map_get(&spark->hosts_by_agent, status->agent_id->value) : NULL;
    if (spark->mode == SPARK_FINE_GRAINED)
        return translate_task(host, status, arena);
    return translate_executor(spark, host, status, now_ms, arena);
}

const char *spark_fatal_error(const struct spark *spark)
{
    return spark->fatal_error;
}
