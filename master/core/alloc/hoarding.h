/* Hoarding is keeping an agent's resources from the others without using them, in offers or in
 * earmarks. Each agent has a record of how long each user has done so.
 *
 * A user who has hoarded an agent for long "yields" there: all of that user's frameworks come after
 * those of the others. So it makes no difference how many frameworks the user has. */
#pragma once

#include "master/core/alloc/types.h"

/* Call this before an offer is removed, for whatever reason. Its age counts as hoarding. */
void hoarding_note_offer_end(struct master *master, const struct offer *offer);
/* Call this afterwards if the offer was used. `has_rest` says that some of its cpus were not. */
void hoarding_note_use(struct master *master, struct agent *agent, struct user *user,
                       bool has_rest);

/* Call this when an earmark of the user begins or grows on the agent. Returns for how long the user
 * has had earmarks there with no task ending. */
int64_t hoarding_note_earmark(struct master *master, struct agent *agent, struct user *user);
/* Makes the user yield on the agent. */
void hoarding_note_earmark_failed(struct master *master, struct agent *agent, struct user *user);

/* Marks the users who yield on the agent, in place of earlier marks. Returns whether there are
 * any. */
bool hoarding_mark_yielders(struct master *master, const struct agent *agent);
/* Answers for the agent that was last given to hoarding_mark_yielders. */
bool hoarding_user_yields(const struct master *master, const struct user *user);

/* Forgets the agent's records. */
void hoarding_clear(struct master *master, struct agent *agent);
