/* Frameworks that act at random: they launch, decline, hoard offers, send invalid tasks and kill.
 * Once the faults stop they behave, finish their jobs, and kill those that would never end. */
#pragma once

#include "tests/sim/world.h"

void workload_add_framework(struct world *world);
/* One random deed by each framework, such as a new job. Call it every few seconds. */
void workload_stir(struct world *world);
/* Call once, when the faults have stopped. */
void workload_wind_down(struct world *world);
