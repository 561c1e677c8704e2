/* What an operator does to hosts in the random runs. */
#pragma once

#include "tests/sim/world.h"

void planning_blacklist(struct world *world);
void planning_drain(struct world *world);
void planning_maintain(struct world *world);
void planning_mark_gone(struct world *world);
/* Lets every host back. To be repeated, as it may be lost. */
void planning_wind_down(struct world *world);
