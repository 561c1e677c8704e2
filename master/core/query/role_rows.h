/* Roles, reservations and volumes as rows of a Listing. */
#pragma once

#include "master/core/base/state.h"
#include "master/core/reservations/volumes.h"

/* The amounts that it and the roles beneath it use or are offered. The caller frees them. */
struct resources role_allocated(const struct role *role);
RoleView *role_view(const struct master *master, const struct role *role, struct arena *arena);
void add_reservation_views(Listing *listing, const struct reservation_set *set,
                           struct arena *arena);
VolumeView *volume_view(const struct volume *volume, struct arena *arena);
