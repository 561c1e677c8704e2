/* What an operator does to hosts in the random runs. */
#pragma once

#include "tests/sim/world.h"

void planning_blacklist(struct world *world);
void planning_drain(struct world *world);
void planning_maintain(struct world *world);
void planning_mark_gone(struct world *world);
/* Ends every drain and every maintenance. Call it repeatedly, as a crash may lose its requests. */
void planning_wind_down(struct world *world);
