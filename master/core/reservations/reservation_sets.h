/* A reservation set has the dynamic reservations and volumes of one agent of a host. They belong to
 * the host: when the agent is removed the set stays, and is "away" until an agent that comes in its
 * place inherits it. This module owns the sets and their rows. */
#pragma once

#include "master/core/base/state.h"

/* Gives a new agent an empty set, and keeps the set's copy of the agent's address up to date. */
void reservation_set_attach(struct master *master, struct agent *agent);
/* If the agent's set is empty, gives it the set that an earlier agent of its host has left. */
void reservation_set_inherit(struct master *master, struct agent *agent);
/* Call this before the agent's row is erased. The agent is left with an empty set. */
void reservation_set_leave(struct master *master, struct agent *agent);
/* Erases the away sets that the request names. */
void on_forget_agent(const struct request *request);

/* Applies an operation. `consumed` is in no task and no offer. */
void reservation_set_convert(struct master *master, struct agent *agent,
                             const struct resources *consumed, const struct resources *produced);
/* Stores the agent's set. Offers and launches on that agent then wait for the commit. */
void reservation_set_note_change(struct master *master, struct agent *agent);

/* Returns the key of the set's rows, and chooses it if there is none yet. */
const char *reservation_set_key(struct master *master, struct reservation_set *set);
/* Returns the set that a stored volume belongs to, or NULL. */
struct reservation_set *reservation_set_find(const struct master *master, const char *key);
int reservation_set_restore(struct master *master, const MasterRecord *record, struct error *err);

/* These two free memory, and erase no rows. */
void reservation_set_destroy(struct master *master, struct reservation_set *set);
void reservation_sets_destroy(struct master *master);
