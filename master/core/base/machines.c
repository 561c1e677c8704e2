#include "master/core/base/machines.h"

#include <assert.h>
#include <ctype.h>

struct machine *machine_find(const struct master *master, const char *hostname)
{
    AUTO_FREE char *name = hostname_canonical(hostname);
    return map_get(&master->machines_by_name, name);
}

struct machine *machine_get(struct master *master, const char *hostname)
{
    struct machine *machine = machine_find(master, hostname);
    if (machine)
        return machine;
    machine = NEW(struct machine, .name = hostname_canonical(hostname));
    machine->serial = ordered_set_add(&master->machines, machine);
    map_put(&master->machines_by_name, machine->name, machine);
    machine_release(master, machine);
    return machine;
}

/* Returns whether the names agree up to the first dot or colon, as a short name, a full one and one
 * with a port do. */
static bool begins_alike(const char *a, const char *b)
{
    size_t length = strcspn(a, ".:");
    return !isdigit((unsigned char)*a) && length == strcspn(b, ".:") && strncmp(a, b, length) == 0;
}

char *machine_describe_unknown(const struct master *master, const char *hostname)
{
    AUTO_FREE char *name = hostname_canonical(hostname);
    struct suggestion suggestion = { .typed = name };
    const char *alike = NULL;
    ORDERED_SET_EACH (machine, &master->machines, const struct machine) {
        if (!machine->agents.count)
            continue;
        suggestion_consider(&suggestion, machine->name);
        if (begins_alike(name, machine->name))
            alike = machine->name;
    }
    const char *guess = text_or(alike, suggestion.best);
    return guess ? xasprintf("no agent is on a host called %s (did you mean %s?)", name, guess)
                 : xasprintf("no agent is on a host called %s", name);
}

void machine_count_presence(struct master *master, struct machine *machine,
                            enum direction direction)
{
    if (direction == ACQUIRE) {
        if (!machine->present_agents)
            master->present_machines++;
        machine->present_agents++;
        return;
    }
    assert(machine->present_agents && master->present_machines);
    machine->present_agents--;
    if (!machine->present_agents)
        master->present_machines--;
}

void machine_add_agent(struct master *master, struct agent *agent)
{
    struct machine *machine = machine_get(master, agent->info->hostname);
    agent->machine = machine;
    list_append(&machine->agents, &agent->machine_link);
    if (agent->state != AGENT_UNREACHABLE)
        machine_count_presence(master, machine, ACQUIRE);
}

void machine_remove_agent(struct master *master, struct agent *agent)
{
    list_remove(&agent->machine_link);
    if (agent->state != AGENT_UNREACHABLE)
        machine_count_presence(master, agent->machine, RELEASE);
    machine_release(master, agent->machine);
}

void machine_release(struct master *master, struct machine *machine)
{
    list_append(&master->unused_machines, &machine->unused_link);
}

struct machine *machines_take_released(struct master *master)
{
    struct machine *machine = LIST_HEAD_OF(&master->unused_machines, struct machine, unused_link);
    if (machine)
        list_remove(&machine->unused_link);
    return machine;
}

void machine_destroy(struct master *master, struct machine *machine)
{
    assert(!machine->agents.count && !machine->present_agents);
    list_remove(&machine->unused_link);
    map_remove(&master->machines_by_name, machine->name);
    ordered_set_remove(&master->machines, machine->serial);
    free(machine->name);
    free(machine);
}

void machines_destroy(struct master *master)
{
    assert(!master->machines.count);
    ordered_set_free(&master->machines);
    map_free(&master->machines_by_name);
}
