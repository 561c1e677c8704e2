/* masterctl kill, logs and task: the commands that act on one task. */
#include <errno.h>
#include <inttypes.h>

#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/print.h"
#include "tools/masterctl/lib/tail.h"

enum { USAGE_TIMEOUT_MS = 2 * SECOND_MS };

struct options {
    const char *framework;
    bool follow;
    bool json;
};

#define FRAMEWORK_FLAG                                                     \
    {                                                                      \
        "framework", FLAG_TEXT, offsetof(struct options, framework), NULL, \
            "The task's framework, if several have a task with that id."   \
    }

int command_kill(struct ctl *ctl)
{
    static const struct flag flags[] = { FRAMEWORK_FLAG, { 0 } };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    TaskName *name =
        MSG(TaskName, .task = ctl->flags.operands.items[0], .framework_id = options.framework);
    return ctl_execute(ctl, FRAME(KILL_TASK, .kill_task = name));
}

struct copying {
    struct event_base *base;
    const char *task;
    bool is_incomplete;
};

static void on_missing(void *argument, const char *why)
{
    struct copying *copying = argument;
    say("cannot show all of the output of %s: %s", copying->task, why);
    copying->is_incomplete = true;
}

static void on_done(void *argument, uint64_t bytes UNUSED)
{
    const struct copying *copying = argument;
    event_base_loopbreak(copying->base);
}

static void on_delay(void *context UNUSED, const char *why)
{
    say("waiting for output: %s", why);
}

static void on_write_failed(void *argument, int problem)
{
    struct copying *copying = argument;
    if (problem != EPIPE)
        say("cannot write the output: %s", strerror(problem));
    copying->is_incomplete = true;
}

int command_logs(struct ctl *ctl)
{
    static const struct tail_handlers handlers = { .on_missing = on_missing,
                                                   .on_done = on_done,
                                                   .on_delay = on_delay,
                                                   .on_write_failed = on_write_failed };
    static const struct flag flags[] = {
        { "follow", FLAG_BOOL, offsetof(struct options, follow), NULL, "Go on until the task ends.",
          .alias = "f" },
        FRAMEWORK_FLAG,
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    ctl->rides_out_outages = options.follow;
    if (!ctl_connect(ctl))
        return EXIT_FAILURE;
    struct copying copying = { .base = ctl->base, .task = ctl->flags.operands.items[0] };
    struct tail_group *group =
        tail_group_create(ctl->base, ctl->connection, TAIL_STYLE_FILTERED, &handlers, &copying);
    tail_start(group, MSG(TaskName, .task = copying.task, .framework_id = options.framework),
               options.follow ? TAIL_UNTIL_END : TAIL_SNAPSHOT, &copying);
    event_base_dispatch(ctl->base);
    tail_group_destroy(group);
    return ctl->failed || copying.is_incomplete ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void show(const char *label, const char *text)
{
    if (text_is_set(text))
        print_line("%-12s %s", label, text);
}

static void show_moment(const TaskView *task, const char *label, double time, const char *more)
{
    AUTO_FREE char *text = xasprintf("%s  +%s%s%s", format_moment(time).text,
                                     format_seconds(time - task->launched_time).text,
                                     more ? "  " : "", text_or(more, ""));
    show(label, text);
}

static void show_timeline(const TaskView *task)
{
    show("Launched", format_moment(task->launched_time).text);
    if (task->has_started_time)
        show_moment(task, "Started", task->started_time, NULL);
    if (task->has_kill_time)
        show_moment(task, "Killed", task->kill_time, task->kill_cause);
    if (task->has_ended_time)
        show_moment(task, "Ended", task->ended_time, NULL);
}

struct usage_query {
    struct ctl *ctl;
    const char *run_id;
    const UsageRun *found;
};

static void on_usage(void *argument, const Frame *answer)
{
    struct usage_query *query = argument;
    const Usage *usage =
        answer && answer->body_case == FRAME_BODY_USAGE ? answer->usage : MSG(Usage);
    for (size_t i = 0; i < usage->n_runs; i++) {
        if (text_equal(usage->runs[i]->run_id, query->run_id))
            query->found = pb_clone(usage->runs[i], &query->ctl->answers);
    }
    event_base_loopbreak(query->ctl->base);
}

static void on_no_usage(CALLBACK_OF(base))
{
    say("the task's agent has not answered, so any throttling is not shown");
    event_base_loopbreak(base);
}

/* Asks the agent of a task that runs. Returns NULL if there is nothing to be had. */
static const UsageRun *ask_for_usage(struct ctl *ctl, const TaskView *task)
{
    static struct usage_query query; /* an answer may come after the timeout */
    if (task_state_is_terminal(task->state) || task->hosting_run_id)
        return NULL;
    query = (struct usage_query){ .ctl = ctl, .run_id = task->run_id };
    struct event *timeout = evtimer_new(ctl->base, on_no_usage, ctl->base);
    event_after(timeout, USAGE_TIMEOUT_MS);
    master_connection_request(
        ctl->connection,
        FRAME(READ_USAGE, .read_usage = MSG(ReadUsage, .agent_id = task->agent_id)), on_usage,
        &query);
    event_base_dispatch(ctl->base);
    event_free(timeout);
    return query.found;
}

static void show_throttling(const TaskView *task, const UsageRun *usage)
{
    if (!task->has_throttled_seconds)
        return;
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%s by its cpu cap", format_seconds(task->throttled_seconds).text);
    if (usage)
        buf_printf(&text, ", in %" PRIu64 " of %" PRIu64 " periods so far",
                   usage->throttled_periods, usage->cpu_periods);
    show("Throttled", buf_text(&text));
}

static void show_use(const TaskView *task, const UsageRun *usage)
{
    AUTO_FREE char *hint = xasprintf("counted with its executor: masterctl task %s",
                                     text_or(task->hosting_run_id, ""));
    if (task->has_peak_memory_bytes)
        show("Peak memory", format_size((int64_t)task->peak_memory_bytes).text);
    if (task->has_cpu_seconds)
        show("CPU time", format_seconds(task->cpu_seconds).text);
    show_throttling(task, usage);
    if (task->hosting_run_id)
        show("Use", hint);
    else if (!task_state_is_terminal(task->state))
        show("Use", "known at its end; `masterctl top` shows it now");
}

static void show_task(const TaskView *task, const UsageRun *usage)
{
    AUTO_RESOURCES struct resources size = resources_of_list(RESOURCES_OF(task, resources));
    AUTO_FREE char *asked = resources_describe(&size);
    show("Id", task->id);
    show("Run", task->run_id);
    show("Framework", task->framework_id);
    show("Executor", task->executor_id);
    show("Host", task->hostname);
    show("User", task->user);
    show("Role", task->role);
    show("Command", task->command);
    show("Image", task->image);
    show("Address", task->address);
    show("Asked for", size.count ? asked : NULL);
    show("State", task_state_name(task->state));
    if (task->has_healthy)
        show("Health", task->healthy ? "healthy" : "unhealthy");
    if (task->has_reason)
        show("Reason",
             pb_enum_name(&mesos__v1__task_status__reason__descriptor, (int)task->reason));
    if (task->cannot_die)
        show("Stuck", text_or(task->activity, "cannot die"));
    show("Message", text_or(task->message, task->cannot_die ? NULL : task->activity));
    show_timeline(task);
    show_use(task, usage);
}

int command_task(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "json", FLAG_BOOL, offsetof(struct options, json), NULL,
          "Print a JSON array of one object." },
        FRAMEWORK_FLAG,
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    TaskName *name =
        MSG(TaskName, .task = ctl->flags.operands.items[0], .framework_id = options.framework);
    const Frame *answer = ctl_ask(ctl, FRAME(SHOW_TASK, .show_task = name), FRAME_BODY_LISTING);
    const Listing *listing = answer ? answer->listing : MSG(Listing);
    if (!listing->n_tasks && !listing->n_executors)
        return EXIT_FAILURE;
    TaskView *task = listing->n_tasks ? listing->tasks[0] : listing->executors[0];
    const UsageRun *usage = ask_for_usage(ctl, task);
    if (usage && usage->throttled_ms) {
        task->has_throttled_seconds = true;
        task->throttled_seconds = (double)usage->throttled_ms / SECOND_MS;
    }
    if (options.json)
        print_json(&(struct views){ .items = (const void *[]){ task }, .count = 1 });
    else
        show_task(task, usage);
    return EXIT_SUCCESS;
}
