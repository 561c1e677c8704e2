#include "master/core/dispatch.h"

#include "master/core/agents.h"
#include "master/core/blacklist_requests.h"
#include "master/core/credentials.h"
#include "master/core/executors.h"
#include "master/core/explain.h"
#include "master/core/framework_calls.h"
#include "master/core/frameworks.h"
#include "master/core/gone.h"
#include "master/core/listing.h"
#include "master/core/operations.h"
#include "master/core/peers.h"
#include "master/core/plans.h"
#include "master/core/reconcile.h"
#include "master/core/registration.h"
#include "master/core/relay.h"
#include "master/core/role_settings.h"
#include "master/core/updates.h"
#include "master/core/volumes.h"

/* A frame without a row, or a caller without a bit in it, is refused. */
enum {
    STRANGERS = 1 << IDENTITY_STRANGER,
    ANONYMOUS = 1 << IDENTITY_ANONYMOUS,
    OPERATORS = 1 << IDENTITY_OPERATOR,
    USERS = 1 << IDENTITY_USER | OPERATORS,
    AGENTS = 1 << IDENTITY_AGENT,
    REGISTERED_AGENTS = 1 << IDENTITY_KINDS,
};

static void on_ping(const struct request *request)
{
    request_answer(request, FRAME(PONG, .pong = MSG(Empty)));
}

static void on_goodbye(const struct request *request)
{
    if (request->peer->framework)
        framework_disconnect(request->master, request->peer->framework, true);
    request_done(request);
}

struct frame_spec {
    unsigned allowed;
    void (*handle)(const struct request *request);
};

#define ROW(body, allowed, handle) [FRAME_BODY_##body] = { allowed, handle }

static const struct frame_spec frames[] = {
    ROW(PING, USERS | AGENTS, on_ping),
    ROW(PONG, USERS | AGENTS, on_pong),
    ROW(GOODBYE, USERS | ANONYMOUS, on_goodbye),

    ROW(JOIN, STRANGERS, on_join),
    ROW(REGISTRATION, AGENTS, on_registration),
    ROW(RENEWAL, REGISTERED_AGENTS, on_renewal),
    ROW(UPDATE, REGISTERED_AGENTS, on_run_update),
    ROW(RUN_MESSAGE, REGISTERED_AGENTS, on_executor_message),
    ROW(HEALTH, REGISTERED_AGENTS, on_agent_health),
    ROW(OUTPUT, REGISTERED_AGENTS, on_relayed_answer),
    ROW(USAGE, REGISTERED_AGENTS, on_relayed_answer),
    ROW(REFUSAL, REGISTERED_AGENTS, on_relayed_answer),
    ROW(VOLUME_WIPED, REGISTERED_AGENTS, on_volume_wiped),
    ROW(UNREGISTER, REGISTERED_AGENTS, on_unregister),

    ROW(CALL, USERS | ANONYMOUS, on_framework_call),
    ROW(LIST, USERS, on_list),
    ROW(EXPLAIN, USERS, on_explain),
    ROW(KILL_TASK, USERS, on_kill_task),
    ROW(READ_OUTPUT, USERS, on_read_output),
    ROW(READ_USAGE, USERS, on_read_usage),
    ROW(SHOW_TASK, USERS, on_show_task),
    ROW(BLACKLIST_ADD, USERS, on_blacklist_add),
    ROW(BLACKLIST_REMOVE, USERS, on_blacklist_remove),

    /* For operators and owners, unless --acls says otherwise. */
    ROW(SET_ROLES, USERS, on_set_roles),
    ROW(OPERATE, USERS, on_operate),
    ROW(TEARDOWN, USERS, on_teardown_request),

    ROW(DRAIN, OPERATORS, on_drain),
    ROW(MARK_GONE, OPERATORS, on_mark_gone),
    ROW(MAINTENANCE, OPERATORS, on_maintenance),
    ROW(CREATE_TOKEN, OPERATORS, on_create_token),
    ROW(ISSUE_CERTIFICATE, OPERATORS, on_issue_certificate),
    ROW(REVOKE_CERTIFICATE, OPERATORS, on_revoke_certificate),
};

static const char *audience(unsigned allowed)
{
    if (allowed == OPERATORS)
        return "operators: root, the master's own user or a member of --operator_group on the "
               "master's socket, or the holder of an operator's certificate";
    if (allowed & OPERATORS)
        return "users and operators";
    if (allowed == STRANGERS)
        return "new agents, which show no certificate";
    return allowed == AGENTS ? "agents" : "agents that have registered";
}

static void refuse_caller(const struct request *request, const char *name, unsigned allowed)
{
    const struct identity *caller = &request->peer->identity;
    if (caller->kind != IDENTITY_STRANGER) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "the %s %s may not send `%s`, which is for %s",
                       identity_kind_name(caller->kind), caller->name, name, audience(allowed));
        return;
    }
    AUTO_FREE char *message = xasprintf("`%s` needs a certificate from this cluster's CA; an "
                                        "operator makes one with `masterctl cert issue`",
                                        name);
    peer_close(request->master, request->peer, REFUSAL(UNAUTHENTICATED, message));
}

void dispatch(const struct request *request)
{
    size_t body = request->frame->body_case;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(Frame_DESCRIPTOR, (unsigned)body);
    const struct frame_spec *spec = body < COUNT_OF(frames) ? &frames[body] : NULL;
    unsigned standing =
        1U << request->peer->identity.kind | (request->peer->agent ? REGISTERED_AGENTS : 0U);
    if (!field)
        request_refuse(
            request, REFUSAL_CODE_UNSUPPORTED,
            "the frame is empty, or of a kind that this version of the master does not know");
    else if (!spec || !spec->handle)
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED,
                       "a master does not take `%s` at this point", field->name);
    else if (!(spec->allowed & standing))
        refuse_caller(request, field->name, spec->allowed);
    else
        spec->handle(request);
}
