/* Frameworks that act at random: they launch, decline, hoard offers, send invalid tasks and kill.
 * Once the faults stop they behave, finish their tasks, and kill those that would never end. */
#pragma once

#include "tests/sim/world.h"

void workload_add_framework(struct world *world);
/* Lets each framework add and kill tasks at random. Call it every few seconds. */
void workload_step(struct world *world);
/* Kills the tasks that would never end. Call it when the faults have stopped, and repeatedly if the
 * master has lost its database. */
void workload_wind_down(struct world *world);
