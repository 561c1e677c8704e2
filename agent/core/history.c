#include "agent/core/history.h"

#include <stdio.h>

#include "agent/core/run_resources.h"
#include "common/base/units.h"
#include "common/model/container_info.h"

/* Labels and commands can be of any size, and the history must stay small. */
enum { LARGEST_REMEMBERED_LAUNCH = 64 * KIB };

struct completed_run {
    struct run_view view;
    struct link link;
    struct link user_link;
};

static CommandInfo *without_environment(const CommandInfo *command, struct arena *arena)
{
    CommandInfo *copy = command ? arena_copy(arena, command, sizeof(*copy)) : NULL;
    if (copy)
        copy->environment = NULL;
    return copy;
}

/* This and shown_executor name what they keep, so that a field that is added later is not shown by
 * accident. */
static TaskInfo *shown_task(const TaskInfo *task, struct arena *arena)
{
    HealthCheck *check =
        task->health_check ? arena_copy(arena, task->health_check, sizeof(*check)) : NULL;
    if (check)
        check->command = without_environment(check->command, arena);
    return ARENA_MSG(
        arena, TaskInfo, .name = task->name, .task_id = task->task_id, .agent_id = task->agent_id,
        .resources = task->resources, .n_resources = task->n_resources, .limits = task->limits,
        .n_limits = task->n_limits, .labels = task->labels, .discovery = task->discovery,
        .kill_policy = task->kill_policy, .command = without_environment(task->command, arena),
        .container = container_without_secrets(task->container, arena), .health_check = check);
}

static ExecutorInfo *shown_executor(const ExecutorInfo *info, struct arena *arena)
{
    return ARENA_MSG(arena, ExecutorInfo, COPY(type, info), .executor_id = info->executor_id,
                     .framework_id = info->framework_id, .name = info->name, .source = info->source,
                     .resources = info->resources, .n_resources = info->n_resources,
                     .labels = info->labels, .discovery = info->discovery,
                     .shutdown_grace_period = info->shutdown_grace_period,
                     .command = without_environment(info->command, arena),
                     .container = container_without_secrets(info->container, arena));
}

static struct run_description *describe(const RunLaunch *launch)
{
    AUTO_ARENA struct arena arena = { 0 };
    const ExecutorName *runs_in = launch->runs_in;
    const char *id = launch->task->task_id->value;
    struct run_description *description =
        NEW(struct run_description, .references = 1, .run_id = xstrdup(launch->run_id),
            .framework_id = xstrdup(launch->framework->info->id->value), .id = xstrdup(id),
            .executor_id = xstrdup(runs_in ? runs_in->executor_id : id),
            .executor_run_id = runs_in ? xstrdup(runs_in->run_id) : NULL,
            .user = xstrdup(launch->user), .owner = xstrdup(launch->framework->owner));
    pb_pack(MSG(RunLaunch, .run_id = launch->run_id, .framework = launch->framework,
                .user = launch->user, .runs_in = launch->runs_in,
                .task = shown_task(launch->task, &arena),
                .executor = launch->executor ? shown_executor(launch->executor, &arena) : NULL),
            &description->launch);
    return description;
}

void history_release_description(struct run_description *description)
{
    if (!description)
        return;
    assert(description->references > 0);
    description->references--;
    if (description->references)
        return;
    free(description->run_id);
    free(description->framework_id);
    free(description->id);
    free(description->executor_id);
    free(description->executor_run_id);
    free(description->user);
    free(description->owner);
    buf_free(&description->launch);
    free(description);
}

static struct run_view view_run(struct run *run)
{
    if (!run->description)
        run->description = describe(run->launch);
    run->description->references++;
    struct run_view view = {
        .description = run->description,
        .past_statuses = run->past_statuses,
        .state = run->latest->state,
        .pid = run->pid,
        .has_sandbox = run_has_processes(run) || run_is_default_executor(run),
        .has_processes = run_has_processes(run),
        .is_being_killed = run->kill_cause != NULL,
    };
    view.is_queued = !view.has_sandbox && !run->started && !run_has_ended(run);
    snprintf(view.address, sizeof(view.address), "%s", text_or(run_address(run), ""));
    run_resources_add_own(&view.limits, run);
    return view;
}

struct node_view node_take_view(struct node *node)
{
    struct node_view view = {
        .id = xstrdup(node->id),
        .ip = xstrdup(node->ip),
        .is_registered = node->registered,
        .counts = node->counts,
        .runs = xcalloc(node->completed.count + node->runs.count, sizeof(struct run_view)),
    };
    LIST_EACH (completed, &node->completed, struct completed_run, link) {
        completed->view.description->references++;
        view.runs[view.run_count++] = completed->view;
    }
    LIST_EACH (run, &node->runs, struct run, link)
        view.runs[view.run_count++] = view_run(run);
    return view;
}

void node_view_free(struct node_view *view)
{
    for (size_t i = 0; i < view->run_count; i++)
        history_release_description(view->runs[i].description);
    free(view->runs);
    free(view->id);
    free(view->ip);
    *view = (struct node_view){ 0 };
}

void history_note_status(struct node *node, struct run *run, const TaskStatus *status)
{
    struct past_statuses *past = &run->past_statuses;
    if (past->count == MAX_PAST_STATUSES ||
        (past->count && past->items[past->count - 1].state == status->state))
        past->count--;
    past->items[past->count++] = (struct past_status){ .state = status->state,
                                                       .timestamp = status->timestamp,
                                                       .has_healthy = status->has_healthy,
                                                       .healthy = status->healthy };
    if (!run->launch->executor)
        node->counts.status_updates++;
}

void history_note_invalid_update(struct node *node)
{
    node->counts.invalid_updates++;
}

void history_note_framework_message(struct node *node, bool was_passed_on)
{
    if (was_passed_on)
        node->counts.framework_messages++;
    else
        node->counts.dropped_framework_messages++;
}

static void count_outcome(struct node_counts *counts, struct outcome_count outcome)
{
    for (size_t i = 0; i < counts->outcome_count; i++) {
        struct outcome_count *seen = &counts->outcomes[i];
        if (seen->state == outcome.state && seen->has_reason == outcome.has_reason &&
            (!seen->has_reason || seen->reason == outcome.reason)) {
            seen->tasks++;
            return;
        }
    }
    /* An executor can give any reason. The last places are kept for one of each state. */
    if (outcome.has_reason &&
        counts->outcome_count >= MAX_OUTCOMES - mesos__v1__task_state__descriptor.n_values)
        count_outcome(counts, (struct outcome_count){ .state = outcome.state, .tasks = 1 });
    else
        counts->outcomes[counts->outcome_count++] = outcome;
}

void history_note_end(struct node *node, const struct run *run, const RunState *end)
{
    if (!run->launch->runs_in)
        node->counts.ended_executors++;
    if (run_has_processes(run) && end->has_reason && end->reason == REASON_CONTAINER_LAUNCH_FAILED)
        node->counts.launch_errors++;
    if (run->launch->executor)
        return;
    struct outcome_count outcome = {
        .state = end->state, .has_reason = end->has_reason, .reason = end->reason, .tasks = 1
    };
    if (end->state == TASK_KILLED && run->has_kill_reason) {
        outcome.has_reason = true;
        outcome.reason = run->kill_reason;
    }
    count_outcome(&node->counts, outcome);
}

static void forget(struct node *node, struct completed_run *completed)
{
    list_remove(&completed->link);
    user_history_remove(&node->completed_by_user, &completed->user_link);
    history_release_description(completed->view.description);
    free(completed);
}

void history_note_completed(struct node *node, struct run *run)
{
    struct run_view view = view_run(run);
    view.is_completed = true;
    if (view.description->launch.length > LARGEST_REMEMBERED_LAUNCH) {
        history_release_description(view.description);
        return;
    }
    struct completed_run *completed = NEW(struct completed_run, .view = view);
    list_append(&node->completed, &completed->link);
    user_history_add(&node->completed_by_user, view.description->owner, &completed->user_link);
    if (node->completed.count > MAX_COMPLETED_RUNS)
        forget(node, LIST_HEAD_OF(user_history_largest(&node->completed_by_user),
                                  struct completed_run, user_link));
}

void history_free(struct node *node)
{
    LIST_DRAIN (completed, &node->completed, struct completed_run, link)
        forget(node, completed);
    user_history_free(&node->completed_by_user);
}
