#include "master/core/reservations/reservation_sets.h"

#include <assert.h>
#include <strings.h>

#include "master/core/alloc/reservers.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/reservations/agent_total.h"
#include "master/core/reservations/volumes.h"

static struct reservation_set *create(struct master *master)
{
    struct reservation_set *set = NEW(struct reservation_set, .key = NULL);
    set->serial = ordered_set_add(&master->reservation_sets, set);
    return set;
}

void reservation_set_destroy(struct master *master, struct reservation_set *set)
{
    volumes_drop(master, set, false);
    reservers_drop(master, set);
    if (set->key)
        map_remove(&master->reservation_sets_by_key, set->key);
    if (set->agent)
        set->agent->reservations = NULL;
    ordered_set_remove(&master->reservation_sets, set->serial);
    list_remove(&set->away_link);
    resources_free(&set->converted);
    free(set->key);
    free(set->agent_id);
    free(set->hostname);
    free(set->key_digest);
    free(set);
}

void reservation_sets_destroy(struct master *master)
{
    ORDERED_SET_EACH (set, &master->reservation_sets, struct reservation_set)
        reservation_set_destroy(master, set);
    ordered_set_free(&master->reservation_sets);
    map_free(&master->reservation_sets_by_key);
    volumes_destroy(master);
}

static bool is_empty(const struct reservation_set *set)
{
    return !set->converted.count && !set->volumes.count;
}

/* ---- Storing */

static void set_key(struct master *master, struct reservation_set *set, const char *key)
{
    set->key = xstrdup(key);
    map_put(&master->reservation_sets_by_key, set->key, set);
}

const char *reservation_set_key(struct master *master, struct reservation_set *set)
{
    if (set->key)
        return set->key;
    /* The agent may have left a set under its id, which another agent has inherited. */
    if (map_get(&master->reservation_sets_by_key, set->agent_id)) {
        char uuid[UUID_TEXT_SIZE];
        rng_uuid_text(&master->rng, uuid);
        set_key(master, set, uuid);
    } else {
        set_key(master, set, set->agent_id);
    }
    return set->key;
}

static void save(struct master *master, struct reservation_set *set)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *resources = resources_store(&set->converted);
    ReservationRow *row =
        MSG(ReservationRow, .agent_id = reservation_set_key(master, set), .hostname = set->hostname,
            .resources = resources, .holder_id = set->agent_id, SET(port, set->port),
            .key_digest = set->key_digest, .reservers = reservers_to_message(set, &arena));
    JOURNAL_ROW(master, RESERVATIONS, is_empty(set), .reservations = row);
}

void reservation_set_note_change(struct master *master, struct agent *agent)
{
    save(master, agent->reservations);
    agent->conversion_ticket = journal_ticket(&master->journal);
}

void reservation_set_convert(struct master *master, struct agent *agent,
                             const struct resources *consumed, const struct resources *produced)
{
    struct resources converted = agent_total_converted_after(agent, consumed, produced);
    resources_free(&agent->reservations->converted);
    agent->reservations->converted = converted;
    agent_total_recount(master, agent);
    reservation_set_note_change(master, agent);
}

static void detach(struct master *master, struct reservation_set *set, const char *key_digest)
{
    assert(!set->away_link.list);
    set->agent = NULL;
    set->key_digest = xstrdup(key_digest);
    list_append(&machine_get(master, set->hostname)->away_sets, &set->away_link);
}

int reservation_set_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const ReservationRow *row = record->reservations;
    const char *agent_id = text_or(row->holder_id, row->agent_id);
    struct agent *agent = map_get(&master->agents_by_id, agent_id);
    struct reservation_set *set = NULL;
    if (agent && !agent->reservations->key && !row->key_digest) {
        set = agent->reservations;
    } else if (row->hostname && row->has_port) {
        set = create(master);
        set->agent_id = xstrdup(agent_id);
        set->hostname = xstrdup(row->hostname);
        set->port = row->port;
        detach(master, set, row->key_digest);
    } else {
        return error_set(err, "its agent is not stored");
    }
    set_key(master, set, row->agent_id);
    if (resources_parse(&set->converted, text_or(row->resources, ""), err) < 0 ||
        reservers_restore(set, row->reservers, err) < 0)
        return -1;
    if (set->agent)
        agent_total_recount(master, agent);
    return 0;
}

struct reservation_set *reservation_set_find(const struct master *master, const char *key)
{
    struct reservation_set *set = map_get(&master->reservation_sets_by_key, key);
    const struct agent *agent = map_get(&master->agents_by_id, key);
    /* Version 0.1.0 stores no row for a set that has only volumes that are being deleted. */
    return !set && agent && !agent->reservations->key ? agent->reservations : set;
}

/* ---- Agents come and go */

void reservation_set_attach(struct master *master, struct agent *agent)
{
    if (!agent->reservations)
        agent->reservations = create(master);
    struct reservation_set *set = agent->reservations;
    set->agent = agent;
    set->port = (uint32_t)agent->info->port;
    replace_string(&set->agent_id, agent->id);
    replace_string(&set->hostname, agent->info->hostname);
}

void reservation_set_leave(struct master *master, struct agent *agent)
{
    struct reservation_set *set = agent->reservations;
    if (is_empty(set))
        return;
    reservers_release(master, set);
    detach(master, set, agent->key_digest);
    save(master, set);
    agent->reservations = NULL;
    reservation_set_attach(master, agent);
}

/* A host can have several agents, so an away set goes by the best match; these are worst first. An
 * agent's key lies in its work directory, as its volumes do, so the key says more than the port. */
enum agent_match { NO_MATCH, SAME_PORT, SAME_KEY, SAME_ID };

static enum agent_match match_of(const struct reservation_set *set, const struct agent *agent)
{
    if (text_equal(set->agent_id, agent->id))
        return SAME_ID;
    if (text_equal(set->key_digest, agent->key_digest))
        return SAME_KEY;
    return set->port == (uint32_t)agent->info->port ? SAME_PORT : NO_MATCH;
}

void reservation_set_inherit(struct master *master, struct agent *agent)
{
    struct reservation_set *best = NULL;
    LIST_EACH (set, &agent->machine->away_sets, struct reservation_set, away_link) {
        if (match_of(set, agent) > (best ? match_of(best, agent) : NO_MATCH))
            best = set;
    }
    if (!best || !is_empty(agent->reservations))
        return;
    log_info("reservations inherited agent=%s host=%s from=%s", agent->id, agent->address,
             best->agent_id);
    reservation_set_destroy(master, agent->reservations);
    list_remove(&best->away_link);
    replace_string(&best->key_digest, NULL);
    agent->reservations = best;
    reservation_set_attach(master, agent);
    agent_total_recount(master, agent);
    reservation_set_note_change(master, agent);
}

static bool has_name(const struct master *master, const struct reservation_set *set,
                     const char *name)
{
    AUTO_FREE char *address = agent_address(set->hostname, set->port);
    return text_equal(name, set->agent_id) || strcasecmp(name, address) == 0 ||
           machine_find(master, name) == machine_find(master, set->hostname);
}

static void forget(struct master *master, struct reservation_set *set)
{
    AUTO_FREE char *resources = resources_format(&set->converted);
    log_info("reservations forgotten agent=%s host=%s resources=%s effect=the data of volumes "
             "stays on the host",
             set->agent_id, set->hostname, resources);
    volumes_drop(master, set, true);
    JOURNAL_ROW(master, RESERVATIONS, true,
                .reservations = MSG(ReservationRow, .agent_id = set->key));
    machine_release(master, machine_find(master, set->hostname));
    reservation_set_destroy(master, set);
}

void on_forget_agent(const struct request *request)
{
    struct master *master = request->master;
    const char *name = request->frame->forget_agent->agent;
    bool has_forgotten = false;
    bool is_present = false;
    ORDERED_SET_EACH (set, &master->reservation_sets, struct reservation_set) {
        if (!has_name(master, set, name))
            continue;
        if (set->agent) {
            is_present = true;
        } else {
            forget(master, set);
            has_forgotten = true;
        }
    }
    if (has_forgotten)
        request_done(request);
    else if (is_present)
        request_refuse(request, REFUSAL_CODE_CONFLICT,
                       "%s is still an agent of the cluster; `masterctl agent gone` gives it up",
                       name);
    else
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "no agent '%.255s' has left reservations or volumes; `masterctl "
                       "reservations` lists them",
                       name);
}
