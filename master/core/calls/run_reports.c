#include "master/core/calls/run_reports.h"

#include "master/core/alloc/usage.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/takeover.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/credentials.h"

static const char *role_of(const RunReport *report)
{
    const ResourceAllocationInfo *allocation =
        report->n_resources ? report->resources[0]->allocation_info : NULL;
    return text_or(allocation ? allocation->role : NULL, "*");
}

int run_reports_check(const Registration *registration, struct error *err)
{
    for (size_t i = 0; i < registration->n_frameworks; i++) {
        const FrameworkReport *report = registration->frameworks[i];
        if (check_id("framework id", report->info->id ? report->info->id->value : "", err) < 0 ||
            framework_info_check(report->info, err) < 0 || check_user_name(report->owner, err) < 0)
            return error_wrap(err, "frameworks[%zu]", i);
    }
    for (size_t i = 0; i < registration->n_runs; i++) {
        const RunReport *report = registration->runs[i];
        AUTO_RESOURCES struct resources resources = { 0 };
        if (check_id("run id", report->run_id, err) < 0 ||
            check_id("task id", report->task_id, err) < 0 ||
            check_id("framework id", report->framework_id, err) < 0 ||
            check_user_name(report->user, err) < 0 || check_role(role_of(report), err) < 0 ||
            (report->runs_in && (check_id("run id", report->runs_in->run_id, err) < 0 ||
                                 check_id("executor id", report->runs_in->executor_id, err) < 0)) ||
            (report->executor_digest &&
             check_id("executor digest", report->executor_digest, err) < 0) ||
            resources_from_list(&resources, RESOURCES_OF(report, resources), err) < 0)
            return error_wrap(err, "runs[%zu]", i);
    }
    return 0;
}

/* Anyone can subscribe under an id that the master has lost, and must not get its tasks that way.
 */
static void verify_owner(struct master *master, struct framework *framework,
                         const FrameworkReport *report)
{
    bool is_same_user = text_equal(framework->info->user, report->info->user) &&
                        !text_equal(framework->owner, ANONYMOUS_NAME);
    framework_note_verified(framework);
    if (text_equal(framework->owner, report->owner) || is_same_user)
        return;
    AUTO_FREE char *message =
        xasprintf("the framework %s belongs to %s", framework->id, report->owner);
    struct peer *peer = framework->peer;
    framework_deactivate(master, framework);
    session_end_with_error(master, peer, message);
    LIST_DRAIN (task, &framework->tasks, struct task, framework_link)
        task_abandon(master, task, "because its framework's id is another user's");
    reconcile_drop(master, framework);
    framework_set_owner(framework, report->owner);
    framework_set_access(framework, report->access);
    framework_set_info(master, framework, report->info, (struct role_names){ 0 });
    framework_save(master, framework);
    framework_await_return(master, framework);
}

/* Only a master that has lost its database, or has long forgotten a framework, learns of one from
 * an agent. */
static void adopt_frameworks(struct master *master, const Registration *registration)
{
    struct map needed = { 0 };
    for (size_t i = 0; i < registration->n_runs; i++) {
        RunReport *report = registration->runs[i];
        if (!map_get(&master->tasks_by_run, report->run_id))
            map_put(&needed, report->framework_id, report);
    }
    for (size_t i = 0; i < registration->n_frameworks; i++) {
        const FrameworkReport *report = registration->frameworks[i];
        struct framework *framework = map_get(&master->frameworks_by_id, report->info->id->value);
        if (!map_get(&needed, report->info->id->value))
            continue;
        if (framework && framework->is_unverified && !framework->removed_ms)
            verify_owner(master, framework, report);
        if (framework)
            continue;
        framework = framework_create(master, report->info, report->owner);
        framework_note_recovered(framework, false);
        framework_set_access(framework, report->access);
        log_info("framework recovered from an agent framework=%s owner=%s", framework->id,
                 framework->owner);
        framework_save(master, framework);
        framework_await_return(master, framework);
    }
    map_free(&needed);
}

static struct task *adopt_task(struct master *master, struct agent *agent, const RunReport *report)
{
    struct framework *framework = map_get(&master->frameworks_by_id, report->framework_id);
    const char *cause = takeover_check_run(master, agent, report);
    AUTO_RESOURCES struct resources resources = resources_of_list(RESOURCES_OF(report, resources));
    const TaskRow *row =
        MSG(TaskRow, .run_id = report->run_id, .task_id = report->task_id,
            .framework_id = report->framework_id, .name = report->name, .user = report->user,
            .owner = framework ? framework->owner : report->user, .command = report->command,
            .executor_digest = report->executor_digest, .role = role_of(report),
            SET(no_system_account, report->no_system_account), COPY(launched_ms, report),
            .extras = report->extras,
            .executor_id = report->runs_in ? report->runs_in->executor_id : NULL,
            .executor_run_id = report->runs_in ? report->runs_in->run_id : NULL,
            SET(in_default_executor, report->runs_in && report->runs_in->is_default));
    struct task *task = task_create(master, row, &resources, agent, cause ? NULL : framework);
    task_note_adoption(task, report->epoch, credentials_task_was_revoked(master, task));
    if (cause)
        task_abandon(master, task, cause);
    return task;
}

/* Handles a task that is back after its agent was unreachable or removed. Whatever the framework
 * was told of it, or would have been told had it asked, must stay true. */
static void handle_return(struct master *master, struct task *task)
{
    AUTO_FREE char *lost = xasprintf("The agent on %s was unreachable", task->row.hostname);
    if (!task->framework || task->row.written_off)
        return;
    if (!HAS_CAPABILITY(task->framework->info, PARTITION_AWARE)) {
        task_end_by_master(master, task,
                           (struct task_end){ .state = TASK_LOST,
                                              .reason = REASON_AGENT_REMOVED,
                                              .message = lost });
    } else if (!task->row.vacated) {
        status_updates_set_told(task, task->row.state);
        status_updates_note_return(master, task);
    }
}

/* A run that the master's records lack was reported lost only if its framework asked about it. */
static bool was_reported_lost(const struct task *task, bool is_known, struct absence absence)
{
    if (is_known || !absence.is_unrecorded)
        return absence.was_reported_lost;
    return task->framework && task->framework->told_lost_ms &&
           task->framework->told_lost_ms >= task->row.launched_ms;
}

static void take_report(struct master *master, struct agent *agent, const RunReport *report,
                        struct absence absence)
{
    struct task *task = map_get(&master->tasks_by_run, report->run_id);
    if (task && !text_equal(task->row.agent_id, agent->id))
        return;
    /* An earlier leader's record of the run may rest on a decision that never reached ZooKeeper. */
    if (task && !task->agent && task->serial <= master->inherited_tasks) {
        task_erase(master, task);
        task = NULL;
    }
    if (task && !task->agent && task_state_is_terminal(report->latest->state))
        return;
    if (task && !task->agent) {
        task_readmit(master, task, agent);
        return;
    }
    bool is_known = task != NULL;
    if (is_known) {
        task_note_report(task, agent);
        task_resend_kill(master, task);
        task_set_reported(master, task, report->latest);
    } else {
        task = adopt_task(master, agent, report);
        task_catch_up(master, task, report->latest);
    }
    if (task->row.completed)
        return;
    if (was_reported_lost(task, is_known, absence)) {
        task_changed(master, task);
        handle_return(master, task);
    } else if (task->framework && !task->has_returned &&
               text_lists(agent->returned_runs, task->row.run_id)) {
        status_updates_note_return(master, task);
    } else if (!is_known) {
        reconcile_answer_implicit(master, task);
    }
    if (!is_known)
        reconcile_answer_about(master, task);
}

static void end_unreported(struct master *master, struct task *task, struct absence absence)
{
    bool may_be_forgotten =
        absence.is_unrecorded || (absence.has_no_stamp && task->serial <= master->restored_tasks);
    /* The agent stores a task before it starts it, and reports on it only after that. */
    bool never_started =
        task->row.state == TASK_STAGING && !may_be_forgotten && !absence.may_be_copy;
    AUTO_FREE char *message =
        xasprintf("The agent on %s %s", task->row.hostname,
                  never_started ? "never received the task" : "no longer knows the task");
    task_leave_agent(master, task);
    task_end_by_master(master, task,
                       (struct task_end){ .state = never_started ? TASK_DROPPED : TASK_GONE,
                                          .reason = REASON_RECONCILIATION,
                                          .message = message,
                                          .never_started = never_started });
}

void run_reports_take(struct master *master, struct agent *agent, const Registration *registration,
                      struct absence absence)
{
    struct list unreported = { 0 };
    tasks_await_reports(agent, &unreported);
    adopt_frameworks(master, registration);
    for (size_t i = 0; i < registration->n_runs; i++)
        take_report(master, agent, registration->runs[i], absence);
    LIST_DRAIN (task, &unreported, struct task, agent_link)
        end_unreported(master, task, absence);
    usage_recount(agent);
    takeover_note_runs(master, agent, registration);
}
