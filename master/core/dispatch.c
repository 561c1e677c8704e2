#include "master/core/dispatch.h"

#include "master/core/alloc/role_settings.h"
#include "master/core/base/access.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/calls/agent_registration.h"
#include "master/core/calls/executors.h"
#include "master/core/calls/kill.h"
#include "master/core/calls/scheduler_calls.h"
#include "master/core/cluster/agent_removal.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/relay.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/credentials/credentials.h"
#include "master/core/interface/extension.h"
#include "master/core/query/explain.h"
#include "master/core/query/listing.h"
#include "master/core/query/status.h"
#include "master/core/reservations/operations.h"
#include "master/core/reservations/reservation_sets.h"
#include "master/core/reservations/volumes.h"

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

static void on_backup(const struct request *request)
{
    const struct master_io *io = &request->master->io;
    if (io->back_up)
        io->back_up(io->context, request->peer->serial, request->frame);
    else
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "this master has no database");
}

struct frame_spec {
    request_fn *handle;
    unsigned allowed;
    enum audit audit;
};

#define ROW(body, allowed, handle, ...) [FRAME_BODY_##body] = { handle, allowed, __VA_ARGS__ }

/* A frame without a row, here or in the extension, is refused. */
static const struct frame_spec frames[] = {
    ROW(PING, READERS | CLIENTS | AGENTS, on_ping),
    ROW(PONG, USERS | AGENTS, on_pong),
    ROW(GOODBYE, CLIENTS, on_goodbye),

    ROW(JOIN, UNAUTHENTICATED_PEERS, on_join),
    ROW(REGISTRATION, AGENTS, on_registration),
    ROW(RENEWAL, REGISTERED_AGENTS, on_renewal),
    ROW(NEW_CA_STORED, REGISTERED_AGENTS, on_new_ca_stored),
    ROW(CHECK_PASSWORD, REGISTERED_AGENTS, on_check_password),
    ROW(CERTIFY_SERVER, REGISTERED_AGENTS, on_certify_server),
    ROW(UPDATE, REGISTERED_AGENTS, on_run_update),
    ROW(RUN_MESSAGE, REGISTERED_AGENTS, on_executor_message),
    ROW(HEALTH, REGISTERED_AGENTS, on_agent_health),
    ROW(OUTPUT, REGISTERED_AGENTS, on_relayed_answer),
    ROW(USAGE, REGISTERED_AGENTS, on_relayed_answer),
    ROW(EXAMINATION, REGISTERED_AGENTS, on_relayed_answer),
    ROW(REFUSAL, REGISTERED_AGENTS, on_relayed_answer),
    ROW(VOLUME_WIPED, REGISTERED_AGENTS, on_volume_wiped),
    ROW(UNREGISTER, REGISTERED_AGENTS, on_unregister),

    ROW(CALL, CLIENTS, on_scheduler_call),
    ROW(LIST, READERS | CLIENTS, on_list),
    ROW(READ_STATUS, READERS | CLIENTS, on_read_status),
    ROW(EXPLAIN, READERS | CLIENTS, on_explain),
    ROW(SHOW_TASK, READERS | CLIENTS, on_show_task),
    ROW(KILL_TASK, USERS, on_kill_task, AUDITED_FOR_OPERATORS),
    ROW(READ_OUTPUT, USERS, on_read_output),
    ROW(READ_USAGE, USERS, on_read_usage),
    ROW(EXAMINE, USERS, on_examine),
    ROW(BLACKLIST_ADD, USERS, on_blacklist_add, AUDITED_FOR_OPERATORS),
    ROW(BLACKLIST_REMOVE, USERS, on_blacklist_remove, AUDITED_FOR_OPERATORS),

    /* The handlers of these admit operators and owners, unless --acls says otherwise. */
    ROW(SET_ROLES, CLIENTS, on_set_roles, AUDITED),
    ROW(OPERATE, CLIENTS, on_operate, AUDITED),
    ROW(TEARDOWN, CLIENTS, on_teardown_request, AUDITED),

    ROW(DRAIN, OPERATORS, on_drain, AUDITED),
    ROW(MARK_GONE, OPERATORS, on_mark_gone, AUDITED),
    ROW(FORGET_AGENT, OPERATORS, on_forget_agent, AUDITED),
    ROW(MAINTENANCE, OPERATORS, on_maintenance, AUDITED),
    ROW(BACKUP, OPERATORS, on_backup, AUDITED_IN_PRIVATE),
    ROW(CREATE_TOKEN, OPERATORS, on_create_token, AUDITED_IN_PRIVATE),
    ROW(REVOKE_TOKEN, OPERATORS, on_revoke_token, AUDITED_IN_PRIVATE),
    ROW(ROTATE_CA, OPERATORS, on_rotate_ca, AUDITED_IN_PRIVATE),
    ROW(READ_ROTATION, OPERATORS, on_read_rotation),
    ROW(ISSUE_CERTIFICATE, OPERATORS, on_issue_certificate, AUDITED_IN_PRIVATE),
    ROW(REVOKE_CERTIFICATE, OPERATORS, on_revoke_certificate, AUDITED_IN_PRIVATE),
};

static const struct extension_frame *find_in_extension(const struct request *request)
{
    const struct master_extension *extension = request->master->io.extension;
    for (size_t i = 0; extension && i < extension->frame_count; i++) {
        if (extension->frames[i].body == request->frame->body_case)
            return &extension->frames[i];
    }
    return NULL;
}

static void on_extension_frame(const struct request *request)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct extension_request passed = { .peer = request->peer->serial,
                                              .caller = &request->peer->identity,
                                              .frame = request->frame,
                                              .arena = &arena };
    const Frame *answer =
        find_in_extension(request)->handle(request->master->io.extension->context, &passed);
    if (answer && answer->body_case == FRAME_BODY_REFUSAL)
        request_refuse(request, answer->refusal->code, "%s", answer->refusal->message);
    else if (answer)
        request_confirm(request, answer);
}

/* Returns a zeroed struct if the frame has no row. */
static struct frame_spec find_spec(const struct request *request)
{
    size_t body = request->frame->body_case;
    if (body < COUNT_OF(frames) && frames[body].handle)
        return frames[body];
    const struct extension_frame *row = find_in_extension(request);
    if (!row)
        return (struct frame_spec){ 0 };
    return (struct frame_spec){ .handle = on_extension_frame,
                                .allowed = row->allowed,
                                .audit = row->audit };
}

/* Returns whether the frame only follows up an earlier request, which was audited itself. */
static bool is_follow_up(const Frame *frame)
{
    return (frame->body_case == FRAME_BODY_DRAIN && frame->drain->action == DRAIN_ACTION_CHECK) ||
           (frame->body_case == FRAME_BODY_BACKUP && frame->backup->has_id);
}

static void handle(const struct request *request, const struct frame_spec *spec)
{
    struct master *master = request->master;
    const Frame *frame = request->frame;
    uint64_t refusals = master->metrics.refusals;
    bool is_audited = spec->audit && !is_follow_up(frame) &&
                      (spec->audit != AUDITED_FOR_OPERATORS || peer_is_operator(request->peer));
    master->metrics.frames[frame->body_case]++;
    if (frame->body_case == FRAME_BODY_CALL && (size_t)frame->call->call->type < CALL_TYPES)
        master->metrics.calls[frame->call->call->type]++;
    /* Opening a batch now makes the answer wait for the commit of the audit entry too. */
    if (is_audited)
        journal_open_batch(&master->journal);
    spec->handle(request);
    if (is_audited && master->metrics.refusals == refusals)
        audit_log_request(request, spec->audit == AUDITED_IN_PRIVATE);
}

static const char *describe_allowed(unsigned allowed)
{
    if (allowed == OPERATORS)
        return "operators: root, the master's own user or a member of --operator_group on the "
               "master's socket, or the holder of an operator's certificate";
    if (allowed & OPERATORS)
        return "users and operators";
    if (allowed == UNAUTHENTICATED_PEERS)
        return "new agents, which show no certificate";
    return allowed == AGENTS ? "agents" : "agents that have registered";
}

static void refuse_caller(const struct request *request, const char *name, unsigned allowed)
{
    const struct identity *caller = &request->peer->identity;
    struct error err;
    if ((allowed & 1 << IDENTITY_USER) && identity_check_not_reader(caller, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", err.text);
        return;
    }
    if (caller->kind != IDENTITY_UNAUTHENTICATED) {
        request_refuse(
            request, REFUSAL_CODE_FORBIDDEN, "the %s %s may not send `%s`, which is for %s",
            identity_kind_name(caller->kind), caller->name, name, describe_allowed(allowed));
        return;
    }
    AUTO_FREE char *message = xasprintf("`%s` needs a certificate from this cluster's CA; an "
                                        "operator makes one with `masterctl cert issue`",
                                        name);
    session_close(request->master, request->peer, REFUSAL(UNAUTHENTICATED, message));
}

void dispatch(const struct request *request)
{
    size_t body = request->frame->body_case;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(Frame_DESCRIPTOR, (unsigned)body);
    const struct frame_spec spec = find_spec(request);
    unsigned rights = 1U << request->peer->identity.kind;
    if (request->peer->agent)
        rights |= REGISTERED_AGENTS;
    /* An agent may have sent frames before it heard of its removal. They are dropped silently. */
    if (request->peer->was_removed && spec.allowed == REGISTERED_AGENTS)
        return;
    if (!field)
        request_refuse(
            request, REFUSAL_CODE_UNSUPPORTED,
            "the frame is empty, or of a kind that this version of the master does not know");
    else if (!spec.handle)
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED,
                       "a master does not take `%s` at this point", field->name);
    else if (!(spec.allowed & rights))
        refuse_caller(request, field->name, spec.allowed);
    else
        handle(request, &spec);
}
