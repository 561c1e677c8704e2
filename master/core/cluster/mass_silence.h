/* When most agents fall silent together, the master's own network is the likelier fault. They then
 * get more time before any of their tasks is lost. */
#pragma once

#include "master/core/base/state.h"

/* Call this when the agent has missed too many pings. Returns whether it still has time. */
bool mass_silence_spares(struct master *master, struct agent *agent);
/* Call this when the agent has answered, or is marked unreachable. */
void mass_silence_forget(struct agent *agent);
/* Returns whether most of three or more agents are silent, or any is still being spared. */
bool mass_silence_is_suspected(struct master *master);
