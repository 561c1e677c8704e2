/* The commands of masterctl that only print a list, and their columns. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"

#include <inttypes.h>

enum { COMMAND_WIDTH = 40, NAME_WIDTH = 60 };

static void short_cell(struct table *table, const char *text, size_t width)
{
    AUTO_FREE char *shown = text_shorten(text_or(text, ""), width);
    table_cell(table, "%s", shown);
}

static void joined_cell(struct table *table, const char *const *items, size_t count)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i ? "," : "", items[i]);
    table_cell(table, "%s", buf_text(&text));
}

static void span_cell(struct table *table, double from, double to)
{
    table_cell(table, "%s", format_seconds(MAX(to - from, 0.0)).text);
}

static void state_cell(struct table *table, const AgentView *agent)
{
    bool is_held = agent->n_holds && text_equal(agent->state, "connected");
    table_cell(table, "%s", is_held ? "held" : agent->state);
}

static void reasons_cell(struct table *table, const AgentView *agent)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < agent->n_holds + agent->n_restrictions; i++) {
        buf_separate(&text, "; ");
        buf_puts(&text,
                 i < agent->n_holds ? agent->holds[i] : agent->restrictions[i - agent->n_holds]);
    }
    table_cell(table, "%s", buf_text(&text));
}

static void add_agent(struct table *table, const void *view)
{
    static const char *const usual[] = { "cpus", "mem", "disk", "gpus", "ports" };
    const AgentView *agent = view;
    AUTO_RESOURCES struct resources total = resources_of_list(RESOURCES_OF(agent, resources));
    AUTO_RESOURCES struct resources used = resources_of_list(RESOURCES_OF(agent, used));
    AUTO_RESOURCES struct resources others = resources_quantities(&total);
    AUTO_BUF struct buf other_text = { 0 };
    AUTO_FREE char *attributes = attributes_format(ATTRIBUTES_OF(agent));
    table_cell(table, "%s:%u", agent->hostname, agent->port);
    state_cell(table, agent);
    table_cell(table, "%u", agent->tasks);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        table_cell(table, "%s/%s", format_amount(&used, usual[i]).text,
                   format_amount(&total, usual[i]).text);
    for (size_t i = 0; i < others.count; i++) {
        const char *name = others.items[i].kind->name;
        if (!roles_include((struct role_names){ .items = usual, .count = COUNT_OF(usual) }, name))
            buf_printf(&other_text, "%s%s:%s/%s", other_text.length ? ";" : "", name,
                       format_amount(&used, name).text, format_amount(&total, name).text);
    }
    table_cell(table, "%s", buf_text(&other_text));
    table_cell(table, "%s", attributes);
    reasons_cell(table, agent);
}

static void add_framework(struct table *table, const void *view)
{
    const FrameworkView *framework = view;
    table_cell(table, "%s", framework->id);
    short_cell(table, framework->name, NAME_WIDTH);
    table_cell(table, "%s%s", framework->user, framework->named_root ? " (in place of root)" : "");
    joined_cell(table, framework->roles, framework->n_roles);
    table_cell(table, "%s", framework->state);
    table_cell(table, "%u", framework->tasks);
    table_cell(table, "%.0f%%", framework->share * 100);
    table_resources_cell(table, RESOURCES_OF(framework, used));
    table_cell(table, "%.0" PRIu64, framework->waiting_tasks); /* nothing for 0 */
    AUTO_FREE char *problem =
        xasprintf("left %u offer%s unanswered, and is offered less", framework->unanswered_offers,
                  plural(framework->unanswered_offers));
    table_cell(table, "%s", framework->unanswered_offers ? problem : "");
}

static void add_task(struct table *table, const void *view)
{
    const TaskView *task = view;
    table_cell(table, "%s", task->id);
    table_cell(table, "%s", task_state_name(task->state) + strlen("TASK_"));
    table_cell(table, "%s", task->user);
    table_cell(table, "%s", task->hostname);
    table_resources_cell(table, RESOURCES_OF(task, resources));
    span_cell(table, task->launched_time, task->has_ended_time ? task->ended_time : wall_seconds());
    short_cell(table, task->command, COMMAND_WIDTH);
    const char *message = task->cannot_die ? text_or(task->activity, "cannot die")
                                           : text_or(task->message, text_or(task->activity, ""));
    table_cell(table, "%s", task->state == TASK_FINISHED ? "" : message);
}

static void add_executor(struct table *table, const void *view)
{
    const TaskView *executor = view;
    table_cell(table, "%s", executor->run_id);
    add_task(table, executor);
}

static void add_offer(struct table *table, const void *view)
{
    const OfferView *offer = view;
    table_cell(table, "%s", offer->id);
    table_cell(table, "%s", offer->framework_id);
    table_cell(table, "%s", offer->hostname);
    table_cell(table, "%s", offer->role);
    span_cell(table, 0, offer->age_seconds);
    table_resources_cell(table, RESOURCES_OF(offer, resources));
}

static void add_certificate(struct table *table, const void *view)
{
    const CertificateView *certificate = view;
    table_cell(table, "%s", certificate->serial);
    table_cell(table, "%s", certificate->kind);
    table_cell(table, "%s", certificate->name);
    table_cell(table, "%s", format_moment(certificate->expires_time).text);
    table_cell(table, "%s", text_or(certificate->revoked, ""));
}

static void time_cell(struct table *table, bool is_set, double time, const char *otherwise)
{
    table_cell(table, "%s", is_set ? format_moment(time).text : otherwise);
}

static void add_entry_start(struct table *table, const EntryView *entry)
{
    table_cell(table, "%s", entry->hostname);
    table_cell(table, "%s", text_or(entry->framework_id, entry->scope));
    table_cell(table, "%s%s%s", entry->origin, entry->added_by ? " " : "",
               text_or(entry->added_by, ""));
}

static void add_entry(struct table *table, const void *view)
{
    const EntryView *entry = view;
    add_entry_start(table, entry);
    time_cell(table, entry->has_expires_time, entry->expires_time, "forever");
    if (entry->has_expires_time)
        span_cell(table, wall_seconds(), entry->expires_time);
    else
        table_cell(table, "%s", "");
    table_cell(table, "%s", entry->reason);
    table_cell(table, "%s", text_or(entry->evidence, ""));
}

static void add_past_entry(struct table *table, const void *view)
{
    const EntryView *entry = view;
    add_entry_start(table, entry);
    time_cell(table, true, entry->listed_time, "");
    span_cell(table, entry->listed_time,
              entry->has_ended_time ? entry->ended_time : wall_seconds());
    table_cell(table, "%s", text_or(entry->ending, "in force"));
    table_cell(table, "%s", entry->reason);
    table_cell(table, "%s", text_or(entry->evidence, ""));
}

static void add_maintenance(struct table *table, const void *view)
{
    const MaintenanceView *host = view;
    AUTO_BUF struct buf answers = { 0 };
    for (size_t i = 0; i < host->n_answers; i++)
        buf_printf(&answers, "%s%s %s", i ? ", " : "", host->answers[i]->framework_id,
                   host->answers[i]->answer);
    table_cell(table, "%s", host->hostname);
    table_cell(table, "%s", host->state);
    time_cell(table, true, host->start_time, "");
    time_cell(table, host->has_end_time, host->end_time, "");
    table_cell(table, "%s", buf_text(&answers));
}

int command_agents(struct ctl *ctl)
{
    return listing_print(
        ctl,
        &(struct list_kind){
            .kind = LIST_REQUEST_KIND_AGENTS,
            .field = "agents",
            .headings = "AGENT,STATE,TASKS,CPUS,MEM,DISK,GPUS,PORTS,OTHER,ATTRIBUTES,HELD BACK",
            .add_row = add_agent });
}

int command_frameworks(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){
                 .kind = LIST_REQUEST_KIND_FRAMEWORKS,
                 .field = "frameworks",
                 .headings = "ID,NAME,USER,ROLES,STATE,TASKS,SHARE,USED,WAITING,TROUBLE",
                 .add_row = add_framework,
                 .all_help = "Also the removed frameworks that the master remembers." });
}

int command_tasks(struct ctl *ctl)
{
    return listing_print(
        ctl,
        &(struct list_kind){
            .kind = LIST_REQUEST_KIND_TASKS,
            .field = "tasks",
            .headings = "TASK,STATE,USER,HOST,RESOURCES,TIME,COMMAND,MESSAGE",
            .add_row = add_task,
            .all_help = "Every finished task that the master remembers, as --json always gives.",
            .recent_noun = "task" });
}

int command_executors(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){
                 .kind = LIST_REQUEST_KIND_EXECUTORS,
                 .field = "executors",
                 .headings = "RUN,EXECUTOR,STATE,USER,HOST,RESOURCES,TIME,COMMAND,MESSAGE",
                 .add_row = add_executor,
                 .all_help =
                     "Every finished executor that the master remembers, as --json always gives.",
                 .recent_noun = "executor" });
}

int command_offers(struct ctl *ctl)
{
    return listing_print(ctl,
                         &(struct list_kind){ .kind = LIST_REQUEST_KIND_OFFERS,
                                              .field = "offers",
                                              .headings = "OFFER,FRAMEWORK,HOST,ROLE,AGE,RESOURCES",
                                              .add_row = add_offer });
}

int command_cert_list(struct ctl *ctl)
{
    return listing_print(ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_CERTIFICATES,
                                                   .field = "certificates",
                                                   .headings = "SERIAL,KIND,NAME,EXPIRES,REVOKED",
                                                   .add_row = add_certificate });
}

int command_blacklist_list(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_BLACKLIST,
                                  .field = "blacklist",
                                  .headings = "HOST,SCOPE,ORIGIN,UNTIL,LEFT,REASON,EVIDENCE",
                                  .add_row = add_entry });
}

int command_blacklist_history(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_BLACKLIST,
                                  .field = "blacklist",
                                  .headings = "HOST,SCOPE,ORIGIN,LISTED,FOR,ENDING,REASON,EVIDENCE",
                                  .add_row = add_past_entry,
                                  .is_history = true });
}

int command_maintenance_list(struct ctl *ctl)
{
    return listing_print(ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_MAINTENANCE,
                                                   .field = "maintenance",
                                                   .headings = "HOST,STATE,START,END,ANSWERS",
                                                   .add_row = add_maintenance });
}
