#include "master/core/framework_calls.h"

#include "master/core/accept.h"
#include "master/core/fairness.h"
#include "master/core/filters.h"
#include "master/core/frameworks.h"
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
            request_refuse(request, REFUSAL_CODE_INVALID,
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
    if (!suppressed)
        fairness_forgive_declines(request->master, framework);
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

struct call_spec {
    const char *member; /* of Call, that must be set */
    void (*handle)(const struct request *request, const SchedulerCall *call);
};

#define ROW(type, member, handle) [SCHEDULER_CALL_TYPE_##type] = { member, handle }

static const struct call_spec calls[] = {
    ROW(SUBSCRIBE, "subscribe", on_subscribe),
    ROW(UPDATE_FRAMEWORK, "update_framework", on_update_framework),
    ROW(TEARDOWN, NULL, on_teardown),
    ROW(ACCEPT, "accept", on_accept),
    ROW(DECLINE, "decline", on_decline),
    ROW(SUPPRESS, NULL, on_suppress),
    ROW(REVIVE, NULL, on_revive),
    ROW(KILL, "kill", on_kill),
    ROW(ACKNOWLEDGE, "acknowledge", on_acknowledge),
    ROW(RECONCILE, "reconcile", on_reconcile),
    ROW(REQUEST, "request", accept_and_ignore),
    ROW(ACCEPT_INVERSE_OFFERS, "accept_inverse_offers", accept_and_ignore),
    ROW(DECLINE_INVERSE_OFFERS, "decline_inverse_offers", accept_and_ignore),
    ROW(ACKNOWLEDGE_OPERATION_STATUS, "acknowledge_operation_status", accept_and_ignore),
};

static bool has_member(const SchedulerCall *call, const char *name)
{
    return pb_count(&call->base, protobuf_c_message_descriptor_get_field_by_name(
                                     call->base.descriptor, name)) > 0;
}

void on_framework_call(const struct request *request)
{
    const SchedulerCall *call = request->frame->call->call;
    const struct framework *framework = request->peer->framework;
    const struct call_spec *spec = (size_t)call->type < COUNT_OF(calls) ? &calls[call->type] : NULL;
    const char *name = pb_enum_name(&mesos__v1__scheduler__call__type__descriptor, (int)call->type);
    bool subscribing = call->type == SCHEDULER_CALL_TYPE_SUBSCRIBE;
    if (!call->has_type)
        request_refuse(request, REFUSAL_CODE_INVALID,
                       "the call has no `type`, or one that this version does not know");
    else if (!spec || !spec->handle)
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "Mezzo does not support the call %s",
                       name);
    else if (spec->member && !has_member(call, spec->member))
        request_refuse(request, REFUSAL_CODE_INVALID, "a call of type %s needs `%s`", name,
                       spec->member);
    else if (!subscribing && !call->framework_id)
        request_refuse(request, REFUSAL_CODE_INVALID, "a call of type %s needs `framework_id`",
                       name);
    else if (!subscribing && (!framework || !text_equal(framework->id, call->framework_id->value)))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "this connection is not subscribed as the framework %.255s",
                       call->framework_id->value);
    else
        spec->handle(request, call);
}
