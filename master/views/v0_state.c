/* The v0 endpoints: /state, and those that are parts of it. */
#include "master/core/alloc/framework_roles.h"
#include "master/core/base/model.h"
#include "master/views/messages.h"

enum detail { SUMMARY, WHOLE, WITH_FULL_RESOURCES };

struct task_list {
    struct listed_task {
        const struct task *task;
        enum task_category category; /* copied here, so that skipping a task costs no cache miss */
    } * items;
    size_t count;
};

/* An index has every task that is remembered, under the id of its framework or of its agent. */
struct task_index {
    struct map lists;
    struct arena arena;
};

#define AUTO_INDEX AUTO(index_free)

static void index_free(struct task_index *index)
{
    map_free(&index->lists);
    arena_free(&index->arena);
}

static struct task_index index_tasks(const struct master *master, bool by_agent)
{
    struct task_index index = { 0 };
    ORDERED_SET_EACH (task, &master->tasks, const struct task) {
        const char *id = by_agent ? task->row.agent_id : task->row.framework_id;
        struct task_list *list = map_get(&index.lists, id);
        if (!list) {
            list = arena_copy(&index.arena, &(struct task_list){ 0 }, sizeof(*list));
            map_put(&index.lists, id, list);
        }
        list->items = arena_grow(&index.arena, list->items, list->count, sizeof(*list->items));
        list->items[list->count++] =
            (struct listed_task){ .task = task, .category = task_category_of(task) };
    }
    return index;
}

static struct task_list tasks_under(const struct task_index *index, const char *id)
{
    const struct task_list *list = map_get(&index->lists, id);
    return list ? *list : (struct task_list){ 0 };
}

static bool is_asked_for(const char *wanted, const char *id)
{
    return !*wanted || text_equal(wanted, id);
}

static void write_task(struct view_writer *writer, const struct task *task)
{
    AUTO_ARENA struct arena arena = { 0 };
    if (task_is_executor(task))
        v0_json_executor(&writer->out, executor_message(task, &writer->reader, &arena),
                         task->row.agent_id, &task->resources, task->row.role);
    else
        v0_json_task(&writer->out, task_message(writer->master, task, &writer->reader, &arena),
                     &task->resources, task->row.role);
    view_writer_spill(writer);
}

static void write_category(struct view_writer *writer, const char *key, struct task_list tasks,
                           enum task_category category)
{
    json_raw(&writer->out, key, "[");
    for (size_t i = 0; i < tasks.count; i++) {
        if (tasks.items[i].category == category)
            write_task(writer, tasks.items[i].task);
    }
    buf_putc(&writer->out, ']');
}

/* Writes the counts by state, and the ids of the frameworks (for an agent) or agents (for a
 * framework) of the tasks that have not ended. */
static void write_task_counts(struct buf *out, struct task_list tasks, bool of_agent)
{
    static const TaskState states[] = { TASK_STAGING,  TASK_STARTING,   TASK_RUNNING, TASK_KILLING,
                                        TASK_FINISHED, TASK_KILLED,     TASK_FAILED,  TASK_LOST,
                                        TASK_ERROR,    TASK_UNREACHABLE };
    int64_t counts[TASK_STATES] = { 0 };
    AUTO(map_free) struct map seen = { 0 };
    json_raw(out, of_agent ? "framework_ids" : "slave_ids", "[");
    for (size_t i = 0; i < tasks.count; i++) {
        const struct task *task = tasks.items[i].task;
        const char *id = of_agent ? task->row.framework_id : task->row.agent_id;
        if (!task_is_executor(task))
            counts[task_shown_state(task)]++;
        if (task_state_is_terminal(task->row.state) || map_get(&seen, id))
            continue;
        map_put(&seen, id, &seen);
        json_text(out, NULL, id);
    }
    buf_putc(out, ']');
    for (size_t i = 0; i < COUNT_OF(states); i++)
        json_int64(out, task_state_name(states[i]), counts[states[i]]);
}

/* ---- Agents */

static void write_agent_info(struct buf *out, const AgentInfo *info)
{
    json_text(out, "id", info->id->value);
    json_text(out, "hostname", info->hostname);
    json_int64(out, "port", info->port);
    v0_json_attributes(out, info);
    json_message(out, "domain", info->domain);
}

static void write_agent(struct buf *out, const struct agent *agent, enum detail detail)
{
    AUTO_ARENA struct arena arena = { 0 };
    const MasterResponseGetAgentsAgent *message = agent_message(agent, &arena);
    write_agent_info(out, agent->info);
    json_text(out, "pid", message->pid);
    json_number(out, "registered_time", in_seconds(agent->registered_ms));
    v0_json_resources(out, "resources", &agent->total);
    v0_json_resources(out, "used_resources", &agent->used);
    v0_json_resources(out, "offered_resources", &agent->offered);
    v0_json_by_reservation(out, "", &agent->total, v0_json_resources);
    json_bool(out, "active", message->active);
    json_bool(out, "deactivated", message->deactivated);
    json_text(out, "version", message->version);
    json_raw(out, "capabilities", "[");
    for (size_t i = 0; i < message->n_capabilities; i++)
        json_text(out, NULL,
                  pb_enum_name(&mesos__v1__agent_info__capability__type__descriptor,
                               (int)message->capabilities[i]->type));
    buf_putc(out, ']');
    json_message(out, "drain_info", message->drain_info);
    if (message->drain_info)
        json_number(out, "estimated_drain_start_time_seconds",
                    in_seconds(agent->machine->plan->drained_ms));
    if (detail != WITH_FULL_RESOURCES)
        return;
    v0_json_by_reservation(out, "_full", &agent->total, v0_json_full_resources);
    v0_json_full_resources(out, "used_resources_full", &agent->used);
    v0_json_full_resources(out, "offered_resources_full", &agent->offered);
}

static void write_agents(struct view_writer *writer, enum detail detail)
{
    struct buf *out = &writer->out;
    AUTO_INDEX struct task_index index =
        detail == SUMMARY ? index_tasks(writer->master, true) : (struct task_index){ 0 };
    json_raw(out, "slaves", "[");
    ORDERED_SET_EACH (agent, &writer->master->agents, const struct agent) {
        if (!agent_is_listed(agent) || !is_asked_for(writer->query.agent_id, agent->id))
            continue;
        json_raw(out, NULL, "{");
        write_agent(out, agent, detail);
        if (detail == SUMMARY)
            write_task_counts(out, tasks_under(&index, agent->id), true);
        buf_putc(out, '}');
        view_writer_spill(writer);
    }
    buf_putc(out, ']');
}

static void write_recovered_agents(struct view_writer *writer)
{
    json_raw(&writer->out, "recovered_slaves", "[");
    ORDERED_SET_EACH (agent, &writer->master->agents, const struct agent) {
        if (!agent_is_recovered(agent) || !is_asked_for(writer->query.agent_id, agent->id))
            continue;
        json_raw(&writer->out, NULL, "{");
        write_agent_info(&writer->out, agent->info);
        buf_putc(&writer->out, '}');
        view_writer_spill(writer);
    }
    buf_putc(&writer->out, ']');
}

/* ---- Frameworks */

static void write_framework_summary(struct buf *out, const struct framework *framework)
{
    const FrameworkInfo *info = framework->info;
    json_text(out, "id", framework->id);
    json_text(out, "name", info->name);
    v0_json_resources(out, "used_resources", &framework->used);
    v0_json_resources(out, "offered_resources", &framework->offered);
    json_raw(out, "capabilities", "[");
    for (size_t i = 0; i < info->n_capabilities; i++)
        json_text(out, NULL,
                  pb_enum_name(&mesos__v1__framework_info__capability__type__descriptor,
                               (int)info->capabilities[i]->type));
    buf_putc(out, ']');
    json_text(out, "hostname", text_or(info->hostname, ""));
    json_text(out, "webui_url", text_or(info->webui_url, ""));
    json_bool(out, "active", framework->peer != NULL);
    json_bool(out, "connected", framework->peer != NULL);
    json_bool(out, "recovered", false);
}

static void write_offers(struct view_writer *writer, const struct framework *framework)
{
    struct buf *out = &writer->out;
    json_raw(out, "offers", "[");
    LIST_EACH (offer, &framework->offers, struct offer, framework_link) {
        json_raw(out, NULL, "{");
        json_text(out, "id", offer->id);
        json_text(out, "framework_id", framework->id);
        json_message(
            out, "allocation_info",
            MSG(ResourceAllocationInfo, .role = offer->framework_role->account.role->name));
        json_text(out, "slave_id", offer->agent->id);
        v0_json_resources(out, "resources", &offer->resources);
        buf_putc(out, '}');
        view_writer_spill(writer);
    }
    buf_putc(out, ']');
}

static void write_framework_rest(struct view_writer *writer, const struct framework *framework,
                                 struct task_list tasks)
{
    struct buf *out = &writer->out;
    const FrameworkInfo *info = framework->info;
    AUTO_RESOURCES struct resources held = resources_copy(&framework->used);
    resources_add(&held, &framework->offered);
    json_text(out, "user", info->user);
    json_number(out, "failover_timeout", info->failover_timeout);
    json_bool(out, "checkpoint", info->checkpoint);
    json_number(out, "registered_time", in_seconds(framework->registered_ms));
    json_number(out, "unregistered_time", in_seconds(framework->removed_ms));
    json_text(out, "principal", info->principal);
    v0_json_resources(out, "resources", &held);
    v0_json_roles(out, info);
    v0_json_labels(out, info->labels);
    AUTO_ARENA struct arena arena = { 0 };
    json_message(out, "offer_constraints", framework_roles_constraints(framework, &arena));
    for (enum task_category category = 0; category < TASK_LISTS; category++)
        write_category(writer, task_category_names[category], tasks, category);
    write_offers(writer, framework);
    write_category(writer, "executors", tasks, LIVE_EXECUTORS);
}

static void write_framework_list(struct view_writer *writer, const struct task_index *index,
                                 enum detail detail, bool removed)
{
    struct buf *out = &writer->out;
    json_raw(out, removed ? "completed_frameworks" : "frameworks", "[");
    ORDERED_SET_EACH (framework, &writer->master->frameworks, const struct framework) {
        bool is_removed = framework->removed_ms != 0;
        if (is_removed != removed || !is_asked_for(writer->query.framework_id, framework->id))
            continue;
        json_raw(out, NULL, "{");
        write_framework_summary(out, framework);
        if (detail == SUMMARY)
            write_task_counts(out, tasks_under(index, framework->id), false);
        else
            write_framework_rest(writer, framework, tasks_under(index, framework->id));
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void write_frameworks(struct view_writer *writer, enum detail detail)
{
    AUTO_INDEX struct task_index index = index_tasks(writer->master, false);
    write_framework_list(writer, &index, detail, false);
    if (detail == SUMMARY)
        return;
    write_framework_list(writer, &index, detail, true);
    json_raw(&writer->out, "unregistered_frameworks", "[]");
}

/* ---- The endpoints */

static void write_leader(struct buf *out, const MasterInfo *info)
{
    json_text(out, "id", info->id);
    json_text(out, "pid", info->pid);
    json_int64(out, "port", info->port);
    json_text(out, "hostname", info->hostname);
    json_message(out, "domain", info->domain);
}

void view_state(struct view_writer *writer)
{
    const struct master *master = writer->master;
    const MasterInfo *info = writer->shown_master ? writer->shown_master : master->info;
    struct buf *out = &writer->out;
    int64_t active = 0;
    int64_t listed = 0;
    int64_t unreachable = 0;
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        if (agent_is_active(agent))
            active++;
        if (agent_is_listed(agent))
            listed++;
        if (agent->state == AGENT_UNREACHABLE)
            unreachable++;
    }
    json_raw(out, NULL, "{");
    v0_json_version(out);
    json_number(out, "start_time", in_seconds(master->metrics.started_ms));
    json_number(out, "elected_time", in_seconds(master->metrics.started_ms));
    write_leader(out, info);
    json_raw(out, "capabilities", "[\"AGENT_UPDATE\",\"AGENT_DRAINING\",\"QUOTA_V2\"]");
    json_int64(out, "activated_slaves", active);
    json_int64(out, "deactivated_slaves", listed - active);
    json_int64(out, "unreachable_slaves", unreachable);
    json_text(out, "leader", info->pid);
    json_raw(out, "leader_info", "{");
    write_leader(out, info);
    buf_putc(out, '}');
    json_text(out, "cluster", master->config.cluster);
    json_raw(out, NULL, writer->flags_json);
    write_agents(writer, WHOLE);
    write_recovered_agents(writer);
    write_frameworks(writer, WHOLE);
    json_raw(out, "orphan_tasks", "[]}");
}

void view_state_summary(struct view_writer *writer)
{
    json_raw(&writer->out, NULL, "{");
    json_text(&writer->out, "hostname", writer->master->info->hostname);
    json_text(&writer->out, "cluster", writer->master->config.cluster);
    write_agents(writer, SUMMARY);
    write_frameworks(writer, SUMMARY);
    buf_putc(&writer->out, '}');
}

void view_slaves(struct view_writer *writer)
{
    json_raw(&writer->out, NULL, "{");
    write_agents(writer, WITH_FULL_RESOURCES);
    write_recovered_agents(writer);
    buf_putc(&writer->out, '}');
}

void view_frameworks(struct view_writer *writer)
{
    json_raw(&writer->out, NULL, "{");
    write_frameworks(writer, WHOLE);
    buf_putc(&writer->out, '}');
}

void view_tasks(struct view_writer *writer)
{
    const struct ordered_set *tasks = &writer->master->tasks;
    int64_t seen = 0;
    uint64_t cursor = 0;
    json_raw(&writer->out, NULL, "{\"tasks\":[");
    while (seen - writer->query.offset < writer->query.limit) {
        const struct task *task = writer->query.oldest_first ? ordered_set_next(tasks, &cursor)
                                                             : ordered_set_previous(tasks, &cursor);
        if (!task)
            break;
        if (task_is_executor(task) || task->row.rejected ||
            !is_asked_for(writer->query.task_id, task->row.task_id) ||
            !is_asked_for(writer->query.framework_id, task->row.framework_id))
            continue;
        if (seen >= writer->query.offset)
            write_task(writer, task);
        seen++;
    }
    buf_puts(&writer->out, "]}");
}
