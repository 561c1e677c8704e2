/* Agents that were removed. One that an operator removed is told to shut down if it returns within
 * --registry_max_agent_age. */
#pragma once

#include "master/core/base/state.h"

/* Call this before an agent is removed that is to shut down if it returns. */
void gone_mark(struct master *master, const struct agent *agent, TaskState state, const char *why);

/* The id of every removed agent is kept, to tell it from one that the database has lost. */
void gone_note_removal(struct master *master, const struct agent *agent, const char *why);
bool gone_remembers(const struct master *master, const char *agent_id);
/* For an agent that is admitted. Returns whether it had been removed. */
bool gone_readmit(struct master *master, const char *agent_id);

/* Whether an operator has marked it gone, as opposed to taking its host down. */
bool gone_by_operator(const struct master *master, const char *agent_id);
/* If that agent is to shut down, tells the peer so and returns true. */
bool gone_send_shutdown(struct master *master, struct peer *peer, const char *agent_id);

int gone_restore(struct master *master, const MasterRecord *record, struct error *err);
void gone_destroy(struct master *master);
/* Returns whether that agent is to shut down if it returns. */
bool gone_is_marked(const struct master *master, const char *agent_id);
