#include "master/core/calls/scheduler_calls.h"

#include "master/core/alloc/demand.h"
#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/access.h"
#include "master/core/base/lookups.h"
#include "master/core/base/peers.h"
#include "master/core/calls/accept.h"
#include "master/core/calls/executors.h"
#include "master/core/calls/kill.h"
#include "master/core/calls/subscribe.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/interface/acls.h"

static void on_teardown(const struct request *request, const SchedulerCall *call UNUSED)
{
    framework_remove(request->master, request->peer->framework, "was torn down");
    request_done(request);
}

static void set_suppressed(const struct request *request, struct role_names roles, bool suppressed)
{
    struct framework *framework = request->peer->framework;
    for (size_t i = 0; i < roles.count; i++) {
        if (!framework_role_find(framework, roles.items[i])) {
            request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                           "the role '%.255s' is not one of the framework's", roles.items[i]);
            return;
        }
    }
    framework_roles_set_suppressed(request->master, framework, roles, suppressed);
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

struct call_spec {
    const char *member; /* the member of Call that must be set; or NULL */
    void (*handle)(const struct request *request, const SchedulerCall *call);
    bool is_stored; /* its answer promises that it will outlast the master */
};

#define ROW(type, member_, handle_, ...) \
    [SCHEDULER_CALL_TYPE_##type] = { .member = (member_), .handle = (handle_), __VA_ARGS__ }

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
    ROW(REQUEST, "request", on_request),
    ROW(ACCEPT_INVERSE_OFFERS, "accept_inverse_offers", on_inverse_offer_answer),
    ROW(DECLINE_INVERSE_OFFERS, "decline_inverse_offers", on_inverse_offer_answer),
    ROW(ACKNOWLEDGE_OPERATION_STATUS, "acknowledge_operation_status", on_acknowledge_operation),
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
    if (!operation->agent_id)
        return error_set(err, "acknowledge_operation_status needs `agent_id`");
    return 0;
}

int scheduler_call_check(const SchedulerCall *call, struct error *err)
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

void on_scheduler_call(const struct request *request)
{
    const SchedulerCall *call = request->frame->call->call;
    const struct framework *framework = request->peer->framework;
    const struct call_spec *spec = spec_of(call);
    struct error err;
    if (scheduler_call_check(call, &err) < 0)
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
        spec->handle(&(struct request){ .master = request->master,
                                        .peer = request->peer,
                                        .frame = request->frame,
                                        .stores_nothing = !spec->is_stored },
                     call);
}

void on_teardown_request(const struct request *request)
{
    struct error err;
    struct framework *framework =
        framework_find_or_fail(request->master, request->frame->teardown->framework_id, &err);
    if (!framework) {
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "%s", err.text);
    } else if (acls_check(access_acl_subject(request->master, request->peer),
                          ACL_TEARDOWN_FRAMEWORKS, text_or(framework->principal, framework->owner),
                          peer_may_act_for(request->peer, framework->owner), &err) < 0) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", err.text);
    } else if (access_admit(request, framework)) {
        AUTO_FREE char *why = xasprintf("was torn down by %s", request->peer->identity.name);
        AUTO_FREE char *message = xasprintf("Framework has been removed: it %s", why);
        struct peer *scheduler = framework->peer;
        framework_remove(request->master, framework, why);
        request_done(request);
        if (scheduler && scheduler != request->peer)
            session_end_with_error(request->master, scheduler, message);
    }
}
