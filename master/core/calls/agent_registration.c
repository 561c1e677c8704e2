#include "master/core/calls/agent_registration.h"

#include <strings.h>

#include "master/core/alloc/worklist.h"
#include "master/core/base/announcements.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/calls/run_reports.h"
#include "master/core/cluster/agent_removal.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/stamps.h"
#include "master/core/credentials/credentials.h"
#include "master/core/reservations/reservation_sets.h"
#include "master/core/reservations/volumes.h"

static int check_content(const Registration *registration, struct resources *total,
                         struct error *err)
{
    const AgentInfo *info = registration->agent;
    if (info->port < 1 || info->port > UINT16_MAX)
        return error_set(err, "%d is not a port", info->port);
    if (protobuf_c_message_get_packed_size(&info->base) > MAX_STORED_DESCRIPTION / 2 ||
        strlen(text_or(registration->typed_attributes, "")) > MAX_STORED_DESCRIPTION / 2)
        return error_set(err, "its resources and attributes take more than %s",
                         format_size(MAX_STORED_DESCRIPTION / 2).text);
    if (check_hostname(info->hostname, err) < 0 ||
        (registration->ip && check_hostname(registration->ip, err) < 0) ||
        (info->id && check_id("agent id", info->id->value, err) < 0))
        return -1;
    if (resources_of_agent(total, RESOURCES_OF(info, resources), err) < 0 ||
        attributes_check(ATTRIBUTES_OF(info), err) < 0)
        return -1;
    return run_reports_check(registration, err);
}

/* `known` has the id that is claimed, and `occupant` the address. Either may be NULL. */
static int check_right_to_register(const struct request *request, const struct agent *known,
                                   const struct agent *occupant, struct error *err)
{
    const struct identity *caller = &request->peer->identity;
    const AgentInfo *info = request->frame->registration->agent;
    if (strcasecmp(caller->name, info->hostname) != 0)
        return error_set(err, "the certificate is for the agent on %s, not on %s", caller->name,
                         info->hostname);
    if (known && (strcasecmp(known->info->hostname, info->hostname) != 0 ||
                  (known != occupant && !text_equal(known->key_digest, caller->key_digest))))
        return error_set(err, "the agent id %s belongs to the agent at %s", known->id,
                         known->address);
    if (!occupant || text_equal(occupant->key_digest, caller->key_digest))
        return 0;
    if (occupant->peer)
        return error_set(
            err,
            "an agent with another key is connected as %s; stop it first, or choose another --port",
            occupant->address);
    if (!credentials_issued_for_port(request->master, caller, info->port))
        return error_set(err,
                         "%s is another agent's address; join with a token to replace that agent",
                         occupant->address);
    return 0;
}

static struct agent *admit(struct master *master, const struct identity *caller,
                           const AgentInfo *info, struct agent *known, struct agent *occupant)
{
    if (occupant && !text_equal(occupant->key_digest, caller->key_digest)) {
        log_warn("agent key replaced agent=%s host=%s certificate=%s", occupant->id,
                 occupant->address, caller->serial);
        credentials_revoke_key(master, caller->name, occupant->key_digest);
    }
    const Refusal *superseded = REFUSAL(UNAVAILABLE, "the same agent has connected again");
    if (occupant && occupant != known) {
        session_close(master, occupant->peer, superseded);
        agent_remove(master, occupant, TASK_LOST, "was replaced by one that has none of its tasks");
    }
    if (known) {
        session_close(master, known->peer, superseded);
        return known;
    }
    return agent_create(master, info->id ? info->id->value : NULL);
}

static void register_agent(const struct request *request, struct agent *agent,
                           struct resources total, struct absence absence)
{
    struct master *master = request->master;
    const Registration *registration = request->frame->registration;
    AUTO_FREE char *software = text_shorten(registration->software, MAX_NAME_LENGTH);
    bool is_new = !agent->info;
    agent_set_info(master, agent, registration->agent, registration->typed_attributes, total);
    agent_set_details(agent, registration->ip, software, request->peer->identity.key_digest);
    agent_set_features(agent, registration);
    reservation_set_inherit(master, agent);
    agent_connect(master, agent, request->peer);
    liveness_start_pings(master, agent);
    journal_open_batch(&master->journal); /* the agent is saved with its reports */
    /* A removed agent's stamp was erased with it. */
    if (is_new && absence.was_reported_lost)
        stamp_adopt(agent, registration);
    else
        absence.is_unrecorded = stamp_check(master, agent, registration, is_new);
    absence.has_no_stamp = !registration->has_stamp;
    int64_t stamp = stamp_next(master, agent);

    AUTO_FREE char *resources = resources_format(&agent->total);
    log_info("agent registered agent=%s host=%s tasks=%zu resources=%s", agent->id, agent->address,
             registration->n_runs, resources);
    if (is_new || absence.was_reported_lost)
        audit_log_event(master, is_new ? "agent_joined" : "agent_returned", agent->info->hostname,
                        resources);
    if (is_new)
        master->metrics.agents_joined++;
    announce_agent_change(master, agent, true);
    credentials_send_access(master, agent);
    int64_t silence_ms =
        master->config.agent_ping_timeout_ms * MAX(master->config.max_agent_ping_timeouts, 2);
    request_confirm(request, FRAME(REGISTERED, .registered = MSG(Registered, .agent_id = agent->id,
                                                                 .silence_ms = (uint64_t)silence_ms,
                                                                 MAYBE(stamp, stamp != 0, stamp))));
    agent_set_health(master, agent, registration->health ? registration->health : MSG(AgentHealth));
    reconcile_move_to(master, agent);
    run_reports_take(master, agent, registration, absence);
    agent_save(master, agent);
    worklist_add_agent(master, agent);
    agent_mark_reported(master, agent);
    maintenance_enforce_drain(master, agent);
    volumes_wipe_destroyed(master, agent);
}

static struct absence assess_absence(struct master *master, const struct agent *known,
                                     const Registration *registration)
{
    if (known)
        return (struct absence){ .was_reported_lost = known->state == AGENT_UNREACHABLE,
                                 .may_be_copy = clones_has_moved(known, registration) };
    const AgentID *id = registration->agent->id;
    bool was_removed = id && gone_readmit(master, id->value);
    return (struct absence){ .was_reported_lost = was_removed };
}

/* Returns true if the registration must wait or has been refused, because an agent with the same
 * key may still be running. */
static bool is_deferred(const struct request *request, struct agent *known, struct agent *occupant)
{
    struct agent *earlier = known ? known : occupant;
    return earlier && text_equal(earlier->key_digest, request->peer->identity.key_digest) &&
           clones_defer_registration(request, earlier, on_registration);
}

void on_registration(const struct request *request)
{
    struct master *master = request->master;
    const AgentInfo *info = request->frame->registration->agent;
    AUTO_FREE char *address = agent_address(info->hostname, info->port);
    struct agent *known = info->id ? map_get(&master->agents_by_id, info->id->value) : NULL;
    struct agent *occupant = map_get(&master->agents_by_address, address);
    struct resources total = { 0 };
    struct error err;
    if (request->peer->agent) {
        request_refuse(request, REFUSAL_CODE_INVALID, "this connection is registered already");
    } else if (check_content(request->frame->registration, &total, &err) < 0) {
        session_close(master, request->peer, REFUSAL(INVALID, err.text));
    } else if (credentials_check(master, &request->peer->identity, &err) < 0) {
        session_close(master, request->peer, REFUSAL(UNAUTHENTICATED, err.text));
    } else if (info->id && gone_send_shutdown(master, request->peer, info->id->value)) {
        log_info("agent told to shut down agent=%s host=%s", info->id->value, address);
    } else if (check_right_to_register(request, known, occupant, &err) < 0) {
        session_close(master, request->peer, REFUSAL(FORBIDDEN, err.text));
    } else if (!is_deferred(request, known, occupant)) {
        struct absence absence = assess_absence(master, known, request->frame->registration);
        struct agent *agent = admit(master, &request->peer->identity, info, known, occupant);
        register_agent(request, agent, total, absence);
        return;
    }
    resources_free(&total);
}
