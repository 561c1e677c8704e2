/* Roles, quota and reservations in the random runs: what an operator does, and what must hold. */
#pragma once

#include "tests/sim/world.h"

const char *random_role(struct world *world);
void sharing_set_quota(struct world *world);
void sharing_reserve(struct world *world);
void sharing_set_weight(struct world *world);
void sharing_make_volume(struct world *world);
void sharing_unreserve(struct world *world);
/* Removes the quota, reservations and volumes that could keep a task waiting for ever. Call it
 * repeatedly, as a crash may lose its requests. */
void sharing_wind_down(struct world *world);

struct listings {
    const Listing *agents;
    const Listing *offers;
    const Listing *tasks;
};

void check_sharing(struct world *world, struct listings lists);
/* Returns the resources as the agent has them, without dynamic reservations. The caller frees them.
 */
struct resources origins_of(const struct resources *bag);
