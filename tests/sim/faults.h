/* Random faults. Each heals by itself, within minutes. */
#pragma once

#include "tests/sim/world.h"

const char *random_host_resources(struct world *world);

void faults_start(struct world *world);
void faults_stop(struct world *world);
bool faults_are_on(const struct world *world);
/* May bring the next fault forward. Call it when something has begun that a fault could catch
 * halfway. */
void faults_bring_forward(struct world *world);
