/* Remembers the ids of removed agents, to tell such an agent from one that the database has lost.
 *
 * An agent that was marked gone is told to shut down if it returns within --registry_max_agent_age.
 * Any other may return, and only the newest 100,000 of those are remembered. */
#pragma once

#include "master/core/base/state.h"

/* Call this before removing an agent that is to shut down if it returns. */
void gone_mark(struct master *master, const struct agent *agent, TaskState state, const char *why);
/* Call this for every agent that is removed. */
void gone_note_removal(struct master *master, const struct agent *agent, const char *why);
/* Forgets the removal of an agent that is admitted again. Returns whether there was one. */
bool gone_readmit(struct master *master, const char *agent_id);
/* If that agent is marked gone, tells the peer to shut down and returns true. */
bool gone_send_shutdown(struct master *master, struct peer *peer, const char *agent_id);

bool gone_remembers(const struct master *master, const char *agent_id);
/* Returns whether that agent is to shut down if it returns. */
bool gone_is_marked(const struct master *master, const char *agent_id);
/* Returns whether an operator has marked the agent gone, as opposed to taking its host down. */
bool gone_by_operator(const struct master *master, const char *agent_id);

int gone_restore(struct master *master, const MasterRecord *record, struct error *err);
void gone_destroy(struct master *master);
