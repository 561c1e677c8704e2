#include "master/core/calls/subscribe.h"

#include "master/core/alloc/demand.h"
#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/access.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/base/users.h"
#include "master/core/calls/run_as.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/sessions.h"
#include "master/core/credentials/credentials.h"
#include "master/core/interface/acls.h"

static int check_right_to_roles(const struct request *request, const FrameworkInfo *info,
                                struct error *err)
{
    struct role_names roles = framework_roles(info);
    struct acl_subject asker = access_acl_subject(request->master, request->peer);
    asker.label = info->principal;
    for (size_t i = 0; i < roles.count; i++) {
        if (role_check_allowed(request->master, roles.items[i], err) < 0 ||
            acls_check(asker, ACL_REGISTER_FRAMEWORKS, roles.items[i], true, err) < 0)
            return -1;
    }
    return 0;
}

static int check_description(const FrameworkInfo *info, struct role_names suppressed,
                             const SchedulerOfferConstraints *constraints, struct error *err)
{
    if (framework_info_check(info, err) < 0)
        return -1;
    for (size_t i = 0; i < suppressed.count; i++) {
        if (!roles_include(framework_roles(info), suppressed.items[i]))
            return error_set(err, "the suppressed role '%s' is not one of the framework's",
                             suppressed.items[i]);
    }
    return framework_roles_check_constraints(info, constraints, err);
}

static int check_returning(const struct request *request, const struct framework *framework,
                           const FrameworkInfo *info, struct error *err)
{
    const FrameworkCall *call = request->frame->call;
    if (!peer_may_act_for(request->peer, framework->owner))
        return error_set(err,
                         "the framework %s belongs to %s; subscribe as that user, or without an id",
                         framework->id, framework->owner);
    if (credentials_check_resubscription(request->master, request->peer, framework, call->instance,
                                         err) < 0)
        return -1;
    if (call->resume && framework->instance && !text_equal(framework->instance, call->instance))
        return error_set(err, "Framework failed over");
    if (!text_equal(text_or(framework->info->principal, ""), text_or(info->principal, "")))
        return error_set(
            err, "a framework's principal cannot change; subscribe with '%.255s', or without an id",
            text_or(framework->info->principal, ""));
    return 0;
}

/* The newer subscription always wins. The older scheduler's offers vanish without RESCIND. */
static void replace_scheduler(struct master *master, struct framework *framework,
                              const char *instance)
{
    struct peer *older = framework->peer;
    framework_deactivate(master, framework);
    /* The newer subscription may be a delayed call, on a connection that this same scheduler has
     * abandoned. */
    if (instance && text_equal(instance, framework->instance))
        session_close(master, older,
                      REFUSAL(UNAVAILABLE, "the same scheduler has connected again"));
    else if (older)
        session_end_with_error(master, older, "Framework failed over");
}

/* A framework's user never changes. `framework` is NULL for a new one. Returns NULL on failure. */
static const char *choose_user(const struct request *request, const struct framework *framework,
                               const char *named, struct error *err)
{
    const char *caller = request->peer->identity.name;
    if (framework)
        return run_as_resolve(request->master, request->peer, framework->info->user,
                              framework->info->user, err);
    return run_as_resolve(request->master, request->peer, text_or(named, caller), caller, err);
}

static bool has_other_than_root(const struct framework *framework, const char *named)
{
    return text_equal(named, "root") && !text_equal(framework->info->user, "root");
}

static void announce_subscription(const struct request *request, const struct framework *framework)
{
    const char *user = framework->info->user;
    log_info("framework subscribed framework=%s user=%s by=%s name=%.200s", framework->id, user,
             request->peer->identity.name, framework->info->name);
    if (!framework->named_root)
        return;
    log_warn("root means the submitter framework=%s effect=it " IN_PLACE_OF_ROOT, framework->id,
             user);
    peer_notify(request->master, request->peer, "this work " IN_PLACE_OF_ROOT, user);
}

static int subscribe(const struct request *request, const SchedulerCallSubscribe *call,
                     struct error *err)
{
    struct master *master = request->master;
    struct role_names suppressed = { .items = call->suppressed_roles,
                                     .count = call->n_suppressed_roles };
    const FrameworkCall *native = request->frame->call;
    FrameworkInfo info = *call->framework_info;
    if (check_description(&info, suppressed, call->offer_constraints, err) < 0 ||
        check_right_to_roles(request, &info, err) < 0 ||
        demand_check(native->demand, &info, err) < 0)
        return -1;
    struct framework *framework =
        info.id ? map_get(&master->frameworks_by_id, info.id->value) : NULL;
    if (framework && check_returning(request, framework, &info, err) < 0)
        return -1;
    info.user = choose_user(request, framework, info.user, err);
    if (!info.user)
        return -1;
    const char *owner = framework ? framework->owner : request->peer->identity.name;
    if (user_check_room(master, user_name_for_share(owner, &info), framework, &info, err) < 0)
        return -1;

    AUTO_ARENA struct arena arena = { 0 };
    bool brings_id = info.id && *info.id->value;
    if (!brings_id)
        info.id = ARENA_MSG(&arena, FrameworkID, .value = framework_new_id(master, &arena));
    if (framework) {
        info.has_checkpoint = framework->info->has_checkpoint;
        info.checkpoint = framework->info->checkpoint;
        replace_scheduler(master, framework, native->instance);
    } else {
        framework = framework_create(master, &info, request->peer->identity.name);
        /* The database may have lost the framework, and its tasks with it. */
        if (brings_id)
            framework_note_recovered(framework, true);
    }
    framework_set_info(master, framework, &info, suppressed);
    framework_roles_set_constraints(framework, call->offer_constraints, native->strict_constraints);
    credentials_note_framework_access(master, framework, request->peer);
    framework_set_scheduler(framework, native->instance,
                            text_or(request->peer->identity.principal, NULL), native->attachment);
    framework_set_named_root(framework, has_other_than_root(framework, call->framework_info->user));
    framework_save(master, framework);
    framework_connect(master, framework, request->peer);
    announce_subscription(request, framework);
    demand_set(master, framework, native->demand);
    return 0;
}

static bool ids_agree(const SchedulerCall *call, const FrameworkInfo *info)
{
    return text_equal(call->framework_id ? call->framework_id->value : "",
                      info->id ? info->id->value : "");
}

/* Returns the framework that the caller names, if it is the caller's own and has been removed. */
static const struct framework *find_removed(const struct request *request,
                                            const SchedulerCall *call)
{
    const FrameworkID *id = call->framework_id;
    const struct framework *framework =
        id ? map_get(&request->master->frameworks_by_id, id->value) : NULL;
    return framework && framework->removed_ms && peer_may_act_for(request->peer, framework->owner)
               ? framework
               : NULL;
}

/* Marathon and others compare the whole error with Mesos's, and then forget their stored id. So the
 * cause and the remedy go beside it: in a notice or, since HTTP has none, in a second error. */
static void refuse_removed(const struct request *request, const struct framework *framework)
{
    static const char WORDS_OF_MESOS[] = "Framework has been removed";
    struct master *master = request->master;
    AUTO_FREE char *explanation =
        xasprintf("%s: the id %s was torn down or timed out at %s, and cannot be used again; "
                  "subscribe without an id",
                  WORDS_OF_MESOS, framework->id, format_time(framework->removed_ms).text);
    log_warn("framework refused by=%s reason=%s", request->peer->identity.name, explanation);
    if (request->peer->over_http) {
        peer_send_now(master, request->peer,
                      EVENT_FRAME(EVENT(
                          ERROR, .error = MSG(SchedulerEventError, .message = WORDS_OF_MESOS))));
        session_end_with_error(master, request->peer, explanation);
    } else {
        peer_notify(master, request->peer, "%s", explanation);
        session_end_with_error(master, request->peer, WORDS_OF_MESOS);
    }
}

void on_subscribe(const struct request *request, const SchedulerCall *call)
{
    const struct framework *removed = find_removed(request, call);
    struct error err;
    if (request->peer->framework) {
        request_refuse(
            request, REFUSAL_CODE_INVALID,
            "this connection is subscribed already; use UPDATE_FRAMEWORK, or another connection");
    } else if (!ids_agree(call, call->subscribe->framework_info)) {
        request_refuse(request, REFUSAL_CODE_INVALID,
                       "framework_id differs from subscribe.framework_info.id");
    } else if (removed) {
        refuse_removed(request, removed);
    } else if (subscribe(request, call->subscribe, &err) < 0) {
        log_warn("framework refused by=%s reason=%s", request->peer->identity.name, err.text);
        session_end_with_error(request->master, request->peer, err.text);
    } else {
        request_done(request);
    }
}

static int check_unchanged(const FrameworkInfo *before, const FrameworkInfo *after,
                           struct error *err)
{
    const char *field = NULL;
    if (!text_equal(before->user, after->user))
        field = "user";
    else if (!before->checkpoint != !after->checkpoint)
        field = "checkpoint";
    else if (!text_equal(text_or(before->principal, ""), text_or(after->principal, "")))
        field = "principal";
    return field ? error_set(err, "a framework's %s cannot change", field) : 0;
}

void on_update_framework(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallUpdateFramework *update = call->update_framework;
    struct framework *framework = request->peer->framework;
    struct role_names suppressed = { .items = update->suppressed_roles,
                                     .count = update->n_suppressed_roles };
    FrameworkInfo info = *update->framework_info;
    struct error err;
    if (!text_is_set(info.user) || has_other_than_root(framework, info.user))
        info.user = framework->info->user;
    if (!ids_agree(call, &info)) {
        request_refuse(request, REFUSAL_CODE_INVALID,
                       "framework_id differs from update_framework.framework_info.id");
    } else if (check_description(&info, suppressed, update->offer_constraints, &err) < 0 ||
               check_unchanged(framework->info, &info, &err) < 0 ||
               user_check_room(request->master, framework->user->name, framework, &info, &err) <
                   0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    } else if (check_right_to_roles(request, &info, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", err.text);
    } else {
        framework_set_info(request->master, framework, &info, suppressed);
        framework_roles_set_constraints(framework, update->offer_constraints,
                                        request->frame->call->strict_constraints);
        framework_save(request->master, framework);
        request_done(request);
    }
}
