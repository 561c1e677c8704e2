/* The worklist has the agents that the allocator must visit (visit.h). There is no allocation tick:
 * an agent is visited when something about it changes.
 *
 * An agent is "idle" if its last visit left free resources or earmarks there. When a framework role
 * comes to want more, a "search" visits each idle agent once, and stops early once the framework
 * role wants no more. */
#pragma once

#include "master/core/alloc/types.h"

/* Call this when what may be offered of the agent has changed. It also recounts what is free there,
 * for quota and for idle reservations. */
void worklist_add_agent(struct master *master, struct agent *agent);
/* Does the same for each agent of the machine. */
void worklist_add_machine(struct master *master, const struct machine *machine);
/* Does the same when a task on the agent has released its resources. */
void worklist_note_release(struct master *master, struct agent *agent);

/* Starts a search for the framework role, or starts its search again. */
void worklist_search_for(struct master *master, struct framework_role *framework_role);
/* Has every idle agent visited, after a change that concerns all frameworks. */
void worklist_add_idle_agents(struct master *master);
