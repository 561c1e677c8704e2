#include "master/core/cluster/agents.h"

#include <assert.h>
#include <inttypes.h>

#include "master/core/alloc/allocator.h"
#include "master/core/alloc/filters.h"
#include "master/core/base/announcements.h"
#include "master/core/base/backlogs.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/relay.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/takeover.h"
#include "master/core/interface/extension.h"
#include "master/core/reservations/agent_total.h"
#include "master/core/reservations/reservation_sets.h"

static void set_state(struct master *master, struct agent *agent, enum agent_state state)
{
    static const char *const holds[] = {
        [AGENT_DISCONNECTED] = "disconnected", [AGENT_UNREACHABLE] = "unreachable"
    };
    if ((agent->state == AGENT_UNREACHABLE) != (state == AGENT_UNREACHABLE)) {
        enum direction direction = state == AGENT_UNREACHABLE ? RELEASE : ACQUIRE;
        allocator_count_agent(master, agent, direction);
        machine_count_presence(master, agent->machine, direction);
        blacklist_review_soon(master);
    }
    agent->state = state;
    agent->was_stored_unreachable = false;
    clones_review(master, agent);
    agent->unreachable_ms = state == AGENT_UNREACHABLE ? master->timers.wall_ms : 0;
    allocator_set_hold(master, agent, HOLD_AWAY, holds[state]);
}

static char *new_id(struct master *master)
{
    for (;;) {
        char *id = xasprintf("%s-S%" PRIu64, master->id, master->agents_made);
        master->agents_made++;
        if (!map_get(&master->agents_by_id, id))
            return id;
        free(id);
    }
}

struct agent *agent_create(struct master *master, const char *id)
{
    struct agent *agent = NEW(struct agent, .id = id ? xstrdup(id) : new_id(master),
                              .registered_ms = master->timers.wall_ms);
    agent->serial = ordered_set_add(&master->agents, agent);
    map_put(&master->agents_by_id, agent->id, agent);
    allocator_add_agent(agent);
    blacklist_add_agent(agent);
    set_state(master, agent, AGENT_DISCONNECTED);
    master->unreported_agents++;
    return agent;
}

void agent_set_details(struct agent *agent, const char *ip, const char *software,
                       const char *key_digest)
{
    replace_string(&agent->ip, ip);
    replace_string(&agent->software, software);
    replace_string(&agent->key_digest, key_digest);
}

static void set_typed_attributes(struct agent *agent, const char *text)
{
    AUTO_ARENA struct arena arena = { 0 };
    AgentInfo typed = *agent->info;
    bool differs = false;
    typed.attributes =
        attributes_as_typed(ATTRIBUTES_OF(agent->info), text_or(text, ""), &arena).items;
    for (size_t i = 0; i < typed.n_attributes; i++)
        differs |= typed.attributes[i] != agent->info->attributes[i];
    pb_free(agent->as_typed);
    agent->as_typed = differs ? pb_clone(&typed, NULL) : NULL;
}

void agent_set_features(struct agent *agent, const Registration *registration)
{
    agent->applies_host_settings = registration->applies_host_settings;
}

void agent_set_info(struct master *master, struct agent *agent, const AgentInfo *info,
                    const char *typed_attributes, struct resources total)
{
    AgentInfo named = *info;
    named.id = MSG(AgentID, .value = agent->id);
    pb_free(agent->info);
    agent->info = pb_clone(&named, NULL);
    set_typed_attributes(agent, typed_attributes);

    if (agent->address)
        map_remove(&master->agents_by_address, agent->address);
    free(agent->address);
    agent->address = agent_address(info->hostname, info->port);
    map_put(&master->agents_by_address, agent->address, agent);
    if (!agent->machine) {
        machine_add_agent(master, agent);
        blacklist_review_soon(master);
        allocator_apply_machine_holds(master, agent);
    }

    reservation_set_attach(master, agent);
    agent_total_set_base(master, agent, total);
    /* The filters were set when the agent may have had other resources and attributes. */
    filters_clear_agent(master, agent);
}

static double amount(const struct agent *agent, const char *name)
{
    return (double)resources_amount(&agent->total, name) / 1000;
}

void agent_save(struct master *master, const struct agent *agent)
{
    AUTO(ranges_free) struct ranges ports = resources_ranges(&agent->total, "ports");
    AUTO_BUF struct buf ports_text = { 0 };
    ranges_format(&ports, &ports_text);
    AUTO_RESOURCES struct resources base = resources_of_list(RESOURCES_OF(agent->info, resources));
    AUTO_FREE char *resources = resources_format(&base);
    AUTO_FREE char *attributes = attributes_format(ATTRIBUTES_OF(agent_as_typed(agent)));
    AgentRow *row = MSG(
        AgentRow, .id = agent->id, .hostname = agent->info->hostname,
        SET(port, (uint32_t)agent->info->port), .ip = agent->ip, SET(cpus, amount(agent, "cpus")),
        SET(mem, amount(agent, "mem")), SET(disk, amount(agent, "disk")),
        SET(gpus, amount(agent, "gpus")), .ports = ports_text.data, .resources = resources,
        .attributes = attributes, .software = agent->software, .key_digest = agent->key_digest,
        SET(registered_ms, agent->registered_ms),
        MAYBE(unreachable_ms, agent->state == AGENT_UNREACHABLE, agent->unreachable_ms),
        .info = agent->info, .lost_runs = agent->lost_runs, .returned_runs = agent->returned_runs);
    JOURNAL_ROW(master, AGENTS, false, .agents = row);
}

void agent_mark_reported(struct master *master, struct agent *agent)
{
    if (!agent->reported) {
        assert(master->unreported_agents);
        master->unreported_agents--;
    }
    agent->reported = true;
    stamp_send_deferred_ends(master, agent);
    reconcile_answer_for(master, agent);
    takeover_note_report(master);
}

struct agent *agent_restore(struct master *master, const AgentRow *row, struct error *err)
{
    struct resources total = { 0 };
    if (!row->info) {
        error_set(err, "its info is missing");
        return NULL;
    }
    if (resources_of_agent(&total, RESOURCES_OF(row->info, resources), err) < 0) {
        resources_free(&total);
        return NULL;
    }
    struct agent *agent = agent_create(master, row->id);
    agent_set_info(master, agent, row->info, row->attributes, total);
    agent_set_details(agent, row->ip, row->software, row->key_digest);
    takeover_restore_agent(agent, row);
    agent->registered_ms = row->registered_ms;
    if (!row->has_unreachable_ms) {
        announce_skip_agent(agent);
        return agent;
    }
    set_state(master, agent, AGENT_UNREACHABLE);
    agent->unreachable_ms = row->unreachable_ms;
    agent->was_stored_unreachable = true;
    agent_mark_reported(master, agent);
    return agent;
}

void agent_connect(struct master *master, struct agent *agent, struct peer *peer)
{
    assert(!agent->peer && !peer->agent);
    agent->peer = peer;
    peer->agent = agent;
    set_state(master, agent, AGENT_CONNECTED);
    blacklist_note_connection(master, agent);
}

void agent_disconnect(struct master *master, struct agent *agent)
{
    log_info("agent disconnected agent=%s host=%s tasks=%zu", agent->id, agent->address,
             agent->tasks.count);
    agent->peer->agent = NULL;
    agent->peer = NULL;
    set_state(master, agent, AGENT_DISCONNECTED);
    relays_fail(master, agent);
}

void agent_disconnect_for_good(struct master *master, struct agent *agent)
{
    if (!agent->peer)
        return;
    agent->peer->was_removed = true;
    agent_disconnect(master, agent);
}

void agent_set_unreachable(struct master *master, struct agent *agent)
{
    set_state(master, agent, AGENT_UNREACHABLE);
}

void agent_unlist(struct master *master, const struct agent *agent)
{
    map_remove(&master->agents_by_id, agent->id);
}

void agent_destroy(struct master *master, struct agent *agent)
{
    assert(!agent->tasks.count);
    allocator_remove_agent(master, agent);
    blacklist_forget_agent(agent);
    backlog_clear(master, agent);
    clones_forget_agent(agent);
    takeover_forget_agent(agent);
    reservation_set_destroy(master, agent->reservations);
    machine_remove_agent(master, agent);
    agent_unlist(master, agent);
    map_remove(&master->agents_by_address, agent->address);
    ordered_set_remove(&master->agents, agent->serial);
    pb_free(agent->info);
    pb_free(agent->as_typed);
    free(agent->id);
    free(agent->address);
    free(agent->ip);
    free(agent->software);
    free(agent->key_digest);
    free(agent);
}

void agents_destroy(struct master *master)
{
    assert(!master->agents.count);
    reservation_sets_destroy(master);
    ordered_set_free(&master->agents);
    map_free(&master->agents_by_id);
    map_free(&master->agents_by_address);
}

void agent_set_health(struct master *master, struct agent *agent, const AgentHealth *health)
{
    AUTO_FREE char *error = text_shorten(health->trouble, MAX_NAME_LENGTH);
    blacklist_note_health(master, agent, health);
    if (text_equal(error, agent->holds[HOLD_AGENT_ERROR]))
        return;
    if (error)
        log_write(health->planned ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
                  "agent held back agent=%s host=%s reason=it %s", agent->id, agent->address,
                  error);
    else
        log_info("agent recovered agent=%s host=%s", agent->id, agent->address);
    allocator_set_hold(master, agent, HOLD_AGENT_ERROR, error);
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (error && !health->planned && task->framework && !task->row.written_off)
            peer_notify(master, task->framework->peer,
                        "tasks on %s are held up, because its agent %s", agent->info->hostname,
                        error);
    }
}

void on_agent_health(const struct request *request)
{
    agent_set_health(request->master, request->peer->agent, request->frame->health);
}
