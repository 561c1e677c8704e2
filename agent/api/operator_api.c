#include "agent/api/operator_api.h"

#include "agent/api/files.h"
#include "agent/api/metrics.h"
#include "agent/api/statistics.h"
#include "agent/api/task_tree.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/v0_json.h"

#define REPLY(type, ...) ARENA_MSG(&inquiry->arena, AgentResponse##type, __VA_ARGS__)

static void fill_health(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_health = REPLY(GetHealth, .healthy = true);
}

static void fill_flags(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_flags = REPLY(GetFlags, LIST(flags, inquiry->web->settings.flags));
}

static void fill_version(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_version = REPLY(GetVersion, .version_info = version_info(&inquiry->arena));
}

static void fill_logging_level(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_logging_level = REPLY(GetLoggingLevel, .level = log_is_debugging());
}

static void fill_agent(struct inquiry *inquiry, AgentResponse *response)
{
    AgentInfo *info = arena_copy(&inquiry->arena, inquiry->web->settings.info, sizeof(*info));
    if (inquiry->node.id)
        info->id = ARENA_MSG(&inquiry->arena, AgentID, .value = inquiry->node.id);
    response->get_agent = REPLY(GetAgent, .agent_info = info);
}

/* The master carries out operations by itself, so an agent has none. */
static void fill_operations(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_operations = REPLY(GetOperations);
}

static void fill_providers(struct inquiry *inquiry, AgentResponse *response)
{
    response->get_resource_providers = REPLY(GetResourceProviders);
}

static AgentResponseGetFrameworks *frameworks_of(struct inquiry *inquiry,
                                                 const struct census *census)
{
    AgentResponseGetFrameworks *all = REPLY(GetFrameworks);
    for (size_t i = 0; i < census->framework_count; i++) {
        AgentResponseGetFrameworksFramework *one =
            REPLY(GetFrameworksFramework, .framework_info = census->frameworks[i]->info);
        if (census->frameworks[i]->is_active)
            PB_APPEND(&inquiry->arena, all, frameworks, one);
        else
            PB_APPEND(&inquiry->arena, all, completed_frameworks, one);
    }
    return all;
}

static AgentResponseGetExecutors *executors_of(struct inquiry *inquiry, const struct census *census)
{
    AgentResponseGetExecutors *all = REPLY(GetExecutors);
    for (size_t i = 0; i < census->executor_count; i++) {
        AgentResponseGetExecutorsExecutor *one =
            REPLY(GetExecutorsExecutor, .executor_info = census->executors[i]->info);
        if (view_is_live(census->executors[i]->view))
            PB_APPEND(&inquiry->arena, all, executors, one);
        else
            PB_APPEND(&inquiry->arena, all, completed_executors, one);
    }
    return all;
}

static AgentResponseGetTasks *tasks_of(struct inquiry *inquiry, const struct census *census)
{
    AgentResponseGetTasks *all = REPLY(GetTasks);
    for (size_t i = 0; i < census->executor_count; i++) {
        for (size_t j = 0; j < census->executors[i]->task_count; j++) {
            const struct census_task *entry = &census->executors[i]->tasks[j];
            if (entry->view->is_queued)
                PB_APPEND(&inquiry->arena, all, queued_tasks, entry->task);
            else if (view_is_live(entry->view))
                PB_APPEND(&inquiry->arena, all, launched_tasks, entry->task);
            else if (entry->view->is_completed)
                PB_APPEND(&inquiry->arena, all, completed_tasks, entry->task);
            else
                PB_APPEND(&inquiry->arena, all, terminated_tasks, entry->task);
        }
    }
    return all;
}

/* For GET_STATE, or any one of its parts. */
static void fill_state(struct inquiry *inquiry, AgentResponse *response)
{
    struct census census = census_take(inquiry);
    if (response->type == AGENT_RESPONSE_TYPE_GET_FRAMEWORKS)
        response->get_frameworks = frameworks_of(inquiry, &census);
    else if (response->type == AGENT_RESPONSE_TYPE_GET_EXECUTORS)
        response->get_executors = executors_of(inquiry, &census);
    else if (response->type == AGENT_RESPONSE_TYPE_GET_TASKS)
        response->get_tasks = tasks_of(inquiry, &census);
    else
        response->get_state = REPLY(GetState, .get_frameworks = frameworks_of(inquiry, &census),
                                    .get_executors = executors_of(inquiry, &census),
                                    .get_tasks = tasks_of(inquiry, &census));
}

static void set_logging_level(struct http_request *request, const AgentCall *call)
{
    const AgentCallSetLoggingLevel *wish = call->set_logging_level;
    int64_t duration_ms = wish->level ? MAX(duration_to_ms(wish->duration), 0) : 0;
    log_debug_for(duration_ms);
    log_warn("debug logging set for=%s by=%s", format_duration(duration_ms).text,
             request->identity.name);
    http_respond(request, HTTP_OK, NULL, NULL);
}

enum audience { NOBODY, OPERATORS, USERS };

/* A call either reads, or acts, or needs what Mezzo lacks. */
struct call_spec {
    enum audience audience;
    const char *argument; /* the field that it must have */
    response_fn *fill;
    AgentResponseType response_type;
    enum desk desk;
    void (*act)(struct http_request *request, const AgentCall *call);
    const char *missing_feature;
};

#define READS(name, ...) \
    [AGENT_CALL_TYPE_##name] = { USERS, .response_type = AGENT_RESPONSE_TYPE_##name, __VA_ARGS__ }
#define LACKS(name, feature) [AGENT_CALL_TYPE_##name] = { USERS, .missing_feature = (feature) }

static const char NESTING[] = "nested containers; launch a task group instead";
static const char STANDALONE[] = "standalone or nested containers; launch a task instead";
static const char ATTACHING[] = "attaching to containers; `masterctl logs -f` follows the output";
static const char PROVIDERS[] = "resource providers; declare disks in the agent's --resources";

static const struct call_spec calls[] = {
    READS(GET_HEALTH, .fill = fill_health),
    READS(GET_FLAGS, .fill = fill_flags),
    READS(GET_VERSION, .fill = fill_version),
    READS(GET_METRICS, .fill = figures_fill_metrics),
    READS(GET_LOGGING_LEVEL, .fill = fill_logging_level),
    READS(LIST_FILES, .fill = files_fill_listing, .desk = DESK_FILES, .argument = "list_files"),
    READS(READ_FILE, .fill = files_fill_content, .desk = DESK_FILES, .argument = "read_file"),
    READS(GET_STATE, .fill = fill_state),
    READS(GET_FRAMEWORKS, .fill = fill_state),
    READS(GET_EXECUTORS, .fill = fill_state),
    READS(GET_TASKS, .fill = fill_state),
    READS(GET_CONTAINERS, .fill = statistics_fill_containers, .desk = DESK_MEASURING),
    READS(GET_OPERATIONS, .fill = fill_operations),
    READS(GET_AGENT, .fill = fill_agent),
    READS(GET_RESOURCE_PROVIDERS, .fill = fill_providers),
    [AGENT_CALL_TYPE_SET_LOGGING_LEVEL] = { OPERATORS, "set_logging_level",
                                            .act = set_logging_level },
    LACKS(LAUNCH_NESTED_CONTAINER, NESTING),
    LACKS(WAIT_NESTED_CONTAINER, NESTING),
    LACKS(KILL_NESTED_CONTAINER, NESTING),
    LACKS(REMOVE_NESTED_CONTAINER, NESTING),
    LACKS(LAUNCH_NESTED_CONTAINER_SESSION, NESTING),
    LACKS(LAUNCH_CONTAINER, STANDALONE),
    LACKS(WAIT_CONTAINER, STANDALONE),
    LACKS(KILL_CONTAINER, STANDALONE),
    LACKS(REMOVE_CONTAINER, STANDALONE),
    LACKS(ATTACH_CONTAINER_INPUT, ATTACHING),
    LACKS(ATTACH_CONTAINER_OUTPUT, ATTACHING),
    LACKS(ADD_RESOURCE_PROVIDER_CONFIG, PROVIDERS),
    LACKS(UPDATE_RESOURCE_PROVIDER_CONFIG, PROVIDERS),
    LACKS(REMOVE_RESOURCE_PROVIDER_CONFIG, PROVIDERS),
    LACKS(MARK_RESOURCE_PROVIDER_GONE, PROVIDERS),
    LACKS(PRUNE_IMAGES, "pruning images; it keeps no store of them"),
};

static void answer(struct inquiry *inquiry)
{
    AgentResponse *response = MSG(AgentResponse, SET(type, inquiry->response_type));
    inquiry->fill(inquiry, response);
    inquiry->content_type = api_media_type(inquiry->format);
    api_encode(&inquiry->body, inquiry->format, response);
}

static void inquire(struct http_request *request, const struct call_spec *spec,
                    const AgentCall *call)
{
    enum api_format format;
    if (!api_choose_format(request, &format))
        return;
    struct inquiry *inquiry = inquiry_create(request);
    inquiry->fill = spec->fill;
    inquiry->response_type = spec->response_type;
    inquiry->format = format;
    inquiry->shows_nested = call->get_containers && call->get_containers->show_nested;
    if (call->type == AGENT_CALL_TYPE_LIST_FILES) {
        inquiry->path = arena_strdup(&inquiry->arena, call->list_files->path);
    } else if (call->type == AGENT_CALL_TYPE_READ_FILE) {
        inquiry->path = arena_strdup(&inquiry->arena, call->read_file->path);
        inquiry->offset = call->read_file->offset;
        inquiry->length = call->read_file->has_length ? call->read_file->length : UINT64_MAX;
    }
    inquiry_submit(inquiry, spec->desk, answer);
}

static bool has_field(const AgentCall *call, const char *name)
{
    return pb_count(&call->base,
                    protobuf_c_message_descriptor_get_field_by_name(AgentCall_DESCRIPTOR, name));
}

static void on_call(struct http_request *request, void *decoded)
{
    const AgentCall *call = decoded;
    const struct call_spec *spec =
        &calls[call->has_type && (size_t)call->type < COUNT_OF(calls) ? call->type : 0];
    const char *name = pb_enum_name(&mesos__v1__agent__call__type__descriptor, (int)call->type);
    if (spec->audience == NOBODY)
        http_refuse(request, HTTP_BAD_REQUEST,
                    "the call has no `type`, or one that an agent of this version does not know");
    else if (spec->audience == OPERATORS && request->identity.kind != IDENTITY_OPERATOR)
        http_refuse(request, HTTP_FORBIDDEN,
                    "only an operator may call %s, over https:// with a certificate from "
                    "`masterctl cert issue --operator`",
                    name);
    else if (spec->missing_feature)
        http_refuse(request, HTTP_NOT_IMPLEMENTED, "%s: Mezzo does not support %s", name,
                    spec->missing_feature);
    else if (spec->argument && !has_field(call, spec->argument))
        http_refuse(request, HTTP_BAD_REQUEST, "a call of type %s needs `%s`", name,
                    spec->argument);
    else if (spec->act)
        spec->act(request, call);
    else
        inquire(request, spec, call);
}

void operator_api_post(struct http_request *request)
{
    const char *content_type = text_or(http_header(request->head, "Content-Type"), "");
    if (text_starts_with(request->path, "/api/v1/resource_provider"))
        http_refuse(request, HTTP_NOT_IMPLEMENTED, "Mezzo does not support resource providers");
    else if (strlen(request->path) > strlen("/api/v1/"))
        http_refuse(request, HTTP_NOT_FOUND,
                    "the agent has nothing at %.200s; its APIs are /api/v1 and /api/v1/executor",
                    request->path);
    /* Only ATTACH_CONTAINER_INPUT comes as a stream. */
    else if (text_starts_with(content_type, "application/recordio"))
        http_refuse(request, HTTP_NOT_IMPLEMENTED, "Mezzo does not support %s", ATTACHING);
    else
        api_read_call(request, AgentCall_DESCRIPTOR, on_call);
}
