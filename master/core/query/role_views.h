/* Roles, reservations and volumes as rows of a Listing. */
#pragma once

#include "master/core/alloc/types.h"

RoleView *role_view(const struct master *master, const struct role *role, struct arena *arena);
void reservation_views_append(Listing *listing, const struct reservation_set *set,
                              struct arena *arena);
VolumeView *volume_view(const struct volume *volume, struct arena *arena);
