/* masterctl top: what running tasks use, from two measurements by their agents. */
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/map.h"
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"
#include "tools/masterctl/lib/table.h"

enum { ANSWER_TIMEOUT_MS = 5 * SECOND_MS, MAX_OPEN_REQUESTS = 5000 };

struct options {
    int64_t interval_ms;
    const char *user;
    const char *host;
    bool once;
    bool json;
};

struct row {
    UsageView *view;
    struct resources asked;
    uint64_t clock_ms; /* of its last measurement; 0 before the first */
};

/* The struct outlives the rounds, since an answer may come after its round has given up. */
struct top {
    struct ctl *ctl;
    struct options options;
    size_t open_requests;
    bool is_waiting;

    /* The rest belongs to the current round. */
    struct arena arena;
    struct map rows_by_run;
    struct row **rows;
    size_t row_count;
    struct map agents;
    const char **agent_ids;
    size_t agent_count;
};

static void add_row(struct top *top, const TaskView *task)
{
    if ((top->options.user && !text_equal(top->options.user, task->user)) ||
        (top->options.host && strcasecmp(top->options.host, task->hostname) != 0))
        return;
    struct row *host = map_get(&top->rows_by_run, text_or(task->hosting_run_id, ""));
    AUTO_RESOURCES struct resources asked = resources_of_list(RESOURCES_OF(task, resources));
    if (host)
        resources_add(&host->asked, &asked);
    if (task->hosting_run_id)
        return;
    struct row *row = arena_alloc(&top->arena, sizeof(*row));
    *row = (struct row){ .view = ARENA_MSG(&top->arena, UsageView, .id = task->id,
                                           .run_id = task->run_id, .hostname = task->hostname,
                                           .user = task->user),
                         .asked = resources_copy(&asked) };
    map_put(&top->rows_by_run, task->run_id, row);
    ARENA_APPEND(&top->arena, top->rows, top->row_count, row);
    if (!map_get(&top->agents, task->agent_id))
        ARENA_APPEND(&top->arena, top->agent_ids, top->agent_count, task->agent_id);
    map_put(&top->agents, task->agent_id, row);
}

static bool list_runs(struct top *top)
{
    struct views views = { 0 };
    bool listed =
        listing_fetch_all(top->ctl, LIST_REQUEST_KIND_EXECUTORS, "executors", true, &views) &&
        listing_fetch_all(top->ctl, LIST_REQUEST_KIND_TASKS, "tasks", true, &views);
    for (size_t i = 0; listed && i < views.count; i++)
        add_row(top, views.items[i]);
    return listed;
}

static void take_measurement(struct row *row, const UsageRun *run, uint64_t clock_ms)
{
    UsageView *view = row->view;
    double cpu_seconds = (double)run->cpu_ms / SECOND_MS;
    view->has_cpus_used = row->clock_ms && clock_ms > row->clock_ms;
    if (view->has_cpus_used)
        view->cpus_used = MAX(cpu_seconds - view->cpu_seconds, 0.0) * SECOND_MS /
                          (double)(clock_ms - row->clock_ms);
    view->cpu_seconds = cpu_seconds;
    view->memory_bytes = run->memory_bytes;
    view->processes = run->processes;
    row->clock_ms = clock_ms;
}

static void on_usage(void *argument, const Frame *answer)
{
    struct top *top = argument;
    const Usage *usage =
        answer && answer->body_case == FRAME_BODY_USAGE ? answer->usage : MSG(Usage);
    if (answer && answer->body_case == FRAME_BODY_REFUSAL)
        say("%s", answer->refusal->message);
    for (size_t i = 0; i < usage->n_runs; i++) {
        struct row *row = map_get(&top->rows_by_run, usage->runs[i]->run_id);
        if (row)
            take_measurement(row, usage->runs[i], usage->clock_ms);
    }
    top->open_requests--;
    if (top->open_requests == 0 && top->is_waiting)
        event_base_loopbreak(top->ctl->base);
}

static void on_timeout(CALLBACK_OF(argument))
{
    struct top *top = argument;
    say("%zu agent%s not answered, and %s left out", top->open_requests,
        top->open_requests == 1 ? " has" : "s have", top->open_requests == 1 ? "is" : "are");
    event_base_loopbreak(top->ctl->base);
}

static bool ask_agents(struct top *top)
{
    struct ctl *ctl = top->ctl;
    struct event *timeout = evtimer_new(ctl->base, on_timeout, top);
    for (size_t i = 0; i < top->agent_count && !ctl->failed; i++) {
        top->open_requests++;
        master_connection_request(
            ctl->connection,
            FRAME(READ_USAGE, .read_usage = MSG(ReadUsage, .agent_id = top->agent_ids[i])),
            on_usage, top);
        if (i + 1 < top->agent_count && top->open_requests < MAX_OPEN_REQUESTS)
            continue;
        event_after(timeout, ANSWER_TIMEOUT_MS);
        top->is_waiting = true;
        event_base_dispatch(ctl->base);
        top->is_waiting = false;
    }
    event_free(timeout);
    return !ctl->failed;
}

static int busiest_first(const void *a, const void *b)
{
    const UsageView *x = *(const UsageView *const *)a;
    const UsageView *y = *(const UsageView *const *)b;
    if (x->cpus_used != y->cpus_used)
        return x->cpus_used < y->cpus_used ? 1 : -1;
    if (x->memory_bytes != y->memory_bytes)
        return x->memory_bytes < y->memory_bytes ? 1 : -1;
    return 0;
}

static void add_cells(struct table *table, const UsageView *view)
{
    AUTO_RESOURCES struct resources asked = resources_of_list(RESOURCES_OF(view, resources));
    table_cell(table, "%s", view->id);
    table_cell(table, "%s", view->user);
    table_cell(table, "%s", view->hostname);
    table_cell(table, "%.2f/%s", view->cpus_used,
               format_milli(resources_amount(&asked, "cpus")).text);
    table_cell(table, "%s/%s", format_size((int64_t)view->memory_bytes).text,
               format_size(resources_amount(&asked, "mem") * MIB / 1000).text);
    table_cell(table, "%u", view->processes);
    table_cell(table, "%s", format_seconds(view->cpu_seconds).text);
}

static size_t terminal_rows(void)
{
    struct winsize size = { 0 };
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row : SIZE_MAX;
}

static void show(struct top *top, bool repeats)
{
    struct views views = { 0 };
    for (size_t i = 0; i < top->row_count; i++) {
        struct row *row = top->rows[i];
        struct resource_list asked = resources_to_list(&row->asked, REFINED, &top->arena);
        row->view->resources = asked.items;
        row->view->n_resources = asked.count;
        if (row->clock_ms)
            ARENA_APPEND(&top->arena, views.items, views.count, row->view);
    }
    if (views.count)
        qsort(views.items, views.count, sizeof(*views.items), busiest_first);
    if (top->options.json) {
        print_json(&views);
        return;
    }
    struct table table = { 0 };
    fputs(repeats ? "\033[H\033[2J" : "", stdout);
    table_start(&table, "TASK,USER,HOST,CPUS,MEM,PROCESSES,CPU TIME");
    for (size_t i = 0; i < (repeats ? MIN(views.count, terminal_rows() - 2) : views.count); i++)
        add_cells(&table, views.items[i]);
    table_finish(&table);
    fflush(stdout);
}

static void end_round(struct top *top)
{
    for (size_t i = 0; i < top->row_count; i++)
        resources_free(&top->rows[i]->asked);
    map_free(&top->rows_by_run);
    map_free(&top->agents);
    arena_free(&top->arena);
    top->rows = NULL;
    top->agent_ids = NULL;
    top->row_count = top->agent_count = 0;
}

#define OPTION(member) offsetof(struct options, member)

int command_top(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "interval", FLAG_DURATION, OPTION(interval_ms), "1s",
          "The time over which cpu use is measured.", .minimum = 10 },
        { "user", FLAG_TEXT, OPTION(user), NULL, "Only this user's tasks." },
        { "host", FLAG_TEXT, OPTION(host), NULL, "Only the tasks on this host." },
        { "once", FLAG_BOOL, OPTION(once), NULL,
          "Print one table, as it does when not on a terminal." },
        { "json", FLAG_BOOL, OPTION(json), NULL, "Print one JSON array of objects." },
        { 0 },
    };
    static struct top top;
    top.ctl = ctl;
    ctl_parse(ctl, flags, &top.options, 0);
    bool repeats = isatty(STDOUT_FILENO) && !top.options.once && !top.options.json;
    bool works = ctl_connect(ctl);
    for (bool first = true; works && (first || repeats); first = false) {
        works = list_runs(&top) && ask_agents(&top) && ctl_pause(ctl, top.options.interval_ms) &&
                ask_agents(&top);
        if (works)
            show(&top, repeats);
        end_round(&top);
        arena_free(&ctl->answers);
    }
    return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
