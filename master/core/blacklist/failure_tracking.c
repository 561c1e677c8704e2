#include "master/core/blacklist/failure_tracking.h"

#include <inttypes.h>

#include "master/core/alloc/framework_roles.h"
#include "master/core/base/model.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"
#include "master/core/blacklist/probation.h"

enum { MAX_BACKOFF_DOUBLINGS = 3, MAX_TASKS_SEEN = 64, MAX_QUOTE_LENGTH = 400 };

/* ---- Classifying */

static bool is_task_at_fault(TaskStatusReason reason)
{
    switch (reason) {
    case REASON_CONTAINER_LIMITATION:
    case REASON_CONTAINER_LIMITATION_MEMORY:
    case REASON_CONTAINER_LIMITATION_DISK:
    case REASON_MAX_COMPLETION_TIME_REACHED:
    case REASON_TASK_INVALID:
        return true;
    default:
        return false;
    }
}

static bool failed_with_executor(const TaskRow *row)
{
    return row->has_reason && (row->reason == REASON_EXECUTOR_TERMINATED ||
                               row->reason == REASON_CONTAINER_LAUNCH_FAILED ||
                               row->reason == REASON_EXECUTOR_REGISTRATION_TIMEOUT);
}

/* `executor` is the task's executor, or NULL. */
static bool counts_against_host(const struct task *task, const struct task *executor)
{
    const TaskRow *row = &task->row;
    bool was_killed = row->kill_cause || (executor && executor->row.kill_cause);
    /* A full disk, or an agent on its way out, is no reason for a listing that would outlast it. */
    bool is_explained = task->agent->holds[HOLD_AGENT_ERROR] != NULL;
    return row->state == TASK_FAILED && !was_killed && !is_explained &&
           !(row->has_reason && is_task_at_fault(row->reason));
}

/* ---- Evidence of success elsewhere */

int64_t failures_proving_time_ms(const struct master *master, const struct host_record *host_record)
{
    return MAX(master->config.blacklist.running_ms, 2 * host_record->longest_failure_ms);
}

/* Describes a success on another host, or returns NULL. Only those since the failures began count,
 * because earlier work may have been of quite another kind. */
static char *describe_success(const struct host_record *failing)
{
    for (const struct link *at = failing->framework->blacklist->good_machines.last; at;
         at = at->previous) {
        const struct host_record *good = LINK_OWNER(at, struct host_record, outcome_link);
        if (good->success_ms < failing->first_failure_ms)
            return NULL;
        if (good != failing)
            return xasprintf("a task succeeded on %s", good->machine->name);
    }
    return NULL;
}

/* Describes a task that has run for long enough on another host, or returns NULL. The framework's
 * oldest tasks come first, so looking at a few is as good as looking at all. */
static char *describe_running_task(const struct master *master, const struct host_record *failing)
{
    size_t seen = 0;
    LIST_EACH (task, &failing->framework->tasks, struct task, framework_link) {
        if (task_is_executor(task) || !task->agent || task->agent->machine == failing->machine)
            continue;
        int64_t ran_ms = master->timers.wall_ms - task->row.started_ms;
        if (task->row.state == TASK_RUNNING &&
            ran_ms >= failures_proving_time_ms(master, failing) &&
            !failures_are_recent(failing->framework, task->agent->machine))
            return xasprintf("a task has run for %s on %s", format_duration(ran_ms).text,
                             task->agent->machine->name);
        seen++;
        if (seen == MAX_TASKS_SEEN)
            break;
    }
    return NULL;
}

/* Returns what shows that the work does well elsewhere, or NULL. The caller frees it. */
static char *describe_success_elsewhere(const struct master *master,
                                        const struct host_record *failing)
{
    char *success = describe_success(failing);
    return success ? success : describe_running_task(master, failing);
}

/* ---- Backing off and blacklisting */

bool failures_are_recent(const struct framework *framework, const struct machine *machine)
{
    const struct host_record *host_record = host_record_find(machine, framework);
    return host_record && host_record->streak > 0;
}

/* The offers that the framework declined while this host seemed fine are now its best chance. */
static void offer_other_hosts(struct master *master, const struct framework *framework)
{
    framework_roles_offer_again(master, framework);
}

static char *describe_evidence(const struct host_record *host_record, const char *elsewhere)
{
    if (host_record->on_probation)
        return xasprintf("it failed again on probation, while %s; the failure: %s", elsewhere,
                         host_record->last_failure);
    int64_t span_ms = host_record->last_failure_ms - host_record->first_failure_ms;
    return xasprintf("%" PRId64 " failures in a row in %s, while %s; the last: %s",
                     host_record->streak, format_duration(span_ms).text, elsewhere,
                     host_record->last_failure);
}

/* Blacklists the host for the framework if the streak is long enough and the work does well
 * elsewhere. Returns whether the host is blacklisted. */
static bool blacklist_if_proven(struct master *master, struct host_record *host_record)
{
    if (host_record->entries[ORIGIN_AUTOMATIC])
        return true;
    if (host_record->streak < master->config.blacklist.failures)
        return false;
    AUTO_FREE char *elsewhere = describe_success_elsewhere(master, host_record);
    if (!elsewhere)
        return false;
    AUTO_FREE char *evidence = describe_evidence(host_record, elsewhere);
    if (!policy_add_for_failures(master, host_record, evidence))
        return false;
    offer_other_hosts(master, host_record->framework);
    return true;
}

/* Evidence of success elsewhere may have come in during the back-off. */
static void on_backoff_over(void *master, struct timer *timer)
{
    struct host_record *host_record = CONTAINER_OF(timer, struct host_record, backoff);
    blacklist_if_proven(master, host_record);
    host_record_changed(master, host_record);
}

static void back_off(struct master *master, struct host_record *host_record, bool fails_everywhere)
{
    if (timer_is_running(&host_record->backoff) || master->present_machines < 2)
        return;
    unsigned doublings =
        fails_everywhere ? 0 : MIN(host_record->backoffs, (unsigned)MAX_BACKOFF_DOUBLINGS);
    host_record->backoffs++;
    if (host_record->backoffs == 1)
        offer_other_hosts(master, host_record->framework);
    timer_start(&master->timers, &host_record->backoff,
                master->config.blacklist.hold_ms << doublings, on_backoff_over);
    host_record_changed(master, host_record);
}

static void handle_streak(struct master *master, struct host_record *host_record)
{
    struct framework *framework = host_record->framework;
    list_append(&framework->blacklist->failing_machines, &host_record->outcome_link);
    AUTO_FREE char *elsewhere = describe_success_elsewhere(master, host_record);
    bool fails_everywhere = !elsewhere && framework->blacklist->failing_machines.count > 1;
    if (fails_everywhere && framework->blacklist->has_reported_failures &&
        !framework->blacklist->good_machines.count)
        policy_withdraw(master, framework);
    if (!blacklist_if_proven(master, host_record))
        back_off(master, host_record, fails_everywhere);
}

void failures_forget(struct master *master, struct host_record *host_record)
{
    host_record->streak = host_record->longest_failure_ms = 0;
    host_record->backoffs = 0;
    list_remove(&host_record->outcome_link);
    if (!timer_is_running(&host_record->backoff))
        return;
    timer_stop(&master->timers, &host_record->backoff);
    host_record_changed(master, host_record);
}

void failures_note_expiry(struct master *master, struct host_record *host_record)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    host_record->streak = host_record->framework ? policy->failures - 1 : 0;
    host_record->first_failure_ms = host_record->last_failure_ms = master->timers.now_ms;
    host_record->backoffs = 0;
}

/* ---- Counting */

static void remember_failure(struct master *master, struct host_record *host_record,
                             const struct task *task, const struct task *executor)
{
    int64_t now_ms = master->timers.now_ms;
    if (now_ms - host_record->last_failure_ms >= master->config.blacklist.window_ms)
        failures_forget(master, host_record);
    host_record->streak++;
    if (host_record->streak == 1)
        host_record->first_failure_ms = now_ms;
    host_record->last_failure_ms = now_ms;
    /* The first task to fail may have run well for days before the host went bad. */
    if (host_record->streak == 2)
        host_record->longest_failure_ms = 0;
    if (task->row.started_ms)
        host_record->longest_failure_ms =
            MAX(host_record->longest_failure_ms, master->timers.wall_ms - task->row.started_ms);
    free(host_record->last_failure);
    host_record->last_failure =
        text_shorten(text_or(task->row.message, "no message"), MAX_QUOTE_LENGTH);
    resources_free(&host_record->failed_size);
    resources_add_scalars(&host_record->failed_size, &task->resources);
    if (executor)
        resources_add_scalars(&host_record->failed_size, &executor->resources);
}

static void note_failure(struct master *master, struct host_record *host_record,
                         const struct task *task, const struct task *executor)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    /* An executor that takes thirty tasks with it has failed once. */
    if (executor && failed_with_executor(&task->row)) {
        if (host_record->failed_executor == executor->serial)
            return;
        host_record->failed_executor = executor->serial;
    }
    remember_failure(master, host_record, task, executor);
    /* Each further try would cost the whole timeout again. */
    bool was_slow =
        task->row.has_reason && task->row.reason == REASON_EXECUTOR_REGISTRATION_TIMEOUT;
    if (was_slow || host_record->streak >= MIN(policy->hold_failures, policy->failures))
        handle_streak(master, host_record);
}

static void note_success(struct master *master, struct host_record *host_record)
{
    failures_forget(master, host_record);
    host_record->success_ms = master->timers.now_ms;
    /* A blacklisted host gets no new work, so its success would stay as evidence whatever became of
     * the work. */
    if (!host_record_entry(host_record))
        list_append(&host_record->framework->blacklist->good_machines, &host_record->outcome_link);
    probation_end(master, host_record, "a task succeeded there");
    probation_end(master, host_record->machine->blacklist->cluster_record,
                  "a task succeeded there");
}

void blacklist_note_task_end(struct master *master, const struct task *task)
{
    if (!master->config.blacklist.automatic || task_is_executor(task) || !task->framework ||
        !task->agent)
        return;
    const struct task *executor = task->row.executor_run_id
                                      ? map_get(&master->tasks_by_run, task->row.executor_run_id)
                                      : NULL;
    bool succeeded = task->row.state == TASK_FINISHED;
    if (!succeeded && !counts_against_host(task, executor))
        return;
    struct host_record *host_record =
        host_record_get(master, task->agent->machine, task->framework);
    host_record_keep(master, host_record, master->config.blacklist.window_ms);
    if (succeeded)
        note_success(master, host_record);
    else
        note_failure(master, host_record, task, executor);
}
