#include "master/core/alloc/worklist.h"

#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/reservers.h"

void worklist_add_agent(struct master *master, struct agent *agent)
{
    if (agent->allocation->link.list != &master->allocator->changed_agents)
        list_append(&master->allocator->changed_agents, &agent->allocation->link);
    quota_recount_free(master, agent);
    reservers_charge(master, agent);
}

void worklist_note_release(struct master *master, struct agent *agent)
{
    agent->allocation->released_at = master->allocator->logical_time;
    agent->allocation->declined_since_ms = 0;
    if (!agent->allocation->freed_ms)
        agent->allocation->freed_ms = master->timers.now_ms;
    worklist_add_agent(master, agent);
}

void worklist_search_for(struct master *master, struct framework_role *framework_role)
{
    struct allocator *allocator = master->allocator;
    framework_role->search_end = allocator->idle_visits + allocator->idle_agents.count;
    list_append(&allocator->searchers, &framework_role->search_link);
}

void worklist_add_idle_agents(struct master *master)
{
    list_append_all(&master->allocator->changed_agents, &master->allocator->idle_agents);
}

void worklist_add_machine(struct master *master, const struct machine *machine)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        worklist_add_agent(master, agent);
}
