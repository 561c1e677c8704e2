/* The machines, by hostname. A machine is kept for as long as it has an agent, a host record,
 * maintenance or reservations. */
#pragma once

#include "master/core/base/state.h"

/* Finds or creates the machine. The pointer is valid until master_settle, and after that for as
 * long as the machine is kept. */
struct machine *machine_get(struct master *master, const char *hostname);
struct machine *machine_find(const struct master *master, const char *hostname); /* or NULL */
/* Returns a message that no agent is on the host, with a guess at what was meant. The caller frees
 * it. */
char *machine_describe_unknown(const struct master *master, const char *hostname);

void machine_add_agent(struct master *master, struct agent *agent);
void machine_remove_agent(struct master *master, struct agent *agent);
/* Call this when one of the machine's agents becomes unreachable, or ceases to be. */
void machine_count_presence(struct master *master, struct machine *machine,
                            enum direction direction);

/* Call this when the machine has lost a host record, its maintenance or reservations. */
void machine_release(struct master *master, struct machine *machine);
/* Returns a machine that has been released since it was last returned, and so may be unused; or
 * NULL. */
struct machine *machines_take_released(struct master *master);
void machine_destroy(struct master *master, struct machine *machine);
void machines_destroy(struct master *master); /* once every machine is destroyed */
