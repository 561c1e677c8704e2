#include "master/core/blacklist/failure_tracking.h"

#include <inttypes.h>

#include "master/core/alloc/framework_roles.h"
#include "master/core/base/model.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"
#include "master/core/blacklist/probation.h"

enum { MAX_HOLD_DOUBLINGS = 3, MAX_TASKS_SEEN = 64, MAX_QUOTE_LENGTH = 400 };

/* ---- Classifying */

static bool is_own_doing(TaskStatusReason reason)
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

static bool fell_with_executor(const TaskRow *row)
{
    return row->has_reason && (row->reason == REASON_EXECUTOR_TERMINATED ||
                               row->reason == REASON_CONTAINER_LAUNCH_FAILED ||
                               row->reason == REASON_EXECUTOR_REGISTRATION_TIMEOUT);
}

/* `executor` is the task's, or NULL. */
static bool counts_against_host(const struct task *task, const struct task *executor)
{
    const TaskRow *row = &task->row;
    bool was_killed = row->kill_cause || (executor && executor->row.kill_cause);
    /* A full disk, or an agent on its way out, is no reason for a listing that would outlast it. */
    bool is_explained = task->agent->holds[HOLD_TROUBLE] != NULL;
    return row->state == TASK_FAILED && !was_killed && !is_explained &&
           !(row->has_reason && is_own_doing(row->reason));
}

/* ---- Witnesses */

int64_t evidence_proving_time_ms(const struct master *master, const struct standing *standing)
{
    return MAX(master->config.blacklist.running_ms, 2 * standing->longest_failure_ms);
}

/* Only since the failures began: earlier work may have been quite another kind. */
static char *describe_success(const struct standing *suspect)
{
    for (const struct link *at = suspect->framework->blacklist->good_machines.last; at;
         at = at->previous) {
        const struct standing *witness = LINK_OWNER(at, struct standing, record_link);
        if (witness->success_ms < suspect->first_failure_ms)
            return NULL;
        if (witness != suspect)
            return xasprintf("a task succeeded on %s", witness->machine->name);
    }
    return NULL;
}

/* The framework's oldest tasks come first, so a few are as good as all. */
static char *describe_survivor(const struct master *master, const struct standing *suspect)
{
    size_t seen = 0;
    LIST_EACH (task, &suspect->framework->tasks, struct task, framework_link) {
        if (task_is_executor(task) || !task->agent || task->agent->machine == suspect->machine)
            continue;
        int64_t ran_ms = master->timers.wall_ms - task->row.started_ms;
        if (task->row.state == TASK_RUNNING &&
            ran_ms >= evidence_proving_time_ms(master, suspect) &&
            !evidence_is_against(suspect->framework, task->agent->machine))
            return xasprintf("a task has run for %s on %s", format_duration(ran_ms).text,
                             task->agent->machine->name);
        if (++seen == MAX_TASKS_SEEN)
            break;
    }
    return NULL;
}

/* What shows that the work does well elsewhere, or NULL. The caller frees it. */
static char *find_witness(const struct master *master, const struct standing *suspect)
{
    char *success = describe_success(suspect);
    return success ? success : describe_survivor(master, suspect);
}

/* ---- Judging */

bool evidence_is_against(const struct framework *framework, const struct machine *machine)
{
    const struct standing *standing = standing_find(machine, framework);
    return standing && standing->streak > 0;
}

/* Offers that it declined while this host seemed fine are now its best chance. */
static void offer_others(struct master *master, const struct framework *framework)
{
    claimants_offer_again(master, framework);
}

/* Returns whether the host is listed. */
static bool judge(struct master *master, struct standing *standing)
{
    if (standing->entries[ORIGIN_AUTOMATIC])
        return true;
    if (standing->streak < master->config.blacklist.failures)
        return false;
    AUTO_FREE char *witness = find_witness(master, standing);
    if (!witness)
        return false;
    AUTO_FREE char *evidence =
        standing->on_probation
            ? xasprintf("it failed again on probation, while %s; the failure: %s", witness,
                        standing->last_failure)
            : xasprintf(
                  "%" PRId64 " failures in a row in %s, while %s; the last: %s", standing->streak,
                  format_duration(standing->last_failure_ms - standing->first_failure_ms).text,
                  witness, standing->last_failure);
    if (!verdicts_convict(master, standing, evidence))
        return false;
    offer_others(master, standing->framework);
    return true;
}

/* The evidence may have come in meanwhile. */
static void on_hold_over(void *master, struct timer *timer)
{
    struct standing *standing = CONTAINER_OF(timer, struct standing, hold);
    judge(master, standing);
    standing_changed(master, standing);
}

static void hold(struct master *master, struct standing *standing, bool fails_everywhere)
{
    if (timer_is_running(&standing->hold) || master->present_machines < 2)
        return;
    unsigned doublings = fails_everywhere ? 0 : MIN(standing->holds, (unsigned)MAX_HOLD_DOUBLINGS);
    if (!standing->holds++)
        offer_others(master, standing->framework);
    timer_start(&master->timers, &standing->hold, master->config.blacklist.hold_ms << doublings,
                on_hold_over);
    standing_changed(master, standing);
}

static void suspect(struct master *master, struct standing *standing)
{
    struct framework *framework = standing->framework;
    list_append(&framework->blacklist->failing_machines, &standing->record_link);
    AUTO_FREE char *witness = find_witness(master, standing);
    bool fails_everywhere = !witness && framework->blacklist->failing_machines.count > 1;
    if (fails_everywhere && framework->blacklist->has_accused &&
        !framework->blacklist->good_machines.count)
        verdicts_withdraw(master, framework);
    if (!judge(master, standing))
        hold(master, standing, fails_everywhere);
}

void evidence_forget(struct master *master, struct standing *standing)
{
    standing->streak = standing->longest_failure_ms = 0;
    standing->holds = 0;
    list_remove(&standing->record_link);
    if (!timer_is_running(&standing->hold))
        return;
    timer_stop(&master->timers, &standing->hold);
    standing_changed(master, standing);
}

void evidence_note_return(struct master *master, struct standing *standing)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    standing->streak = standing->framework ? policy->failures - 1 : 0;
    standing->first_failure_ms = standing->last_failure_ms = master->timers.now_ms;
    standing->holds = 0;
}

/* ---- Counting */

static void remember_failure(struct master *master, struct standing *standing,
                             const struct task *task, const struct task *executor)
{
    int64_t now_ms = master->timers.now_ms;
    if (now_ms - standing->last_failure_ms >= master->config.blacklist.window_ms)
        evidence_forget(master, standing);
    if (!standing->streak++)
        standing->first_failure_ms = now_ms;
    standing->last_failure_ms = now_ms;
    /* The first may have run well for days before the host went bad. */
    if (standing->streak == 2)
        standing->longest_failure_ms = 0;
    if (task->row.started_ms)
        standing->longest_failure_ms =
            MAX(standing->longest_failure_ms, master->timers.wall_ms - task->row.started_ms);
    free(standing->last_failure);
    standing->last_failure =
        text_shorten(text_or(task->row.message, "no message"), MAX_QUOTE_LENGTH);
    resources_free(&standing->failed_size);
    resources_add_scalars(&standing->failed_size, &task->resources);
    if (executor)
        resources_add_scalars(&standing->failed_size, &executor->resources);
}

static void note_failure(struct master *master, struct standing *standing, const struct task *task,
                         const struct task *executor)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    /* An executor that takes thirty tasks with it has failed once. */
    if (executor && fell_with_executor(&task->row)) {
        if (standing->failed_executor == executor->serial)
            return;
        standing->failed_executor = executor->serial;
    }
    remember_failure(master, standing, task, executor);
    /* Each further try would cost the whole timeout again. */
    bool was_slow =
        task->row.has_reason && task->row.reason == REASON_EXECUTOR_REGISTRATION_TIMEOUT;
    if (was_slow || standing->streak >= MIN(policy->hold_failures, policy->failures))
        suspect(master, standing);
}

static void note_success(struct master *master, struct standing *standing)
{
    evidence_forget(master, standing);
    standing->success_ms = master->timers.now_ms;
    /* A listed host gets no new work, so it would stand as a witness whatever became of the work.
     */
    if (!standing_entry(standing))
        list_append(&standing->framework->blacklist->good_machines, &standing->record_link);
    probation_end(master, standing, "a task succeeded there");
    probation_end(master, standing->machine->blacklist->with_cluster, "a task succeeded there");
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
    struct standing *standing = standing_of(master, task->agent->machine, task->framework);
    standing_keep(master, standing, master->config.blacklist.window_ms);
    if (succeeded)
        note_success(master, standing);
    else
        note_failure(master, standing, task, executor);
}
