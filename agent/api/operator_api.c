#include "agent/api/operator_api.h"

#include "agent/api/files.h"
#include "agent/api/metrics.h"
#include "agent/api/statistics.h"
#include "agent/api/task_tree.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/v0_json.h"

#define REPLY(type, ...) ARENA_MSG(&async->arena, AgentResponse##type, __VA_ARGS__)

static void fill_health(struct async_request *async, AgentResponse *response)
{
    response->get_health = REPLY(GetHealth, .healthy = true);
}

static void fill_flags(struct async_request *async, AgentResponse *response)
{
    response->get_flags = REPLY(GetFlags, LIST(flags, async->server->settings.flags));
}

static void fill_version(struct async_request *async, AgentResponse *response)
{
    response->get_version = REPLY(GetVersion, .version_info = version_info(&async->arena));
}

static void fill_logging_level(struct async_request *async, AgentResponse *response)
{
    response->get_logging_level = REPLY(GetLoggingLevel, .level = log_is_debugging());
}

static void fill_agent(struct async_request *async, AgentResponse *response)
{
    AgentInfo *info = arena_copy(&async->arena, async->server->settings.info, sizeof(*info));
    if (async->node.id)
        info->id = ARENA_MSG(&async->arena, AgentID, .value = async->node.id);
    response->get_agent = REPLY(GetAgent, .agent_info = info);
}

/* The master carries out operations by itself, so an agent has none. */
static void fill_operations(struct async_request *async, AgentResponse *response)
{
    response->get_operations = REPLY(GetOperations);
}

static void fill_providers(struct async_request *async, AgentResponse *response)
{
    response->get_resource_providers = REPLY(GetResourceProviders);
}

static AgentResponseGetFrameworks *frameworks_of(struct async_request *async,
                                                 const struct task_tree *tree)
{
    AgentResponseGetFrameworks *all = REPLY(GetFrameworks);
    for (size_t i = 0; i < tree->framework_count; i++) {
        AgentResponseGetFrameworksFramework *one =
            REPLY(GetFrameworksFramework, .framework_info = tree->frameworks[i]->info);
        if (tree->frameworks[i]->is_active)
            PB_APPEND(&async->arena, all, frameworks, one);
        else
            PB_APPEND(&async->arena, all, completed_frameworks, one);
    }
    return all;
}

static AgentResponseGetExecutors *executors_of(struct async_request *async,
                                               const struct task_tree *tree)
{
    AgentResponseGetExecutors *all = REPLY(GetExecutors);
    for (size_t i = 0; i < tree->executor_count; i++) {
        AgentResponseGetExecutorsExecutor *one =
            REPLY(GetExecutorsExecutor, .executor_info = tree->executors[i]->info);
        if (tree->executors[i]->is_active)
            PB_APPEND(&async->arena, all, executors, one);
        else
            PB_APPEND(&async->arena, all, completed_executors, one);
    }
    return all;
}

static AgentResponseGetTasks *tasks_of(struct async_request *async, const struct task_tree *tree)
{
    AgentResponseGetTasks *all = REPLY(GetTasks);
    for (size_t i = 0; i < tree->executor_count; i++) {
        for (size_t j = 0; j < tree->executors[i]->task_count; j++) {
            const struct task_tree_task *entry = &tree->executors[i]->tasks[j];
            if (entry->view->is_queued)
                PB_APPEND(&async->arena, all, queued_tasks, entry->task);
            else if (run_view_is_live(entry->view))
                PB_APPEND(&async->arena, all, launched_tasks, entry->task);
            else if (entry->view->is_completed)
                PB_APPEND(&async->arena, all, completed_tasks, entry->task);
            else
                PB_APPEND(&async->arena, all, terminated_tasks, entry->task);
        }
    }
    return all;
}

/* Answers GET_STATE, or a call for any one of its parts. */
static void fill_state(struct async_request *async, AgentResponse *response)
{
    struct task_tree tree = task_tree_build(async);
    if (response->type == AGENT_RESPONSE_TYPE_GET_FRAMEWORKS)
        response->get_frameworks = frameworks_of(async, &tree);
    else if (response->type == AGENT_RESPONSE_TYPE_GET_EXECUTORS)
        response->get_executors = executors_of(async, &tree);
    else if (response->type == AGENT_RESPONSE_TYPE_GET_TASKS)
        response->get_tasks = tasks_of(async, &tree);
    else
        response->get_state =
            REPLY(GetState, .get_frameworks = frameworks_of(async, &tree),
                  .get_executors = executors_of(async, &tree), .get_tasks = tasks_of(async, &tree));
}

static void set_logging_level(struct http_request *request, const AgentCall *call)
{
    const AgentCallSetLoggingLevel *setting = call->set_logging_level;
    int64_t duration_ms = setting->level ? MAX(duration_to_ms(setting->duration), 0) : 0;
    log_debug_for(duration_ms);
    log_warn("debug logging set for=%s by=%s", format_duration(duration_ms).text,
             request->identity.name);
    http_respond(request, HTTP_OK, NULL, NULL);
}

enum audience { NOBODY, OPERATORS, USERS };

/* A call either reads, or acts, or needs what Mezzo lacks. */
struct call_spec {
    enum audience audience;
    const char *argument; /* the field that the call must have */
    async_response_fn *fill;
    AgentResponseType response_type;
    enum api_worker worker;
    void (*act)(struct http_request *request, const AgentCall *call);
    const char *missing_feature;
};

#define READS(name, ...) \
    [AGENT_CALL_TYPE_##  \
        name] = { .audience = USERS, .response_type = AGENT_RESPONSE_TYPE_##name, __VA_ARGS__ }
#define LACKS(name, feature) \
    [AGENT_CALL_TYPE_##name] = { .audience = USERS, .missing_feature = (feature) }

static const char NESTING[] = "nested containers; launch a task group instead";
static const char STANDALONE[] = "standalone or nested containers; launch a task instead";
static const char ATTACHING[] = "attaching to containers; `masterctl logs -f` follows the output";
static const char PROVIDERS[] = "resource providers; declare disks in the agent's --resources";

static const struct call_spec calls[] = {
    READS(GET_HEALTH, .fill = fill_health),
    READS(GET_FLAGS, .fill = fill_flags),
    READS(GET_VERSION, .fill = fill_version),
    READS(GET_METRICS, .fill = metrics_fill_response),
    READS(GET_LOGGING_LEVEL, .fill = fill_logging_level),
    READS(LIST_FILES, .fill = files_fill_listing, .worker = API_WORKER_FILES,
          .argument = "list_files"),
    READS(READ_FILE, .fill = files_fill_content, .worker = API_WORKER_FILES,
          .argument = "read_file"),
    READS(GET_STATE, .fill = fill_state),
    READS(GET_FRAMEWORKS, .fill = fill_state),
    READS(GET_EXECUTORS, .fill = fill_state),
    READS(GET_TASKS, .fill = fill_state),
    READS(GET_CONTAINERS, .fill = statistics_fill_containers, .worker = API_WORKER_STATISTICS),
    READS(GET_OPERATIONS, .fill = fill_operations),
    READS(GET_AGENT, .fill = fill_agent),
    READS(GET_RESOURCE_PROVIDERS, .fill = fill_providers),
    [AGENT_CALL_TYPE_SET_LOGGING_LEVEL] = { .audience = OPERATORS,
                                            .argument = "set_logging_level",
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

static void answer(struct async_request *async)
{
    AgentResponse *response = MSG(AgentResponse, SET(type, async->response_type));
    async->fill(async, response);
    async->content_type = mesos_api_media_type(async->format);
    mesos_api_encode(&async->body, async->format, response);
}

static void submit_read(struct http_request *request, const struct call_spec *spec,
                        const AgentCall *call)
{
    enum mesos_api_format format;
    if (!mesos_api_choose_format(request, &format))
        return;
    struct async_request *async = async_request_create(request);
    async->fill = spec->fill;
    async->response_type = spec->response_type;
    async->format = format;
    async->shows_nested = call->get_containers && call->get_containers->show_nested;
    if (call->type == AGENT_CALL_TYPE_LIST_FILES) {
        async->path = arena_strdup(&async->arena, call->list_files->path);
    } else if (call->type == AGENT_CALL_TYPE_READ_FILE) {
        async->path = arena_strdup(&async->arena, call->read_file->path);
        async->offset = call->read_file->offset;
        async->length = call->read_file->has_length ? call->read_file->length : UINT64_MAX;
    }
    async_request_submit(async, spec->worker, answer);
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
        submit_read(request, spec, call);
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
        mesos_api_read_call(request, AgentCall_DESCRIPTOR, on_call);
}
