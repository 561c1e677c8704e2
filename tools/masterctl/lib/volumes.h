/* Finds a persistent volume by its id, for `volume` and `run`. The functions report their own
 * failures. */
#pragma once

#include "tools/masterctl/lib/ctl.h"

/* Returns the role's volume, which lives in the ctl's `answers`; or NULL. Without `agent`, it may
 * be on any agent, and belong to a role above `role`. */
Resource *volumes_find(struct ctl *ctl, const AgentView *agent, const char *role, const char *id);
/* Adds the volume that `name` gives as ID[:PATH[:ro]] to `size`, with that path and mode. */
bool volumes_add_to(struct ctl *ctl, const char *role, const char *name, struct resources *size);
