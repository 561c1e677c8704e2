#include "agent/core/checks.h"

#include <sys/wait.h>

#include "agent/core/run_resources.h"
#include "agent/core/runs.h"
#include "agent/core/status_details.h"
#include "agent/core/statuses.h"

enum {
    LEAST_INTERVAL_MS = 100,   /* each try costs processes that the task is not charged for */
    LOST_PROBE_MS = MINUTE_MS, /* a probe is taken as lost this long after its timeout */
    MAX_UNACKNOWLEDGED = 100,
    FIRST_GOOD_STATUS = 200,
    LAST_GOOD_STATUS = 399
};

struct schedule {
    struct run *run;
    enum probe_kind kind;
    int64_t interval_ms;
    int64_t timeout_ms;
    bool is_probing;
    struct timer timer;
};

struct checking {
    struct schedule schedules[PROBE_KINDS];
    int64_t grace_ends_ms;
    uint32_t failures;
};

static void on_due(void *core, struct timer *timer)
{
    struct node *node = core;
    struct schedule *schedule = CONTAINER_OF(timer, struct schedule, timer);
    AUTO_LIMITS struct limits limits = run_resources_limits(schedule->run);
    schedule->is_probing = true;
    node->io.probe(node->io.context, schedule->run->launch, &limits, schedule->kind);
    if (schedule->timeout_ms)
        timer_start(&node->timers, timer, schedule->timeout_ms + LOST_PROBE_MS, on_due);
}

static void plan(struct node *node, struct run *run, enum probe_kind kind, double delay_s,
                 double interval_s, double timeout_s)
{
    struct schedule *schedule = &run->checking->schedules[kind];
    *schedule = (struct schedule){ .run = run,
                                   .kind = kind,
                                   .interval_ms = MAX(seconds_to_ms(interval_s), LEAST_INTERVAL_MS),
                                   .timeout_ms = seconds_to_ms(timeout_s) };
    timer_start(&node->timers, &schedule->timer, seconds_to_ms(delay_s), on_due);
}

void checks_start(struct node *node, struct run *run)
{
    const HealthCheck *health = run->launch->task->health_check;
    const CheckInfo *check = run->launch->task->check;
    if (run->checking || run->kill_cause || !(health || check))
        return;
    run->checking = NEW(struct checking, .failures = 0);
    if (check)
        plan(node, run, PROBE_CHECK, check->delay_seconds, check->interval_seconds,
             check->timeout_seconds);
    if (!health)
        return;
    plan(node, run, PROBE_HEALTH, health->delay_seconds, health->interval_seconds,
         health->timeout_seconds);
    /* A task that had a result before the agent restarted gets no second grace period. */
    if (!run->latest->has_healthy)
        run->checking->grace_ends_ms =
            node->timers.now_ms + seconds_to_ms(health->grace_period_seconds);
}

void checks_stop(struct node *node, struct run *run)
{
    for (size_t i = 0; run->checking && i < PROBE_KINDS; i++)
        timer_stop(&node->timers, &run->checking->schedules[i].timer);
    free(run->checking);
    run->checking = NULL;
}

/* ---- Health checks */

/* Returns NULL if the task passed. */
static char *describe_failure(const HealthCheck *health, const struct probe_result *result)
{
    HealthCheckType type = health_check_type(health);
    int code = result->code;
    if (!result->has_answer)
        return xstrdup(text_or(result->message, "the probe was killed"));
    if (type == HEALTH_CHECK_TYPE_HTTP)
        return code >= FIRST_GOOD_STATUS && code <= LAST_GOOD_STATUS
                   ? NULL
                   : xasprintf("port %u answered with HTTP status %d", health->http->port, code);
    if (!code)
        return NULL;
    return xasprintf("its command %s %d%s%s",
                     WIFEXITED(code) ? "exited with status" : "was killed by signal",
                     WIFEXITED(code) ? WEXITSTATUS(code) : WTERMSIG(code),
                     *result->message ? ": " : "", result->message);
}

static void report_health(struct node *node, struct run *run, const char *failure)
{
    AUTO_FREE char *message = failure ? xasprintf("Health check failed: %s", failure) : NULL;
    if (failure && run->status_count >= MAX_UNACKNOWLEDGED)
        return;
    statuses_add(node, run,
                 MSG(RunState, .state = TASK_RUNNING, SET(healthy, !failure), .message = message,
                     SET(reason, REASON_TASK_HEALTH_CHECK_STATUS_UPDATED)),
                 SOURCE_EXECUTOR);
}

static void take_health(struct node *node, struct run *run, const struct probe_result *result)
{
    const HealthCheck *health = run->launch->task->health_check;
    struct checking *checking = run->checking;
    AUTO_FREE char *failure = describe_failure(health, result);
    if (!failure) {
        checking->failures = 0;
        checking->grace_ends_ms = 0;
        if (!run->latest->healthy)
            report_health(node, run, NULL);
        return;
    }
    if (node->timers.now_ms < checking->grace_ends_ms)
        return;
    report_health(node, run, failure);
    checking->failures++;
    if (checking->failures < health->consecutive_failures)
        return;
    AUTO_FREE char *cause = xasprintf("because it failed its health check %u time%s in a row: %s",
                                      checking->failures, plural(checking->failures), failure);
    run_kill_for(node, run, REASON_TASK_HEALTH_CHECK_STATUS_UPDATED, cause, -1);
}

/* ---- Checks */

static bool are_equal(const CheckStatusInfo *a, const CheckStatusInfo *b)
{
    AUTO_BUF struct buf first = { 0 };
    AUTO_BUF struct buf second = { 0 };
    pb_pack(a, &first);
    pb_pack(b, &second);
    return first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

static void take_check(struct node *node, struct run *run, const struct probe_result *result)
{
    AUTO_ARENA struct arena arena = { 0 };
    CheckStatusInfo *found = status_details_check(run->launch->task->check, result, &arena);
    if (run->status_count < MAX_UNACKNOWLEDGED &&
        !are_equal(found, status_details_last_check(run, &arena)))
        statuses_add(node, run,
                     MSG(RunState, .state = TASK_RUNNING, COPY(healthy, run->latest),
                         .check_status = found, SET(reason, REASON_TASK_CHECK_STATUS_UPDATED)),
                     SOURCE_EXECUTOR);
}

void checks_take_result(struct node *node, struct run *run, enum probe_kind kind,
                        const struct probe_result *result)
{
    struct schedule *schedule = run->checking ? &run->checking->schedules[kind] : NULL;
    if (!schedule || !schedule->is_probing)
        return;
    schedule->is_probing = false;
    timer_start(&node->timers, &schedule->timer, schedule->interval_ms, on_due);
    if (kind == PROBE_HEALTH)
        take_health(node, run, result);
    else
        take_check(node, run, result);
}
