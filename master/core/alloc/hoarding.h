/* How long each user has kept an agent's resources from the others without using them, in offers
 * or in savings. A user who has done so for long yields: on that agent, all of that user's
 * frameworks come after those of the others. So it makes no difference how many they are. */
#pragma once

#include "master/core/alloc/types.h"

/* The offer is about to go, for whatever reason. */
void delays_note_offer_end(struct master *master, const struct offer *offer);
/* After that, if it was used. `has_rest` says that some of it was not. */
void delays_note_use(struct master *master, struct agent *agent, struct user *user, bool has_rest);

/* A saving of the user begins or grows there. Returns for how long the user has been saving there
 * already with no task ending. */
int64_t delays_note_earmark(struct master *master, struct agent *agent, struct user *user);
void delays_note_earmark_failed(struct master *master, struct agent *agent, struct user *user);

/* One walk over the agent's delays, after which user_yields answers for that agent. Returns whether
 * any user yields. */
bool delays_visit(struct master *master, const struct agent *agent);
bool user_yields(const struct master *master, const struct user *user);

void delays_clear(struct master *master, struct agent *agent);
