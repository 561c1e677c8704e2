/* What an operator does to hosts in the random runs. */
#pragma once

#include "tests/sim/world.h"

void host_admin_blacklist(struct world *world);
void host_admin_drain(struct world *world);
void host_admin_maintain(struct world *world);
void host_admin_mark_gone(struct world *world);
/* Ends every drain and every maintenance. Call it repeatedly, as a crash may lose its requests. */
void host_admin_wind_down(struct world *world);
