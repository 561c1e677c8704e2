/* The accounts that offers and tasks are charged to. A charge counts for shares and for quota. */
#pragma once

#include "master/core/alloc/types.h"

/* Call after roles have gained or lost their settings. */
void roles_move_seats(struct master *master);
struct seat seat_take(struct master *master, const char *role, const char *user,
                      const char *framework_id);
void seat_leave(struct master *master, struct seat *seat);
/* For shares and for quota. */
void seat_charge(struct master *master, struct seat seat, const struct resources *resources,
                 enum direction direction);
/* As seat_charge, but it also counts as a turn, which breaks ties. */
void seat_allocate(struct master *master, struct seat seat, const struct resources *offered);
