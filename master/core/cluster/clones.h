/* Tells an agent that has restarted from a second one that runs on a copy of its work directory.
 *
 * Both show the same id and key. So while the first connection is open, the master keeps the new
 * registration waiting and pings that connection. If the ping is answered, the second agent is a
 * copy and is refused. This needs nothing from the agent but its pongs. */
#pragma once

#include "master/core/base/state.h"

/* Call this for a registration that would take the place of `agent`. Returns false if the
 * registration may go ahead. Otherwise it has been refused, or will be passed to `handle` again. */
bool clones_defer_registration(const struct request *request, struct agent *agent,
                               request_fn *handle);
/* Returns whether the registration comes from another IP address or port than the agent last
 * had. */
bool clones_has_moved(const struct agent *agent, const Registration *registration);
/* Returns a sentence for `masterctl status`, or NULL if no copy was refused lately. */
char *clones_describe(const struct master *master, const struct agent *agent, struct arena *arena);

void clones_note_pong(struct master *master, struct agent *agent);
/* Retries the waiting registrations. Call this whenever the agent's state changes. */
void clones_review(struct master *master, struct agent *agent);
void clones_forget_peer(struct master *master, struct peer *peer);
void clones_forget_agent(struct agent *agent);
