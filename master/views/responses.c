/* The operator API's responses about tasks, frameworks and agents, and its events. */
#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/offers.h"
#include "master/core/base/access.h"
#include "master/core/base/model.h"
#include "master/views/messages.h"

#define RESPONSE(kind) MSG(MasterResponse, SET(type, MASTER_RESPONSE_TYPE_##kind))

enum { HEARTBEAT_SECONDS = EVENT_HEARTBEAT_MS / SECOND_MS };

static Task *whole_task(const struct master *master, const struct task *task,
                        const struct identity *reader, struct arena *arena)
{
    Task *message = task_message(master, task, reader, arena);
    struct resource_list resources = task_resource_list(task, arena);
    message->resources = resources.items;
    message->n_resources = resources.count;
    return message;
}

#define PUT_RESOURCES(message, field, bag)                                   \
    do {                                                                     \
        struct resource_list list_ = resources_to_list(bag, REFINED, arena); \
        (message)->field = list_.items;                                      \
        (message)->n_##field = list_.count;                                  \
    } while (0)

static MasterResponseGetAgentsAgent *whole_agent(const struct agent *agent, struct arena *arena)
{
    MasterResponseGetAgentsAgent *message = agent_message(agent, arena);
    PUT_RESOURCES(message, total_resources, &agent->total);
    PUT_RESOURCES(message, allocated_resources, &agent->used);
    PUT_RESOURCES(message, offered_resources, &agent->offered);
    return message;
}

const MasterResponseGetAgentsAgent *view_agent(const struct master *master, const char *id,
                                               struct arena *arena)
{
    const struct agent *agent = map_get(&master->agents_by_id, id);
    return agent ? agent_message(agent, arena) : NULL;
}

static MasterResponseGetFrameworksFramework *framework_message(const struct framework *framework,
                                                               struct arena *arena)
{
    MasterResponseGetFrameworksFramework *message =
        ARENA_MSG(arena, MasterResponseGetFrameworksFramework, .framework_info = framework->info,
                  .active = framework->peer != NULL, .connected = framework->peer != NULL,
                  .offer_constraints = framework_roles_constraints(framework, arena),
                  .registered_time = time_message(framework->registered_ms, arena),
                  .unregistered_time =
                      framework->removed_ms ? time_message(framework->removed_ms, arena) : NULL);
    PUT_RESOURCES(message, allocated_resources, &framework->used);
    PUT_RESOURCES(message, offered_resources, &framework->offered);
    return message;
}

static void write_tasks(struct view_part *parent)
{
    const struct view_writer *writer = parent->writer;
    struct view_part part = view_writer_open(parent, "get_tasks", MSG(MasterResponseGetTasks));
    for (enum task_category category = 0; category < TASK_LISTS; category++) {
        ORDERED_SET_EACH (task, &writer->master->tasks, const struct task) {
            AUTO_ARENA struct arena arena = { 0 };
            if (task_category_of(task) == category)
                view_writer_add(&part, task_category_names[category],
                                whole_task(writer->master, task, &writer->reader, &arena));
        }
    }
    view_writer_close(&part);
}

static void write_executors(struct view_part *parent)
{
    const struct view_writer *writer = parent->writer;
    struct view_part part =
        view_writer_open(parent, "get_executors", MSG(MasterResponseGetExecutors));
    ORDERED_SET_EACH (task, &writer->master->tasks, const struct task) {
        if (task_category_of(task) != LIVE_EXECUTORS)
            continue;
        AUTO_ARENA struct arena arena = { 0 };
        ExecutorInfo *info = executor_message(task, &writer->reader, &arena);
        struct resource_list resources = task_resource_list(task, &arena);
        info->resources = resources.items;
        info->n_resources = resources.count;
        view_writer_add(&part, "executors",
                        MSG(MasterResponseGetExecutorsExecutor, .executor_info = info,
                            .agent_id = MSG(AgentID, .value = task->row.agent_id)));
    }
    view_writer_close(&part);
}

static void write_framework(struct view_part *part, const struct framework *framework)
{
    AUTO_ARENA struct arena arena = { 0 };
    MasterResponseGetFrameworksFramework *message = framework_message(framework, &arena);
    LIST_EACH (offer, &framework->offers, struct offer, framework_link)
        PB_APPEND(&arena, message, offers, offer_to_message(offer, &arena));
    view_writer_add(part, framework->removed_ms ? "completed_frameworks" : "frameworks", message);
}

static void write_frameworks(struct view_part *parent)
{
    struct view_part part =
        view_writer_open(parent, "get_frameworks", MSG(MasterResponseGetFrameworks));
    const struct ordered_set *frameworks = &parent->writer->master->frameworks;
    ORDERED_SET_EACH (framework, frameworks, const struct framework) {
        if (!framework->removed_ms)
            write_framework(&part, framework);
    }
    ORDERED_SET_EACH (framework, frameworks, const struct framework) {
        if (framework->removed_ms)
            write_framework(&part, framework);
    }
    view_writer_close(&part);
}

static void write_agents(struct view_part *parent)
{
    const struct ordered_set *agents = &parent->writer->master->agents;
    struct view_part part = view_writer_open(parent, "get_agents", MSG(MasterResponseGetAgents));
    ORDERED_SET_EACH (agent, agents, const struct agent) {
        AUTO_ARENA struct arena arena = { 0 };
        if (agent_is_listed(agent))
            view_writer_add(&part, "agents", whole_agent(agent, &arena));
    }
    ORDERED_SET_EACH (agent, agents, const struct agent) {
        if (agent_is_recovered(agent))
            view_writer_add(&part, "recovered_agents", agent->info);
    }
    view_writer_close(&part);
}

static void write_state(struct view_part *parent)
{
    struct view_part part = view_writer_open(parent, "get_state", MSG(MasterResponseGetState));
    write_tasks(&part);
    write_executors(&part);
    write_frameworks(&part);
    write_agents(&part);
    view_writer_close(&part);
}

static void respond(struct view_writer *writer, const MasterResponse *head,
                    void (*write)(struct view_part *parent))
{
    struct view_part response = view_writer_begin(writer, head);
    write(&response);
    view_writer_close(&response);
}

void view_get_state(struct view_writer *writer)
{
    respond(writer, RESPONSE(GET_STATE), write_state);
}

void view_get_agents(struct view_writer *writer)
{
    respond(writer, RESPONSE(GET_AGENTS), write_agents);
}

void view_get_frameworks(struct view_writer *writer)
{
    respond(writer, RESPONSE(GET_FRAMEWORKS), write_frameworks);
}

void view_get_executors(struct view_writer *writer)
{
    respond(writer, RESPONSE(GET_EXECUTORS), write_executors);
}

void view_get_tasks(struct view_writer *writer)
{
    respond(writer, RESPONSE(GET_TASKS), write_tasks);
}

void view_subscribed(struct view_writer *writer)
{
    struct view_part event =
        view_writer_begin(writer, MSG(MasterEvent, SET(type, MASTER_EVENT_TYPE_SUBSCRIBED)));
    struct view_part subscribed = view_writer_open(
        &event, "subscribed",
        MSG(MasterEventSubscribed, SET(heartbeat_interval_seconds, HEARTBEAT_SECONDS)));
    write_state(&subscribed);
    view_writer_close(&subscribed);
    view_writer_close(&event);
}

MasterResponseGetMaster *view_master(const struct master *master, struct arena *arena)
{
    double started = in_seconds(master->metrics.started_ms);
    return ARENA_MSG(arena, MasterResponseGetMaster, .master_info = master->info,
                     SET(start_time, started), SET(elected_time, started));
}

bool view_event_is_unredacted(MasterEventType type, const void *subject,
                              const struct identity *reader)
{
    bool is_task = type == MASTER_EVENT_TYPE_TASK_ADDED || type == MASTER_EVENT_TYPE_TASK_UPDATED;
    return !is_task || task_belongs_to(subject, reader);
}

#define BODY(field, type, ...) event->field = ARENA_MSG(arena, MasterEvent##type, __VA_ARGS__)

MasterEvent *view_event(const struct master *master, MasterEventType type, const void *subject,
                        const struct identity *reader, struct arena *arena)
{
    const struct task *task = subject;
    const struct agent *agent = subject;
    const struct framework *framework = subject;
    MasterEvent *event = ARENA_MSG(arena, MasterEvent, SET(type, type));
    if (type == MASTER_EVENT_TYPE_TASK_ADDED)
        BODY(task_added, TaskAdded, .task = whole_task(master, task, reader, arena));
    else if (type == MASTER_EVENT_TYPE_TASK_UPDATED)
        BODY(task_updated, TaskUpdated, .state = task_shown_state(task),
             .framework_id = ARENA_MSG(arena, FrameworkID, .value = task->row.framework_id),
             .status = task_latest_status(master, task, reader, arena));
    else if (type == MASTER_EVENT_TYPE_AGENT_ADDED)
        BODY(agent_added, AgentAdded, .agent = whole_agent(agent, arena));
    else if (type == MASTER_EVENT_TYPE_AGENT_REMOVED)
        BODY(agent_removed, AgentRemoved, .agent_id = agent->info->id);
    else if (type == MASTER_EVENT_TYPE_FRAMEWORK_ADDED)
        BODY(framework_added, FrameworkAdded, .framework = framework_message(framework, arena));
    else if (type == MASTER_EVENT_TYPE_FRAMEWORK_UPDATED)
        BODY(framework_updated, FrameworkUpdated, .framework = framework_message(framework, arena));
    else if (type == MASTER_EVENT_TYPE_FRAMEWORK_REMOVED)
        BODY(framework_removed, FrameworkRemoved, .framework_info = framework->info);
    return event;
}
