/* Roles, reservations and volumes as rows of a Listing. */
#pragma once

#include "master/core/state.h"
#include "master/core/volumes.h"

RoleView *role_view(const struct master *master, const struct role *role, struct arena *arena);
void add_reservation_views(Listing *listing, const struct agent *agent, struct arena *arena);
VolumeView *volume_view(const struct volume *volume, struct arena *arena);
