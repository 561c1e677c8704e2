#include "master/api/operator_api.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/http/mesos_api.h"
#include "master/api/forked_reads.h"
#include "master/api/operator_events.h"
#include "master/api/operator_writes.h"
#include "master/api/shown_master.h"
#include "master/views/views.h"

struct metrics operator_api_metrics(struct http_request *request)
{
    const struct server *server = request->context;
    struct metrics metrics = { .arena = &request->arena };
    view_metrics(server->master, &metrics);
    mesos_metrics_add(&metrics, (double)server->subscribers.count,
                      "master/operator_event_stream_subscribers");
    return metrics;
}

void operator_api_refuse_files(struct http_request *request)
{
    http_refuse(request, HTTP_NOT_FOUND,
                "the master serves no files: a sandbox is on its agent's /files, and `masterctl "
                "logs` reads a task's output through the master");
}

static void no_files(struct http_request *request, const MasterCall *call UNUSED)
{
    operator_api_refuse_files(request);
}

static void subscribe(struct http_request *request, const MasterCall *call UNUSED)
{
    enum mesos_api_format format;
    if (mesos_api_choose_format(request, &format))
        operator_events_subscribe(request, format);
}

/* These functions build the bodies of the small responses. */

#define READER(name, Body, ...)                                     \
    static void *name(struct http_request *request)                 \
    {                                                               \
        const struct server *server UNUSED = request->context;      \
        struct arena *arena = &request->arena;                      \
        return ARENA_MSG(arena, MasterResponse##Body, __VA_ARGS__); \
    }

READER(get_health, GetHealth, .healthy = true)
READER(get_flags, GetFlags, LIST(flags, server->flags))
READER(get_version, GetVersion, .version_info = version_info(arena))
READER(get_logging_level, GetLoggingLevel, .level = log_is_debugging())
/* An operation is done by the time that it is answered, so none is ever pending. */
READER(get_operations, GetOperations)
READER(get_quota, GetQuota, .status = view_quota(server->master, arena))
READER(get_maintenance_status, GetMaintenanceStatus,
       .status = view_maintenance(server->master, arena))
READER(get_maintenance_schedule, GetMaintenanceSchedule,
       .schedule = view_schedule(server->master, arena))

static void *get_metrics(struct http_request *request)
{
    struct metrics metrics = operator_api_metrics(request);
    return ARENA_MSG(&request->arena, MasterResponseGetMetrics, LIST(metrics, metrics));
}

static void *get_weights(struct http_request *request)
{
    return view_weights(((struct server *)request->context)->master, &request->arena);
}

static void *get_master(struct http_request *request)
{
    MasterResponseGetMaster *master =
        view_master(((struct server *)request->context)->master, &request->arena);
    master->master_info = BORROW(shown_master(request));
    return master;
}

#define ROW(type, ...) [MASTER_CALL_TYPE_##type] = { __VA_ARGS__ }

/* Any authenticated caller may read. The core's dispatch table says who may change what. */
static const struct call_spec {
    operator_call_fn *perform;
    view_fn *view;
    void *(*read)(struct http_request *request);
} calls[] = {
    ROW(GET_HEALTH, .read = get_health),
    ROW(GET_FLAGS, .read = get_flags),
    ROW(GET_VERSION, .read = get_version),
    ROW(GET_METRICS, .read = get_metrics),
    ROW(GET_LOGGING_LEVEL, .read = get_logging_level),
    ROW(GET_OPERATIONS, .read = get_operations),
    ROW(GET_WEIGHTS, .read = get_weights),
    ROW(GET_MASTER, .read = get_master),
    ROW(GET_QUOTA, .read = get_quota),
    ROW(GET_MAINTENANCE_STATUS, .read = get_maintenance_status),
    ROW(GET_MAINTENANCE_SCHEDULE, .read = get_maintenance_schedule),

    ROW(GET_STATE, .view = view_get_state),
    ROW(GET_AGENTS, .view = view_get_agents),
    ROW(GET_FRAMEWORKS, .view = view_get_frameworks),
    ROW(GET_EXECUTORS, .view = view_get_executors),
    ROW(GET_ROLES, .view = view_get_roles),
    ROW(GET_TASKS, .view = view_get_tasks),

    ROW(SUBSCRIBE, .perform = subscribe),
    ROW(LIST_FILES, .perform = no_files),
    ROW(READ_FILE, .perform = no_files),
    ROW(SET_LOGGING_LEVEL, .perform = operator_writes_logging_level),
    ROW(RESERVE_RESOURCES, .perform = operator_writes_operation),
    ROW(UNRESERVE_RESOURCES, .perform = operator_writes_operation),
    ROW(CREATE_VOLUMES, .perform = operator_writes_operation),
    ROW(DESTROY_VOLUMES, .perform = operator_writes_operation),
    ROW(GROW_VOLUME, .perform = operator_writes_operation),
    ROW(SHRINK_VOLUME, .perform = operator_writes_operation),
    ROW(UPDATE_WEIGHTS, .perform = operator_writes_weights),
    ROW(UPDATE_QUOTA, .perform = operator_writes_update_quota),
    ROW(SET_QUOTA, .perform = operator_writes_set_quota),
    ROW(REMOVE_QUOTA, .perform = operator_writes_remove_quota),
    ROW(UPDATE_MAINTENANCE_SCHEDULE, .perform = operator_writes_schedule),
    ROW(START_MAINTENANCE, .perform = operator_writes_maintenance),
    ROW(STOP_MAINTENANCE, .perform = operator_writes_maintenance),
    ROW(DRAIN_AGENT, .perform = operator_writes_drain),
    ROW(DEACTIVATE_AGENT, .perform = operator_writes_deactivate),
    ROW(REACTIVATE_AGENT, .perform = operator_writes_reactivate),
    ROW(MARK_AGENT_GONE, .perform = operator_writes_mark_gone),
    ROW(TEARDOWN, .perform = operator_writes_teardown),
};

/* A response's type has the name of the call's, and its body that name in lower case. */
static void respond(struct http_request *request, enum mesos_api_format format, const char *name,
                    const char *member, void *body)
{
    const ProtobufCEnumValue *type = protobuf_c_enum_descriptor_get_value_by_name(
        &mesos__v1__master__response__type__descriptor, name);
    MasterResponse *response = MSG(MasterResponse, SET(type, (MasterResponseType)type->value));
    *(void **)pb_add(
        &response->base,
        protobuf_c_message_descriptor_get_field_by_name(MasterResponse_DESCRIPTOR, member),
        &request->arena) = body;
    mesos_api_respond(request, format, response);
}

static void on_call(struct http_request *request, void *message)
{
    const MasterCall *call = message;
    const char *name = pb_enum_name(&mesos__v1__master__call__type__descriptor, (int)call->type);
    AUTO_FREE char *member = text_lower(name);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(MasterCall_DESCRIPTOR, member);
    const struct call_spec *spec = &calls[(size_t)call->type < COUNT_OF(calls) ? call->type : 0];
    enum mesos_api_format format;
    if (spec->perform && field && !pb_count(&call->base, field))
        http_refuse(request, HTTP_BAD_REQUEST, "a %s call needs its `%s`", name, member);
    else if (spec->perform)
        spec->perform(request, call);
    else if (!spec->view && !spec->read)
        http_refuse(request, HTTP_BAD_REQUEST,
                    "the call's `type` is missing, or is none of the master's operator API");
    else if (!mesos_api_choose_format(request, &format))
        return;
    else if (spec->view)
        forked_reads_serve(request, spec->view,
                           &(struct view_writer){ .is_protobuf = format == MESOS_API_PROTOBUF },
                           NULL);
    else
        respond(request, format, name, member, spec->read(request));
}

void operator_api_serve(struct http_request *request)
{
    if (text_equal(request->path, "/api/v1") || text_equal(request->path, "/api/v1/"))
        mesos_api_read_call(request, MasterCall_DESCRIPTOR, on_call);
    else if (text_starts_with(request->path, "/api/v1/resource_provider"))
        http_refuse(request, HTTP_NOT_IMPLEMENTED, "Mezzo does not support resource providers");
    else
        http_refuse(request, HTTP_NOT_FOUND,
                    "the master has nothing at %.200s; its APIs are /api/v1 and /api/v1/scheduler",
                    request->path);
}
