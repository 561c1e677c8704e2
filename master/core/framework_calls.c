#include "master/core/framework_calls.h"

#include "master/core/accept.h"
#include "master/core/executors.h"
#include "master/core/fairness.h"
#include "master/core/filters.h"
#include "master/core/frameworks.h"
#include "master/core/inverse_offers.h"
#include "master/core/peers.h"
#include "master/core/reconcile.h"
#include "master/core/subscribe.h"
#include "master/core/updates.h"

static void on_teardown(const struct request *request, const SchedulerCall *call UNUSED)
{
    framework_remove(request->master, request->peer->framework, "was torn down");
    request_done(request);
}

static void set_suppressed(const struct request *request, struct role_names roles, bool suppressed)
{
    struct framework *framework = request->peer->framework;
    for (size_t i = 0; i < roles.count; i++) {
        if (!framework_claimant(framework, roles.items[i])) {
            request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                           "the role '%.255s' is not one of the framework's", roles.items[i]);
            return;
        }
    }
    for (size_t i = 0; i < framework->claimant_count; i++) {
        struct claimant *claimant = framework->claimants[i];
        if (roles.count && !roles_include(roles, claimant->role))
            continue;
        claimant->suppressed = suppressed;
        if (!suppressed)
            filters_clear_claimant(request->master, claimant);
    }
    if (!suppressed) {
        fairness_forgive_declines(request->master, framework);
        inverse_offers_renew(request->master, framework);
    }
    framework_update_demand(request->master, framework);
    request_done(request);
}

static void on_suppress(const struct request *request, const SchedulerCall *call)
{
    set_suppressed(request, ROLES_OF(call->suppress), true);
}

static void on_revive(const struct request *request, const SchedulerCall *call)
{
    set_suppressed(request, ROLES_OF(call->revive), false);
}

/* As in Mesos, for a call that names nothing that exists. */
static void accept_and_ignore(const struct request *request, const SchedulerCall *call UNUSED)
{
    request_done(request);
}

/* No operation that Mezzo carries out has an id. */
static void on_reconcile_operations(const struct request *request, const SchedulerCall *call)
{
    for (size_t i = 0; i < call->reconcile_operations->n_operations; i++) {
        const SchedulerCallReconcileOperationsOperation *asked =
            call->reconcile_operations->operations[i];
        OperationStatus *status =
            MSG(OperationStatus, .operation_id = asked->operation_id, .agent_id = asked->agent_id,
                .state = OPERATION_STATE_OPERATION_UNKNOWN, .message = "Operation is unknown");
        framework_send(request->master, request->peer->framework,
                       EVENT(UPDATE_OPERATION_STATUS,
                             .update_operation_status =
                                 MSG(SchedulerEventUpdateOperationStatus, .status = status)));
    }
    request_done(request);
}

struct call_spec {
    const char *member; /* of Call, that must be set */
    void (*handle)(const struct request *request, const SchedulerCall *call);
    bool is_stored; /* its answer promises that it will outlast the master */
};

#define ROW(type, ...) [SCHEDULER_CALL_TYPE_##type] = { __VA_ARGS__ }

static const struct call_spec calls[] = {
    ROW(SUBSCRIBE, "subscribe", on_subscribe, .is_stored = true),
    ROW(UPDATE_FRAMEWORK, "update_framework", on_update_framework, .is_stored = true),
    ROW(TEARDOWN, NULL, on_teardown, .is_stored = true),
    ROW(KILL, "kill", on_kill, .is_stored = true),
    ROW(SHUTDOWN, "shutdown", on_shutdown, .is_stored = true),
    ROW(ACCEPT, "accept", on_accept),
    ROW(DECLINE, "decline", on_decline),
    ROW(SUPPRESS, NULL, on_suppress),
    ROW(REVIVE, NULL, on_revive),
    ROW(ACKNOWLEDGE, "acknowledge", on_acknowledge),
    ROW(RECONCILE, "reconcile", on_reconcile),
    ROW(RECONCILE_OPERATIONS, "reconcile_operations", on_reconcile_operations),
    ROW(MESSAGE, "message", on_framework_message),
    ROW(REQUEST, "request", accept_and_ignore),
    ROW(ACCEPT_INVERSE_OFFERS, "accept_inverse_offers", on_inverse_offer_answer),
    ROW(DECLINE_INVERSE_OFFERS, "decline_inverse_offers", on_inverse_offer_answer),
    ROW(ACKNOWLEDGE_OPERATION_STATUS, "acknowledge_operation_status", accept_and_ignore),
};

static const struct call_spec *spec_of(const SchedulerCall *call)
{
    return (size_t)call->type < COUNT_OF(calls) && calls[call->type].handle ? &calls[call->type]
                                                                            : NULL;
}

static const char *name_of(const SchedulerCall *call)
{
    return pb_enum_name(&mesos__v1__scheduler__call__type__descriptor, (int)call->type);
}

static bool has_member(const SchedulerCall *call, const char *name)
{
    return pb_count(&call->base, protobuf_c_message_descriptor_get_field_by_name(
                                     call->base.descriptor, name)) > 0;
}

static int check_acknowledgements(const SchedulerCall *call, struct error *err)
{
    const SchedulerCallAcknowledgeOperationStatus *operation = call->acknowledge_operation_status;
    if (call->type == SCHEDULER_CALL_TYPE_ACKNOWLEDGE &&
        check_uuid(call->acknowledge->uuid, err) < 0)
        return error_wrap(err, "acknowledge");
    if (call->type != SCHEDULER_CALL_TYPE_ACKNOWLEDGE_OPERATION_STATUS)
        return 0;
    if (check_uuid(operation->uuid, err) < 0)
        return error_wrap(err, "acknowledge_operation_status");
    return operation->agent_id ? 0
                               : error_set(err, "acknowledge_operation_status needs `agent_id`");
}

int framework_call_check(const SchedulerCall *call, struct error *err)
{
    const struct call_spec *spec = spec_of(call);
    if (!call->has_type)
        return error_set(err, "the call has no `type`, or one that this version does not know");
    if (spec && spec->member && !has_member(call, spec->member))
        return error_set(err, "a call of type %s needs `%s`", name_of(call), spec->member);
    if (call->type != SCHEDULER_CALL_TYPE_SUBSCRIBE && !call->framework_id)
        return error_set(err, "a call of type %s needs `framework_id`", name_of(call));
    return check_acknowledgements(call, err);
}

void on_framework_call(const struct request *request)
{
    const SchedulerCall *call = request->frame->call->call;
    const struct framework *framework = request->peer->framework;
    const struct call_spec *spec = spec_of(call);
    struct error err;
    if (framework_call_check(call, &err) < 0)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    else if (!spec)
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "Mezzo does not support the call %s",
                       name_of(call));
    else if (call->type != SCHEDULER_CALL_TYPE_SUBSCRIBE &&
             (!framework || !text_equal(framework->id, call->framework_id->value)))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "this connection is not subscribed as the framework %.255s",
                       call->framework_id->value);
    else
        spec->handle(
            &(struct request){ request->master, request->peer, request->frame, !spec->is_stored },
            call);
}
