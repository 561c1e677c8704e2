/* Builds the views of roles, reservations and volumes for a Listing. They may borrow from the
 * model. */
#pragma once

#include "master/core/alloc/types.h"

RoleView *role_view(const struct master *master, const struct role *role, struct arena *arena);
void reservation_views_append(Listing *listing, const struct reservation_set *set,
                              struct arena *arena);
VolumeView *volume_view(const struct volume *volume, struct arena *arena);
