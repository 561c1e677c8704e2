/* Agents that an operator has removed for good. Their ids are kept, so that each is told to shut
 * down whenever it returns. */
#pragma once

#include "master/core/state.h"

void on_mark_gone(const struct request *request);
/* Removes the agent, and ends its tasks in `state`. `why` completes "The agent on HOST ...". */
void gone_dismiss(struct master *master, struct agent *agent, TaskState state, const char *why);

/* Whether an operator has marked it gone, as opposed to taking its host down. */
bool gone_by_operator(const struct master *master, const char *agent_id);
/* If the id is one of these, tells the peer so and returns true. */
bool gone_turn_away(struct master *master, struct peer *peer, const char *agent_id);

int gone_restore(struct master *master, const GoneRow *row, struct error *err);
void gone_destroy(struct master *master);
