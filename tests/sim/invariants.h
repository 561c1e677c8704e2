/* What must always hold. The master's lists are checked against each other and, like what the
 * frameworks are told, against the processes that really run. */
#pragma once

#include "tests/sim/supervisor.h"
#include "tests/sim/world.h"

void check_after_step(struct world *world);
/* Call this just before the process runs. */
void check_process_start(const struct process *process);
/* Call this just before the framework takes note of the update. */
void check_update(const struct world *world, const struct sim_task *task, const TaskStatus *status,
                  const Outcome *outcome);

/* Returns -1 while anything is left of any task anywhere, and names one such thing in `err`. */
int check_at_rest(struct world *world, struct error *err);

/* The master's accounts are checked after every so many changes. Process starts and status updates
 * are always checked. */
extern unsigned check_every;

/* These fail the test if the resources are malformed. The caller frees the result. */
struct resources bag_of(struct resource_list list);
struct resources bag_from_text(const char *text);
