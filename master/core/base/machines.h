/* Hosts by name. One is known for as long as it has an agent, a standing, a plan or reservations.
 */
#pragma once

#include "master/core/base/state.h"

/* Creates it if need be. Good until the core is settled, and then for as long as it is known. */
struct machine *machine_named(struct master *master, const char *hostname);
struct machine *machine_find(const struct master *master, const char *hostname); /* or NULL */
/* For a person who named a host without agents: says so, and guesses what was meant. */
char *machine_describe_unknown(const struct master *master, const char *hostname);

void machine_add_agent(struct master *master, struct agent *agent);
void machine_remove_agent(struct master *master, struct agent *agent);
/* Call when one of its agents becomes unreachable, or ceases to be. */
void machine_count_presence(struct master *master, struct machine *machine, int change);

/* Call when it has lost a standing, a plan or reservations. */
void machine_release(struct master *master, struct machine *machine);
/* Returns one that has been released since the last call, and so may be unused; or NULL. */
struct machine *machines_take_released(struct master *master);
void machine_destroy(struct master *master, struct machine *machine);
void machines_destroy(struct master *master); /* once each is destroyed */
