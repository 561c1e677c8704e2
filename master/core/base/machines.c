#include "master/core/base/machines.h"

#include <ctype.h>

#include "master/core/alloc/offer_round.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/policy.h"

static char *canonical(const char *hostname)
{
    char *name = text_lower(hostname);
    size_t length = strlen(name);
    if (length > 1 && name[length - 1] == '.')
        name[length - 1] = '\0';
    return name;
}

struct machine *machine_find(const struct master *master, const char *hostname)
{
    AUTO_FREE char *name = canonical(hostname);
    return map_get(&master->machines_by_name, name);
}

struct machine *machine_named(struct master *master, const char *hostname)
{
    struct machine *machine = machine_find(master, hostname);
    if (machine)
        return machine;
    machine = NEW(struct machine, .name = canonical(hostname));
    machine->serial = ordered_set_add(&master->machines, machine);
    map_put(&master->machines_by_name, machine->name, machine);
    machine_release(master, machine);
    return machine;
}

bool machine_check_name(const struct request *request, const char *hostname)
{
    struct error err;
    if (check_hostname(hostname, &err) == 0)
        return true;
    request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    return false;
}

/* A short name for a full one or the other way round, or a name with a port. */
static bool begins_alike(const char *a, const char *b)
{
    size_t length = strcspn(a, ".:");
    return !isdigit((unsigned char)*a) && length == strcspn(b, ".:") && strncmp(a, b, length) == 0;
}

char *machine_describe_unknown(const struct master *master, const char *hostname)
{
    AUTO_FREE char *name = canonical(hostname);
    struct suggestion suggestion = { .typed = name };
    const char *alike = NULL;
    ORDERED_SET_EACH (machine, &master->machines, const struct machine) {
        if (!machine->agents.count)
            continue;
        suggestion_consider(&suggestion, machine->name);
        alike = begins_alike(name, machine->name) ? machine->name : alike;
    }
    const char *guess = text_or(alike, suggestion.best);
    return guess ? xasprintf("no agent is on a host called %s (did you mean %s?)", name, guess)
                 : xasprintf("no agent is on a host called %s", name);
}

void machine_count_presence(struct master *master, struct machine *machine, int change)
{
    master->present_machines -= machine->present_agents > 0;
    machine->present_agents = (size_t)((ptrdiff_t)machine->present_agents + change);
    master->present_machines += machine->present_agents > 0;
    verdicts_review_soon(master);
}

void machine_add_agent(struct master *master, struct agent *agent)
{
    struct machine *machine = machine_named(master, agent->info->hostname);
    agent->machine = machine;
    list_append(&machine->agents, &agent->machine_link);
    machine_count_presence(master, machine, agent->state != AGENT_UNREACHABLE);
    for (enum hold hold = 0; (int)hold < MACHINE_HOLD_KINDS; hold++)
        allocator_set_hold(master, agent, hold, machine->holds[hold]);
}

void machine_remove_agent(struct master *master, struct agent *agent)
{
    list_remove(&agent->machine_link);
    machine_release(master, agent->machine);
}

void machine_set_hold(struct master *master, struct machine *machine, enum hold hold,
                      const char *reason)
{
    replace_string(&machine->holds[hold], reason);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        allocator_set_hold(master, agent, hold, reason);
    verdicts_review_soon(master);
}

bool machine_is_usable(const struct machine *machine)
{
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++) {
        if (machine->holds[i])
            return false;
    }
    return machine->present_agents > 0;
}

void machine_changed(struct master *master, const struct machine *machine)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        allocator_agent_changed(master, agent);
}

void machine_release(struct master *master, struct machine *machine)
{
    list_append(&master->unused_machines, &machine->unused_link);
}

static void destroy(struct master *master, struct machine *machine)
{
    list_remove(&machine->unused_link);
    list_remove(&machine->faulty_link);
    list_remove(&machine->scheduled_link);
    map_remove(&master->machines_by_name, machine->name);
    ordered_set_remove(&master->machines, machine->serial);
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++)
        free(machine->holds[i]);
    pb_free(machine->plan);
    free(machine->name);
    free(machine);
}

void machines_free_unused(struct master *master)
{
    LIST_DRAIN (machine, &master->unused_machines, struct machine, unused_link) {
        list_remove(&machine->unused_link);
        if (!machine->agents.count && !machine->standings.count && !machine->plan &&
            !machine->away_sets.count)
            destroy(master, machine);
    }
}

void machines_destroy(struct master *master)
{
    ORDERED_SET_EACH (machine, &master->machines, struct machine)
        destroy(master, machine);
    ordered_set_free(&master->machines);
    map_free(&master->machines_by_name);
}
