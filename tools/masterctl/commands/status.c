/* masterctl status: the cluster on one screen. */
#include <inttypes.h>

#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/print.h"
#include "tools/masterctl/lib/table.h"

enum { BAR_WIDTH = 20 };

static void print_resources(const ClusterStatus *status)
{
    AUTO_RESOURCES struct resources all = resources_of_list(RESOURCES_OF(status, capacity));
    AUTO_RESOURCES struct resources used = resources_of_list(RESOURCES_OF(status, used));
    AUTO_RESOURCES struct resources offered = resources_of_list(RESOURCES_OF(status, offered));
    struct table table = { 0 };
    table_start(&table, "RESOURCE,USED,OFFERED,CAPACITY,USE");
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].kind->name;
        double part = (double)resources_amount(&used, name) / (double)all.items[i].milli;
        char bar[BAR_WIDTH + 1] = { 0 };
        for (int at = 0; at < BAR_WIDTH; at++)
            bar[at] = at < part * BAR_WIDTH ? '#' : '.';
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", format_amount(&used, name).text);
        table_cell(&table, "%s", format_amount(&offered, name).text);
        table_cell(&table, "%s", format_amount(&all, name).text);
        table_cell(&table, "%s %3.0f%%", bar, part * 100);
    }
    table_finish(&table);
}

enum which { ALL, LIVE, ENDED };

static bool has_ended(const char *state)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value_by_name(&mesos__v1__task_state__descriptor, state);
    return value && task_state_is_terminal(value->value);
}

static void print_counts(const char *heading, ClusterStatusCount *const *counts, size_t count,
                         enum which which)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (which != ALL && has_ended(counts[i]->state) != (which == ENDED))
            continue;
        AUTO_FREE char *state = text_lower(counts[i]->state);
        buf_separate(&text, ", ");
        buf_printf(&text, "%" PRIu64 " %s", counts[i]->count,
                   state + (text_starts_with(state, "task_") ? strlen("task_") : 0));
    }
    print_line("%-12s%s", heading, text_or(buf_text(&text), "none"));
}

static void print_standbys(const Term *term)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < term->n_standbys; i++) {
        buf_separate(&text, ", ");
        buf_puts(&text, term->standbys[i]);
    }
    print_line("%-12s%s", "Standbys", text_or(buf_text(&text), "none"));
}

static void print_status(const ClusterStatus *status)
{
    print_line("%s%s%s on %s, up for %s", text_or(status->cluster, ""), status->cluster ? ": " : "",
               status->software, status->hostname,
               format_duration((int64_t)(status->time - status->started_time) * SECOND_MS).text);
    putchar('\n');
    if (status->n_capacity) {
        print_resources(status);
        putchar('\n');
    }
    if (status->term)
        print_standbys(status->term);
    print_counts("Agents", status->agents, status->n_agents, ALL);
    print_counts("Frameworks", status->frameworks, status->n_frameworks, ALL);
    print_counts("Tasks", status->tasks, status->n_tasks, LIVE);
    print_counts("Ended", status->tasks, status->n_tasks, ENDED);
    if (status->waiting_tasks)
        print_line("%-12s%" PRIu64 " task%s; `masterctl why FRAMEWORK` says for what", "Waiting",
                   status->waiting_tasks, plural(status->waiting_tasks));
    puts(status->n_troubles ? "\nTrouble" : "\nNo trouble.");
    for (size_t i = 0; i < status->n_troubles; i++)
        print_line("  %s", status->troubles[i]);
}

int command_status(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "json", FLAG_BOOL, 0, NULL, "Print one JSON object." },
        { 0 },
    };
    bool json = false;
    ctl_parse(ctl, flags, &json, 0);
    const Frame *answer =
        ctl_ask(ctl, FRAME(READ_STATUS, .read_status = MSG(ReadStatus)), FRAME_BODY_STATUS);
    if (!answer)
        return EXIT_FAILURE;
    if (json)
        print_json_object(answer->status);
    else
        print_status(answer->status);
    return EXIT_SUCCESS;
}
