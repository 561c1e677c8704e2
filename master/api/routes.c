#include "master/api/routes.h"

#include <stdio.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/metrics/prometheus.h"
#include "master/api/forked_reads.h"
#include "master/api/http_call.h"
#include "master/api/operator_api.h"
#include "master/api/operator_writes.h"
#include "master/api/scheduler_api.h"
#include "master/api/shown_master.h"
#include "master/ui/page.h"
#include "master/views/views.h"

enum { DEFAULT_TASK_LIMIT = 100, MAX_FORM_SIZE = 4 * MIB };

static const struct server *server_of(const struct http_request *request)
{
    return request->context;
}

static bool is_method(const struct http_request *request, const char *method)
{
    return text_equal(request->head->method, method);
}

/* ---- Reading */

/* Mesos takes a negative count for a huge one, which its own CLI relies on with limit=-1. It
 * ignores an empty one. */
static bool read_count(struct http_request *request, const char *name, int64_t *count)
{
    const char *text = http_parameter(request, name);
    struct error err;
    if (!text_is_set(text))
        return true;
    bool is_negative = *text == '-';
    if (parse_integer(is_negative ? text + 1 : text, count, &err) < 0) {
        http_refuse(request, HTTP_BAD_REQUEST, "%s: '%.80s' is not a whole number", name, text);
        return false;
    }
    if (is_negative && *count)
        *count = INT64_MAX;
    return true;
}

static void read_id(struct http_request *request, const char *name, char id[MAX_NAME_LENGTH + 1])
{
    snprintf(id, MAX_NAME_LENGTH + 1, "%s", text_or(http_parameter(request, name), ""));
}

struct view_route {
    view_fn *view;
    bool takes_query;
};

static void get_view(struct http_request *request)
{
    const struct view_route *route = request->route->detail;
    struct view_writer writer = { .query.limit = DEFAULT_TASK_LIMIT };
    if (route->takes_query) {
        read_id(request, "slave_id", writer.query.agent_id);
        read_id(request, "framework_id", writer.query.framework_id);
        read_id(request, "task_id", writer.query.task_id);
        writer.query.oldest_first = text_equal(http_parameter(request, "order"), "asc");
        if (!read_count(request, "limit", &writer.query.limit) ||
            !read_count(request, "offset", &writer.query.offset))
            return;
    }
    forked_reads_serve(request, route->view, &writer, NULL);
}

static void respond_with(struct http_request *request, const void *message)
{
    AUTO_BUF struct buf body = { 0 };
    json_write_message(&body, message, NULL);
    http_respond_json(request, &body);
}

static void get_flags(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    buf_printf(&body, "{%s}", server_of(request)->flags_json);
    http_respond_json(request, &body);
}

static void get_snapshot(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    struct metrics metrics = operator_api_metrics(request);
    mesos_metrics_write_json(&metrics, &body);
    http_respond_json(request, &body);
}

static void get_prometheus(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    view_prometheus(server_of(request)->master, &body);
    http_respond(request, HTTP_OK, PROMETHEUS_MEDIA_TYPE, &body);
}

static void get_redirect(struct http_request *request)
{
    const MasterInfo *leader = shown_master(request);
    AUTO_FREE char *location = xasprintf("//%s:%u", leader->hostname, leader->port);
    http_add_header(request, "Location", location);
    http_respond(request, HTTP_TEMPORARY_REDIRECT, NULL, NULL);
}

static void get_maintenance_status(struct http_request *request)
{
    respond_with(request, view_maintenance(server_of(request)->master, &request->arena));
}

static void get_files_debug(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    buf_puts(&body, "{}");
    http_respond_json(request, &body);
}

/* ---- Writing. Each request becomes a call of the operator API. */

/* Reads `json` as that member of a message, or as the message itself if `member` is NULL. Returns
 * NULL if it has refused the request. */
static void *read_json(struct http_request *request, const ProtobufCMessageDescriptor *type,
                       const char *member, const char *json)
{
    struct error err;
    if (!text_is_set(json) || strlen(json) > MAX_FORM_SIZE) {
        http_refuse(request, HTTP_BAD_REQUEST, "%s needs JSON%s%s, of at most %s", request->path,
                    member ? " for " : "", text_or(member, ""), format_size(MAX_FORM_SIZE).text);
        return NULL;
    }
    const char *whole = member ? arena_printf(&request->arena, "{\"%s\":%s}", member, json) : json;
    void *message = json_read_message(type, whole, strlen(whole), &request->arena, &err);
    if (!message)
        http_refuse(request, HTTP_BAD_REQUEST, "cannot read the request: %s", err.text);
    return message && http_charge_memory(request, request->arena.size) ? message : NULL;
}

static const char *need_parameter(struct http_request *request, const char *name)
{
    const char *value = http_parameter(request, name);
    if (!value)
        http_refuse(request, HTTP_BAD_REQUEST, "%s needs %s= in a form of at most %s",
                    request->path, name, format_size(HTTP_SMALL_BODY).text);
    return value;
}

static void post_teardown(struct http_request *request)
{
    const char *id = need_parameter(request, "frameworkId");
    if (id)
        operator_writes_teardown(
            request,
            MSG(MasterCall, .teardown = MSG(MasterCallTeardown,
                                            .framework_id = MSG(FrameworkID, .value = id))));
}

struct operation_route {
    MasterCallType type;
    const char *parameter;
};

static void post_operation(struct http_request *request)
{
    const struct operation_route *route = request->route->detail;
    const char *id = need_parameter(request, "slaveId");
    const char *json = id ? need_parameter(request, route->parameter) : NULL;
    const OfferOperationUnreserve *given =
        json ? read_json(request, OfferOperationUnreserve_DESCRIPTOR, "resources", json) : NULL;
    if (!given)
        return;
    AgentID *agent = MSG(AgentID, .value = id);
    struct resource_list list = RESOURCES_OF(given, resources);
    struct resource_list source =
        http_parameter(request, "source") ? list : (struct resource_list){ 0 };
    operator_writes_operation(
        request,
        MSG(MasterCall, SET(type, route->type),
            .reserve_resources = MSG(MasterCallReserveResources, .agent_id = agent,
                                     LIST(resources, list), LIST(source, source)),
            .unreserve_resources =
                MSG(MasterCallUnreserveResources, .agent_id = agent, LIST(resources, list)),
            .create_volumes = MSG(MasterCallCreateVolumes, .agent_id = agent, LIST(volumes, list)),
            .destroy_volumes =
                MSG(MasterCallDestroyVolumes, .agent_id = agent, LIST(volumes, list))));
}

static void get_weights(struct http_request *request)
{
    const MasterResponseGetWeights *weights =
        view_weights(server_of(request)->master, &request->arena);
    AUTO_BUF struct buf body = { 0 };
    buf_putc(&body, '[');
    for (size_t i = 0; i < weights->n_weight_infos; i++)
        json_message(&body, NULL, weights->weight_infos[i]);
    buf_putc(&body, ']');
    http_respond_json(request, &body);
}

static void serve_weights(struct http_request *request)
{
    if (!is_method(request, "PUT")) {
        get_weights(request);
        return;
    }
    MasterCallUpdateWeights *weights =
        read_json(request, MasterCallUpdateWeights_DESCRIPTOR, "weight_infos", request->body.data);
    if (weights)
        operator_writes_weights(request, MSG(MasterCall, .update_weights = weights));
}

static void serve_quota(struct http_request *request)
{
    if (is_method(request, "DELETE")) {
        const char *role = text_or(strchr(request->path + 1, '/'), "/") + 1;
        operator_writes_remove_quota(
            request, MSG(MasterCall, .remove_quota = MSG(MasterCallRemoveQuota, .role = role)));
    } else if (is_method(request, "POST")) {
        QuotaQuotaRequest *given =
            read_json(request, QuotaQuotaRequest_DESCRIPTOR, NULL, request->body.data);
        if (given)
            operator_writes_set_quota(
                request,
                MSG(MasterCall, .set_quota = MSG(MasterCallSetQuota, .quota_request = given)));
    } else {
        respond_with(request, view_quota(server_of(request)->master, &request->arena));
    }
}

static void serve_schedule(struct http_request *request)
{
    if (!is_method(request, "POST")) {
        respond_with(request, view_schedule(server_of(request)->master, &request->arena));
        return;
    }
    MaintenanceSchedule *schedule =
        read_json(request, MaintenanceSchedule_DESCRIPTOR, NULL, request->body.data);
    if (schedule)
        operator_writes_schedule(
            request,
            MSG(MasterCall, .update_maintenance_schedule =
                                MSG(MasterCallUpdateMaintenanceSchedule, .schedule = schedule)));
}

static void post_machines(struct http_request *request)
{
    const MasterCallType *type = request->route->detail;
    MasterCallStartMaintenance *given =
        read_json(request, MasterCallStartMaintenance_DESCRIPTOR, "machines", request->body.data);
    if (given)
        operator_writes_maintenance(
            request,
            MSG(MasterCall, SET(type, *type), .start_maintenance = given,
                .stop_maintenance = MSG(MasterCallStopMaintenance, .machines = given->machines,
                                        .n_machines = given->n_machines)));
}

#define VIEW(path, ...)                                              \
    {                                                                \
        path, HTTP_READING, get_view, .detail = &(struct view_route) \
        {                                                            \
            .view = __VA_ARGS__                                      \
        }                                                            \
    }
#define OPERATION(path, call_type, name)                                  \
    {                                                                     \
        path, "POST", post_operation, .detail = &(struct operation_route) \
        {                                                                 \
            .type = MASTER_CALL_TYPE_##call_type, .parameter = name       \
        }                                                                 \
    }
#define MACHINES(path, type)                                     \
    {                                                            \
        path, "POST", post_machines, .detail = &(MasterCallType) \
        {                                                        \
            MASTER_CALL_TYPE_##type                              \
        }                                                        \
    }

const struct http_route master_routes[] = {
    { "/api/v1/scheduler", "POST", scheduler_api_serve },
    { "/api/v1", "POST", operator_api_serve },
    { "/api/mezzo", "POST", http_call_serve_frame },
    { "/", "GET, HEAD", page_serve },
    { "/ui", "GET, HEAD", page_serve },

    { "/version", NULL, http_get_version, .is_public = true, .is_about_self = true },
    { "/health", NULL, http_get_health, .is_public = true, .is_about_self = true },
    { "/redirect", NULL, get_redirect, .is_public = true },

    VIEW("/state", view_state),
    VIEW("/state.json", view_state),
    VIEW("/state-summary", view_state_summary),
    VIEW("/slaves", view_slaves, .takes_query = true),
    VIEW("/frameworks", view_frameworks, .takes_query = true),
    VIEW("/tasks", view_tasks, .takes_query = true),
    VIEW("/roles", view_v0_roles),
    { "/flags", HTTP_READING, get_flags, .is_about_self = true },
    { "/metrics/snapshot", HTTP_READING, get_snapshot, .is_about_self = true },
    { "/metrics", "GET, HEAD", get_prometheus, .is_about_self = true },
    { "/maintenance/status", HTTP_READING, get_maintenance_status },
    { "/files/debug", HTTP_READING, get_files_debug, .is_about_self = true },
    { "/files", HTTP_READING, operator_api_refuse_files, .is_about_self = true },

    { "/weights", "GET, HEAD, PUT", serve_weights },
    { "/quota", "GET, HEAD, POST, DELETE", serve_quota },
    { "/maintenance/schedule", "GET, HEAD, POST", serve_schedule },
    { "/teardown", "POST", post_teardown },
    OPERATION("/reserve", RESERVE_RESOURCES, "resources"),
    OPERATION("/unreserve", UNRESERVE_RESOURCES, "resources"),
    OPERATION("/create-volumes", CREATE_VOLUMES, "volumes"),
    OPERATION("/destroy-volumes", DESTROY_VOLUMES, "volumes"),
    MACHINES("/machine/down", START_MAINTENANCE),
    MACHINES("/machine/up", STOP_MAINTENANCE),
    { 0 },
};
