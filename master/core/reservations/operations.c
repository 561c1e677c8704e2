#include "master/core/reservations/operations.h"

#include <math.h>

#include "master/core/alloc/offers.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/reservers.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/access.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/lookups.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/interface/acls.h"
#include "master/core/reservations/agent_total.h"
#include "master/core/reservations/reservation_sets.h"
#include "master/core/reservations/volumes.h"

/* An agent's resources must fit into one list, and are gone through at every offer. */
enum { MAX_CONVERTED_KINDS = 500 };

static int authorize(struct operation *operation, enum acl_action action, const char *object,
                     bool by_default, struct error *err)
{
    if (acls_check(access_acl_subject(operation->master, operation->peer), action, object,
                   by_default, err) == 0)
        return 0;
    operation->refusal = REFUSAL_CODE_FORBIDDEN;
    return -1;
}

static bool is_framework_or_operator(const struct operation *operation)
{
    return operation->framework_role || peer_is_operator(operation->peer);
}

/* Returns the id of the caller's framework, or of the run whose credential it uses; or NULL. */
static const char *made_through(const struct operation *operation)
{
    return operation->framework_role ? operation->framework_role->framework->id
                                     : text_or(operation->peer->identity.run_id, NULL);
}

/* A task's credential has its user's name, but no authority over what else that user has made.
 * `maker` is what made_through returned when the reservation or volume was made. */
static bool credential_covers(const struct operation *operation, const char *maker)
{
    const struct peer *peer = operation->peer;
    return access_covers(&peer->identity,
                         map_get(&operation->master->frameworks_by_id, text_or(maker, ""))) ||
           text_equal(maker, peer->identity.run_id);
}

static const ResourceReservationInfo *last_reservation(const Resource *resource)
{
    return resource->reservations[resource->n_reservations - 1];
}

static int check_principal(const struct operation *operation, const char *given, struct error *err)
{
    const char *own =
        operation->framework_role ? operation->framework_role->framework->info->principal : NULL;
    if (own && !text_equal(own, given))
        return error_set(err, "its principal must be the framework's, '%.255s'", own);
    return 0;
}

static Resource *without_last_reservation(struct operation *operation, const Resource *resource)
{
    Resource *less = arena_copy(&operation->arena, resource, sizeof(*resource));
    less->n_reservations--;
    return less;
}

static bool escapes_limit(const struct operation *operation, const struct role *role,
                          const char *name)
{
    const struct role *limiter = quota_first_limiter(operation->master, role);
    return limiter && limiter != role && quota_limit(limiter, name) != INT64_MAX &&
           !peer_is_operator(operation->peer);
}

/* Each plan_ function checks its operation and adds to `consumed` and `produced`. None of them
 * changes the agent. */
static int plan_reserve(struct operation *operation, const Resource *resource, struct error *err)
{
    const struct framework_role *framework_role = operation->framework_role;
    const char *role = resource_role(resource);
    if (!resource_is_reserved_dynamically(resource) ||
        (resource->disk && resource->disk->persistence))
        return error_set(err, "each resource needs a DYNAMIC reservation, and cannot be a volume");
    if (framework_role && !text_equal(role, framework_role->account.role->name))
        return error_set(err, "it is for the role '%s', but the offer for '%s'", role,
                         framework_role->account.role->name);
    if (framework_role && resource->n_reservations > 1 && !framework_role->takes_refined)
        return error_set(err, "refining takes the RESERVATION_REFINEMENT capability");
    if (framework_role && escapes_limit(operation, framework_role->account.role, resource->name))
        return error_set(err,
                         "a reservation for '%s' would escape the limit of the role '*'; an "
                         "operator must first give it a weight or a quota",
                         role);
    if (check_principal(operation, last_reservation(resource)->principal, err) < 0 ||
        role_check_allowed(operation->master, role, err) < 0 ||
        authorize(operation, ACL_RESERVE_RESOURCES, role, is_framework_or_operator(operation),
                  err) < 0)
        return -1;
    resources_add_message(&operation->consumed, without_last_reservation(operation, resource));
    resources_add_message(&operation->produced, resource);
    return 0;
}

/* A reservation whose maker is not known is left to whoever has proved its principal. */
static bool may_unreserve(const struct operation *operation, const Resource *resource)
{
    const struct reservation_set *set = operation->agent->reservations;
    const char *proved = access_acl_subject(operation->master, operation->peer).principal;
    return peer_is_operator(operation->peer) ||
           reservers_has_made(set, operation->peer->identity.name, resource) ||
           (proved && text_equal(proved, last_reservation(resource)->principal) &&
            reservers_maker_is_unknown(set, resource));
}

static int plan_unreserve(struct operation *operation, const Resource *resource, struct error *err)
{
    if (!resource_is_reserved_dynamically(resource))
        return error_set(err, "only a dynamic reservation can be undone");
    if (resource->disk && resource->disk->persistence)
        return error_set(err, "the volume '%s' must be destroyed first",
                         resource->disk->persistence->id);
    if (authorize(operation, ACL_UNRESERVE_RESOURCES, last_reservation(resource)->principal,
                  may_unreserve(operation, resource), err) < 0)
        return -1;
    if (!credential_covers(operation,
                           reservers_made_through(operation->agent->reservations,
                                                  operation->peer->identity.name, resource)))
        return error_set(err, "a task's credential may undo only the reservations that it made");
    resources_add_message(&operation->consumed, resource);
    resources_add_message(&operation->produced, without_last_reservation(operation, resource));
    return 0;
}

static int plan_create(struct operation *operation, const Resource *resource, struct error *err)
{
    if (!resource->disk || !resource->disk->persistence ||
        resource->disk->volume->mode != VOLUME_MODE_RW)
        return error_set(err, "each resource needs `disk.persistence`, and a `volume` that is RW");
    const struct volume *other = volume_find(operation->agent, resource);
    if (other)
        return error_set(err, "the volume '%s' %s", other->resource->disk->persistence->id,
                         other->is_destroyed ? "is still being deleted there; try again soon"
                                             : "exists already in that role on that agent");
    if (resource->shared && operation->framework_role && !operation->framework_role->takes_shared)
        return error_set(err, "a shared volume takes the SHARED_RESOURCES capability");
    if (check_principal(operation, resource->disk->persistence->principal, err) < 0 ||
        authorize(operation, ACL_CREATE_VOLUMES, resource_role(resource),
                  is_framework_or_operator(operation), err) < 0)
        return -1;
    resources_add_message(&operation->consumed,
                          resource_without_volume(resource, &operation->arena));
    resources_add_message(&operation->produced, resource);
    return 0;
}

static struct volume *find_unused(const struct operation *operation, const Resource *resource,
                                  struct error *err)
{
    bool is_volume = resource->disk && resource->disk->persistence;
    struct volume *volume = is_volume ? volume_find(operation->agent, resource) : NULL;
    const struct task *user = volume ? volume_used_by(volume) : NULL;
    if (!volume || volume->is_destroyed)
        error_set(err, "that is not a volume of this agent");
    else if (!credential_covers(operation, volume->made_through))
        error_set(err, "a task's credential may change only the volumes that it created");
    else if (user)
        error_set(err, "the volume '%s' is in use by the task %s", resource->disk->persistence->id,
                  user->row.task_id);
    else
        return volume;
    return NULL;
}

static int plan_destroy(struct operation *operation, const Resource *resource, struct error *err)
{
    const struct volume *volume = find_unused(operation, resource, err);
    if (!volume || authorize(operation, ACL_DESTROY_VOLUMES,
                             text_or(volume->resource->disk->persistence->principal, volume->owner),
                             peer_may_act_for(operation->peer, volume->owner), err) < 0)
        return -1;
    resources_add_message(&operation->consumed, resource);
    resources_add_message(&operation->produced,
                          resource_without_volume(resource, &operation->arena));
    return 0;
}

static Resource *with_size(struct operation *operation, const Resource *resource, double size)
{
    Resource *sized = pb_clone(resource, &operation->arena);
    sized->scalar->value = size;
    return sized;
}

static int plan_resize(struct operation *operation, const Resource *resource, double change,
                       struct error *err)
{
    const struct volume *volume = find_unused(operation, resource, err);
    if (!volume || authorize(operation, ACL_RESIZE_VOLUMES, resource_role(resource),
                             peer_may_act_for(operation->peer, volume->owner), err) < 0)
        return -1;
    double size = resource->scalar->value + change;
    if (resource->shared || disk_is_mount(resource->disk))
        return error_set(err, "a shared volume, or one on a MOUNT disk, cannot be resized");
    if (!(round(size * 1000) > 0 && round(fabs(change) * 1000) > 0))
        return error_set(err, "the size must change, and stay above 0");
    Resource *difference =
        resource_without_volume(with_size(operation, resource, fabs(change)), &operation->arena);
    resources_add_message(&operation->consumed, resource);
    if (change > 0)
        resources_add_message(&operation->consumed, difference);
    else
        resources_add_message(&operation->produced, difference);
    Resource *resized = with_size(operation, resource, size);
    return resources_from_list(&operation->produced,
                               (struct resource_list){ .items = &resized, .count = 1 }, err);
}

/* ---- All kinds of operation */

/* Checks the list, and replaces it with a merged one in the refined format. */
static int normalize(struct operation *operation, struct resource_list *list, struct error *err)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    if (resources_from_list(&bag, *list, err) < 0)
        return -1;
    *list = resources_to_list(&bag, REFINED, &operation->arena);
    return list->count ? 0 : error_set(err, "it names no resources");
}

static int plan_each(struct operation *operation, struct resource_list list,
                     int (*plan_one)(struct operation *, const Resource *, struct error *),
                     struct error *err)
{
    if (normalize(operation, &list, err) < 0)
        return -1;
    for (size_t i = 0; i < list.count; i++) {
        if (plan_one(operation, list.items[i], err) < 0)
            return -1;
    }
    return 0;
}

static int plan_grow(struct operation *operation, OfferOperationGrowVolume *grow, struct error *err)
{
    struct resource_list volume = { .items = &grow->volume, .count = 1 };
    struct resource_list addition = { .items = &grow->addition, .count = 1 };
    if (normalize(operation, &volume, err) < 0 || normalize(operation, &addition, err) < 0)
        return -1;
    const ValueScalar *more = addition.items[0]->scalar;
    if (plan_resize(operation, volume.items[0], more ? more->value : 0, err) < 0)
        return -1;
    AUTO_RESOURCES struct resources added = resources_of_list(addition);
    if (!resources_contain(&operation->consumed, &added) || resource_kind_volume(added.items->kind))
        return error_set(err, "the addition must be plain disk, reserved just as the volume is");
    return 0;
}

static int plan_shrink(struct operation *operation, OfferOperationShrinkVolume *shrink,
                       struct error *err)
{
    struct resource_list volume = { .items = &shrink->volume, .count = 1 };
    if (normalize(operation, &volume, err) < 0)
        return -1;
    return plan_resize(operation, volume.items[0], -fmax(shrink->subtract->value, 0), err);
}

#define IS(kind, member) (asked->type == OFFER_OPERATION_TYPE_##kind && asked->member)

static int plan(struct operation *operation, const OfferOperation *asked, struct error *err)
{
    if (IS(RESERVE, reserve) && asked->reserve->n_source)
        return error_set(err, "Mezzo does not support `source`; unreserve and then reserve");
    if (IS(RESERVE, reserve))
        return plan_each(operation, RESOURCES_OF(asked->reserve, resources), plan_reserve, err);
    if (IS(UNRESERVE, unreserve))
        return plan_each(operation, RESOURCES_OF(asked->unreserve, resources), plan_unreserve, err);
    if (IS(CREATE, create))
        return plan_each(operation, RESOURCES_OF(asked->create, volumes), plan_create, err);
    if (IS(DESTROY, destroy))
        return plan_each(operation, RESOURCES_OF(asked->destroy, volumes), plan_destroy, err);
    if (IS(GROW_VOLUME, grow_volume))
        return plan_grow(operation, asked->grow_volume, err);
    if (IS(SHRINK_VOLUME, shrink_volume))
        return plan_shrink(operation, asked->shrink_volume, err);
    if (asked->type == OFFER_OPERATION_TYPE_CREATE_DISK ||
        asked->type == OFFER_OPERATION_TYPE_DESTROY_DISK)
        return error_set(err, "Mezzo does not support resource providers");
    return error_set(err, "it cannot be done here, or lacks its `type` or the body for that");
}

static size_t size_of_reservers(struct operation *operation)
{
    return protobuf_c_message_get_packed_size(
        &reservers_to_message(operation->agent->reservations, &operation->arena)->base);
}

/* Returns the fraction of an agent's room for reservations and volumes that `bag` would take. */
static double fraction_of_room(const struct resources *bag)
{
    AUTO_FREE char *stored = resources_store(bag);
    return fmax((double)bag->count / MAX_CONVERTED_KINDS,
                (double)strlen(stored) / MAX_STORED_DESCRIPTION);
}

/* Nothing can be dropped to make room, so the last of the room is kept for users who have
 * little. */
static int check_share_of_room(const struct operation *operation, const struct resources *after,
                               struct error *err)
{
    static const double open_to_all = 0.8;
    static const double little = 0.02;
    const struct reservation_set *set = operation->agent->reservations;
    const char *user = operation->peer->identity.name;
    if (peer_is_operator(operation->peer) || fraction_of_room(after) <= open_to_all)
        return 0;
    AUTO_RESOURCES struct resources own = reservers_made_by(set, user);
    resources_add(&own, &operation->produced);
    LIST_EACH (volume, &set->volumes, const struct volume, link) {
        if (text_equal(volume->owner, user))
            resources_add_message(&own, volume->resource);
    }
    if (fraction_of_room(&own) <= little)
        return 0;
    return error_set(err,
                     "the last fifth of an agent's room for reservations and volumes is kept for "
                     "users who have few, and %s would have %zu",
                     user, own.count);
}

static int check_room(struct operation *operation, OfferOperationType type, struct error *err)
{
    AUTO_RESOURCES struct resources after =
        agent_total_converted_after(operation->agent, &operation->consumed, &operation->produced);
    if (after.count > MAX_CONVERTED_KINDS)
        return error_set(err, "an agent can have at most %d reservations and volumes",
                         MAX_CONVERTED_KINDS);
    AUTO_FREE char *stored = resources_store(&after);
    if (strlen(stored) > MAX_STORED_DESCRIPTION ||
        (type == OFFER_OPERATION_TYPE_RESERVE &&
         size_of_reservers(operation) > MAX_STORED_DESCRIPTION))
        return error_set(err, "an agent's reservations and volumes may take at most %s to describe",
                         format_size(MAX_STORED_DESCRIPTION).text);
    if ((type == OFFER_OPERATION_TYPE_RESERVE || type == OFFER_OPERATION_TYPE_CREATE) &&
        check_share_of_room(operation, &after, err) < 0)
        return -1;
    if (resources_contain(operation->available, &operation->consumed))
        return 0;
    operation->refusal = REFUSAL_CODE_CONFLICT;
    AUTO_FREE char *wanted = resources_format(&operation->consumed);
    AUTO_FREE char *there = resources_format(operation->available);
    return error_set(err, "it needs %.400s, and %s is %s", wanted,
                     operation->framework_role ? "what is left of the offer" : "what no task uses",
                     text_or(there, "nothing"));
}

static void rescind_offers_of(struct operation *operation, const struct resource *shared)
{
    LIST_EACH (offer, &operation->agent->offers, struct offer, agent_link) {
        if (resources_contain(&offer->resources,
                              &(struct resources){ .items = BORROW(shared), .count = 1 }))
            offer_rescind(operation->master, offer);
    }
}

/* A caller who is neither an operator nor the owner has got this far by an operator's rule in
 * --acls. But a user can make a personal volume over anybody's files, so such a rule is not enough
 * for those. */
static bool may_wipe_all(const struct operation *operation, const struct volume *volume)
{
    return peer_is_operator(operation->peer) ||
           (!volume->is_personal && !peer_may_act_for(operation->peer, volume->owner));
}

static void record_volumes(struct operation *operation, OfferOperationType type)
{
    bool destroys = type == OFFER_OPERATION_TYPE_DESTROY;
    const struct resources *changed = destroys ? &operation->consumed : &operation->produced;
    for (size_t i = 0; i < changed->count; i++) {
        if (!resource_kind_volume(changed->items[i].kind))
            continue;
        const Resource *resource =
            resource_to_message(&changed->items[i], REFINED, &operation->arena);
        struct volume *volume = volume_find(operation->agent, resource);
        if (destroys) {
            rescind_offers_of(operation, &changed->items[i]);
            volume_destroy(operation->master, volume, may_wipe_all(operation, volume));
        } else if (volume) {
            volume_resize(operation->master, volume, resource);
        } else {
            volume_create(operation->master, operation->agent, resource,
                          text_or(operation->owner, operation->peer->identity.name),
                          operation->owner || !peer_is_operator(operation->peer),
                          made_through(operation));
        }
    }
}

static void record_reservers(const struct operation *operation, OfferOperationType type)
{
    struct reservation_set *set = operation->agent->reservations;
    const char *user = operation->peer->identity.name;
    if (type == OFFER_OPERATION_TYPE_RESERVE)
        reservers_add(set, user, made_through(operation), &operation->produced);
    else if (type == OFFER_OPERATION_TYPE_UNRESERVE)
        reservers_subtract(operation->master, set, user, &operation->consumed);
}

/* A framework's operation gets the entry that dispatch.c gives to the same one from masterctl. */
static void audit(const struct operation *operation, const OfferOperation *asked)
{
    Operate *operate = MSG(Operate, .agent = operation->agent->address, .operation = BORROW(asked));
    audit_log_request(&(struct request){ .master = operation->master,
                                         .peer = BORROW(operation->peer),
                                         .frame = FRAME(OPERATE, .operate = operate) },
                      false);
}

int operation_apply(struct operation *operation, const OfferOperation *asked, struct error *err)
{
    const char *name =
        pb_enum_name(&mesos__v1__offer__operation__type__descriptor, (int)asked->type);
    struct agent *agent = operation->agent;
    if (plan(operation, asked, err) < 0 || check_room(operation, asked->type, err) < 0)
        return error_wrap(err, "%s on %s", name, agent->info->hostname);
    /* An operator's operation may take what is on offer. */
    if (!operation->framework_role) {
        LIST_DRAIN (offer, &agent->offers, struct offer, agent_link)
            offer_rescind(operation->master, offer);
    } else {
        audit(operation, asked);
    }
    record_volumes(operation, asked->type);
    record_reservers(operation, asked->type);
    reservation_set_convert(operation->master, agent, &operation->consumed, &operation->produced);
    AUTO_FREE char *result = resources_format(&operation->produced);
    log_info("operation done operation=%s host=%s by=%s result=%s", name, agent->address,
             operation->peer->identity.name, result);
    return 0;
}

void operation_free(struct operation *operation)
{
    resources_free(&operation->consumed);
    resources_free(&operation->produced);
    arena_free(&operation->arena);
}

static bool check_owner(const struct request *request, const char *owner)
{
    struct error err;
    if (check_user_name(owner, &err) < 0)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    else if (!peer_may_act_for(request->peer, owner))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "only an operator may create a volume for another user");
    else
        return true;
    return false;
}

void on_operate(const struct request *request)
{
    const Operate *operate = request->frame->operate;
    struct agent *agent = agent_find_or_refuse(request, operate->agent);
    if (!agent || (operate->owner && !check_owner(request, operate->owner)))
        return;
    /* Until the agent has said what it runs, what looks unused may not be. */
    if (!agent->peer) {
        request_refuse(request, REFUSAL_CODE_UNAVAILABLE, "the agent at %s is not connected",
                       agent->address);
        return;
    }
    AUTO_RESOURCES struct resources unused = agent_free_resources(agent);
    AUTO_RESOURCES struct resources missing = agent_total_missing_reservations(agent);
    resources_add(&unused, &agent->offered);
    if (operate->operation->type == OFFER_OPERATION_TYPE_UNRESERVE ||
        operate->operation->type == OFFER_OPERATION_TYPE_DESTROY)
        resources_add(&unused, &missing);
    struct operation operation = { .master = request->master,
                                   .peer = request->peer,
                                   .agent = agent,
                                   .available = &unused,
                                   .owner = operate->owner };
    struct error err;
    if (operation_apply(&operation, operate->operation, &err) < 0)
        request_refuse(request, operation.refusal ? operation.refusal : REFUSAL_CODE_INVALID, "%s",
                       err.text);
    else
        request_done(request);
    operation_free(&operation);
}
