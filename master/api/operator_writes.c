#include "master/api/operator_writes.h"

#include <arpa/inet.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "master/api/http_call.h"
#include "master/views/views.h"

static const struct master *master_of(const struct http_request *request)
{
    return ((const struct server *)request->context)->master;
}

static bool is_refusal(const Frame *answer, RefusalCode code)
{
    return answer->body_case == FRAME_BODY_REFUSAL && answer->refusal->code == code;
}

/* Guards the handlers that read the state, or act, before the core has checked the caller's
 * rights. */
static bool check_operator(struct http_request *request)
{
    if (request->identity.kind != IDENTITY_OPERATOR)
        http_refuse(request, HTTP_FORBIDDEN,
                    "that is for operators, who call on the master's Unix socket or with an "
                    "operator's certificate; %s is none here",
                    request->identity.name);
    return request->identity.kind == IDENTITY_OPERATOR;
}

/* ---- Reservations and volumes */

static void operate(struct http_request *request, const AgentID *agent, OfferOperation *operation)
{
    if (agent)
        http_call_run(
            request,
            FRAME(OPERATE, .operate = MSG(Operate, .agent = agent->value, .operation = operation)),
            http_call_respond_accepted);
    else
        http_refuse(request, HTTP_NOT_IMPLEMENTED,
                    "a volume without an agent_id is a resource provider's, and Mezzo does not "
                    "support resource providers");
}

#define OPERATE(given, kind, member, Body, ...)                         \
    operate(request, (given)->agent_id,                                 \
            MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_##kind), \
                .member = MSG(OfferOperation##Body, __VA_ARGS__)))
#define SAME(given, field) LIST(field, RESOURCES_OF(given, field))

void operator_writes_operation(struct http_request *request, const MasterCall *call)
{
    if (call->type == MASTER_CALL_TYPE_RESERVE_RESOURCES)
        OPERATE(call->reserve_resources, RESERVE, reserve, Reserve,
                SAME(call->reserve_resources, resources), SAME(call->reserve_resources, source));
    else if (call->type == MASTER_CALL_TYPE_UNRESERVE_RESOURCES)
        OPERATE(call->unreserve_resources, UNRESERVE, unreserve, Unreserve,
                SAME(call->unreserve_resources, resources));
    else if (call->type == MASTER_CALL_TYPE_CREATE_VOLUMES)
        OPERATE(call->create_volumes, CREATE, create, Create, SAME(call->create_volumes, volumes));
    else if (call->type == MASTER_CALL_TYPE_DESTROY_VOLUMES)
        OPERATE(call->destroy_volumes, DESTROY, destroy, Destroy,
                SAME(call->destroy_volumes, volumes));
    else if (call->type == MASTER_CALL_TYPE_GROW_VOLUME)
        OPERATE(call->grow_volume, GROW_VOLUME, grow_volume, GrowVolume,
                .volume = call->grow_volume->volume, .addition = call->grow_volume->addition);
    else
        OPERATE(call->shrink_volume, SHRINK_VOLUME, shrink_volume, ShrinkVolume,
                .volume = call->shrink_volume->volume, .subtract = call->shrink_volume->subtract);
}

/* ---- Weights and quota */

void operator_writes_weights(struct http_request *request, const MasterCall *call)
{
    SetRoles *change = MSG(SetRoles);
    for (size_t i = 0; i < call->update_weights->n_weight_infos; i++) {
        const WeightInfo *info = call->update_weights->weight_infos[i];
        PB_APPEND(&request->arena, change, settings,
                  ARENA_MSG(&request->arena, SetRolesSetting, .role = text_or(info->role, ""),
                            SET(weight, info->weight)));
    }
    http_call_run(request, FRAME(SET_ROLES, .set_roles = change), http_call_respond_ok);
}

static Resource *amount(const char *name, ValueScalar *scalar, struct arena *arena)
{
    return ARENA_MSG(arena, Resource, .name = text_or(name, ""), .type = VALUE_TYPE_SCALAR,
                     .scalar = scalar);
}

static SetRolesQuota *quota_of(const QuotaQuotaConfig *config, struct arena *arena)
{
    SetRolesQuota *quota = ARENA_MSG(arena, SetRolesQuota);
    for (size_t i = 0; i < config->n_guarantees; i++)
        PB_APPEND(arena, quota, guarantees,
                  amount(config->guarantees[i]->key, config->guarantees[i]->value, arena));
    for (size_t i = 0; i < config->n_limits; i++)
        PB_APPEND(arena, quota, limits,
                  amount(config->limits[i]->key, config->limits[i]->value, arena));
    return quota;
}

static void on_quota_updated(struct http_request *request, const Frame *answer)
{
    if (is_refusal(answer, REFUSAL_CODE_CONFLICT))
        http_refuse(request, HTTP_BAD_REQUEST, "%s", answer->refusal->message);
    else
        http_call_respond_ok(request, answer);
}

void operator_writes_update_quota(struct http_request *request, const MasterCall *call)
{
    SetRoles *change = MSG(SetRoles, COPY(force, call->update_quota));
    for (size_t i = 0; i < call->update_quota->n_quota_configs; i++) {
        const QuotaQuotaConfig *config = call->update_quota->quota_configs[i];
        PB_APPEND(&request->arena, change, settings,
                  ARENA_MSG(&request->arena, SetRolesSetting, .role = config->role,
                            .quota = quota_of(config, &request->arena)));
    }
    http_call_run(request, FRAME(SET_ROLES, .set_roles = change), on_quota_updated);
}

/* In Mesos's older form a guarantee is the limit as well. */
static void replace_quota(struct http_request *request, const QuotaQuotaRequest *given, bool had)
{
    const char *role = text_or(given->role, "");
    struct resource_list amounts = RESOURCES_OF(given, guarantee);
    SetRolesSetting *setting =
        MSG(SetRolesSetting, .role = role,
            .quota = MSG(SetRolesQuota, LIST(guarantees, amounts), LIST(limits, amounts)));
    if (view_has_quota(master_of(request), role) != had)
        http_refuse(request, HTTP_BAD_REQUEST, "the role '%.255s' has %s", role,
                    had ? "no quota" : "a quota already; remove it first, or use UPDATE_QUOTA");
    else if (!had && !amounts.count)
        http_refuse(request, HTTP_BAD_REQUEST, "the request has no `guarantee`");
    else
        http_call_run(request,
                      FRAME(SET_ROLES, .set_roles = MSG(SetRoles, COPY(force, given),
                                                        .settings = &setting, .n_settings = 1)),
                      http_call_respond_ok);
}

void operator_writes_set_quota(struct http_request *request, const MasterCall *call)
{
    replace_quota(request, call->set_quota->quota_request, false);
}

void operator_writes_remove_quota(struct http_request *request, const MasterCall *call)
{
    replace_quota(request, MSG(QuotaQuotaRequest, .role = call->remove_quota->role), true);
}

/* ---- Hosts */

static bool check_machine(struct http_request *request, const MachineID *machine)
{
    struct in6_addr any;
    if (!text_is_set(machine->hostname) && !text_is_set(machine->ip))
        http_refuse(request, HTTP_BAD_REQUEST, "a machine needs a `hostname` or an `ip`");
    else if (text_is_set(machine->ip) && inet_pton(AF_INET, machine->ip, &any) != 1 &&
             inet_pton(AF_INET6, machine->ip, &any) != 1)
        http_refuse(request, HTTP_BAD_REQUEST,
                    "a machine's `ip` must be an IP address, not '%.80s'", machine->ip);
    else
        return true;
    return false;
}

void operator_writes_schedule(struct http_request *request, const MasterCall *call)
{
    const MaintenanceSchedule *schedule = call->update_maintenance_schedule->schedule;
    Maintenance *change = MSG(Maintenance, .action = MAINTENANCE_ACTION_REPLACE);
    struct arena *arena = &request->arena;
    if (!check_operator(request))
        return;
    for (uint32_t i = 0; i < schedule->n_windows; i++) {
        const MaintenanceWindow *window = schedule->windows[i];
        if (!window->n_machine_ids) {
            http_refuse(request, HTTP_BAD_REQUEST, "windows[%u] has no machine; leave it out", i);
            return;
        }
        for (size_t j = 0; j < window->n_machine_ids; j++) {
            MachineID *id = window->machine_ids[j];
            if (!check_machine(request, id))
                return;
            PostedMachine *posted = ARENA_MSG(arena, PostedMachine, .id = id, .window = i,
                                              .position = (uint32_t)change->n_plans);
            /* The name is copied, because it may belong to a machine that this call forgets. */
            PB_APPEND(
                arena, change, plans,
                ARENA_MSG(
                    arena, MaintenancePlan, .window = window->unavailability, .posted = posted,
                    .hostname = arena_strdup(arena, view_machine_name(master_of(request), id))));
        }
    }
    http_call_run(request, FRAME(MAINTENANCE, .maintenance = change), http_call_respond_ok);
}

void operator_writes_maintenance(struct http_request *request, const MasterCall *call)
{
    bool starts = call->type == MASTER_CALL_TYPE_START_MAINTENANCE;
    size_t count =
        starts ? call->start_maintenance->n_machines : call->stop_maintenance->n_machines;
    MachineID **machines =
        starts ? call->start_maintenance->machines : call->stop_maintenance->machines;
    Maintenance *change =
        MSG(Maintenance, .action = starts ? MAINTENANCE_ACTION_DOWN : MAINTENANCE_ACTION_UP);
    if (!check_operator(request))
        return;
    /* Each name is copied, because it may belong to an agent that this call removes. */
    for (size_t i = 0; i < count; i++)
        PB_APPEND(
            &request->arena, change, hostnames,
            arena_strdup(&request->arena, view_machine_name(master_of(request), machines[i])));
    if (count)
        http_call_run(request, FRAME(MAINTENANCE, .maintenance = change), http_call_respond_ok);
    else
        http_refuse(request, HTTP_BAD_REQUEST, "the list of machines is empty");
}

static void drain_host_of(struct http_request *request, const AgentID *id, Drain *drain)
{
    if (!check_operator(request))
        return;
    const MasterResponseGetAgentsAgent *agent =
        view_agent(master_of(request), id->value, &request->arena);
    if (!agent) {
        http_refuse(request, HTTP_BAD_REQUEST, "there is no agent with the id %.255s", id->value);
    } else if (drain->action == DRAIN_ACTION_STOP && agent->drain_info &&
               agent->drain_info->state == DRAIN_STATE_DRAINING) {
        http_refuse(request, HTTP_BAD_REQUEST, "the agent on %s is still draining",
                    agent->agent_info->hostname);
    } else {
        drain->hostname = arena_strdup(&request->arena, agent->agent_info->hostname);
        http_call_run(request, FRAME(DRAIN, .drain = drain), http_call_respond_ok);
    }
}

void operator_writes_drain(struct http_request *request, const MasterCall *call)
{
    const MasterCallDrainAgent *given = call->drain_agent;
    const MasterDuration *grace = given->max_grace_period;
    int64_t grace_ms = grace ? seconds_to_ms((double)grace->seconds + grace->nanos / 1e9) : 0;
    drain_host_of(request, given->agent_id,
                  MSG(Drain, .action = DRAIN_ACTION_START, SET(mark_gone, given->mark_gone),
                      MAYBE(grace_ms, grace != NULL, (uint64_t)MAX(grace_ms, 0))));
}

void operator_writes_deactivate(struct http_request *request, const MasterCall *call)
{
    drain_host_of(request, call->deactivate_agent->agent_id,
                  MSG(Drain, .action = DRAIN_ACTION_START, SET(keep_tasks, true)));
}

void operator_writes_reactivate(struct http_request *request, const MasterCall *call)
{
    drain_host_of(request, call->reactivate_agent->agent_id,
                  MSG(Drain, .action = DRAIN_ACTION_STOP));
}

static void on_marked_gone(struct http_request *request, const Frame *answer)
{
    if (is_refusal(answer, REFUSAL_CODE_NOT_FOUND))
        http_refuse(request, HTTP_NOT_FOUND, "%s", answer->refusal->message);
    else
        http_call_respond_ok(request, answer);
}

void operator_writes_mark_gone(struct http_request *request, const MasterCall *call)
{
    http_call_run(request,
                  FRAME(MARK_GONE, .mark_gone = MSG(
                                       AgentName, .agent = call->mark_agent_gone->agent_id->value)),
                  on_marked_gone);
}

/* ---- Frameworks and the log */

void operator_writes_teardown(struct http_request *request, const MasterCall *call)
{
    http_call_run(
        request,
        FRAME(TEARDOWN,
              .teardown = MSG(FrameworkName, .framework_id = call->teardown->framework_id->value)),
        http_call_respond_ok);
}

void operator_writes_logging_level(struct http_request *request, const MasterCall *call)
{
    struct server *server = request->context;
    const MasterCallSetLoggingLevel *given = call->set_logging_level;
    int64_t duration_ms = given->level ? MAX(duration_to_ms(given->duration), 0) : 0;
    if (!check_operator(request))
        return;
    log_debug_for(duration_ms);
    master_audit(server->master, &request->identity, "set_logging_level",
                 arena_printf(&request->arena, "level %u for %s", given->level,
                              format_duration(duration_ms).text));
    server_settle_soon(server);
    http_respond(request, HTTP_OK, NULL, NULL);
}
