/* Which agents the allocator must look at. There is no allocation tick: an agent is looked at when
 * something about it changes. Agents with idle resources are looked at when a framework role comes
 * to want more, and only for as long as it does. */
#pragma once

#include "master/core/alloc/types.h"

void allocator_agent_changed(struct master *master, struct agent *agent);
/* A task there has given back its resources. */
void allocator_note_release(struct master *master, struct agent *agent);
/* It may want something that it did not before. */
void allocator_search_for(struct master *master, struct framework_role *framework_role);
void allocator_search_for_all(struct master *master);
/* Call this when what may be offered of the machine has changed. */
void machine_changed(struct master *master, const struct machine *machine);
