/* Tells an agent that has restarted from a second one that runs on a copy of its work directory.
 *
 * Both show the same id and key. So while the first connection is open, the master pings it: if
 * that is answered, the newcomer is a copy. This needs nothing from the agent but its pongs. */
#pragma once

#include "master/core/base/state.h"

/* For a registration that would take the place of `agent`. Returns false if it may go ahead.
 * Otherwise it has been refused, or will be passed to `handle` again. */
bool clones_defer_registration(const struct request *request, struct agent *agent,
                               request_fn *handle);
/* Whether the registration comes from another IP address or port than the agent last had. */
bool clones_has_moved(const struct agent *agent, const Registration *registration);

void clones_note_pong(struct master *master, struct agent *agent);
/* The agent has connected or disconnected, or is being removed. */
void clones_review(struct master *master, struct agent *agent);
void clones_forget_peer(struct master *master, struct peer *peer);
/* A sentence for `masterctl status`, or NULL. */
char *clones_describe(const struct master *master, const struct agent *agent, struct arena *arena);
void clones_forget_agent(struct agent *agent);
