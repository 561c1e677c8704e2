/* The tree of roles.
 *
 * Anybody can invent a role, so only one that an operator has configured has a share of its own.
 * Work in any other shares as if it were in the nearest configured role above, or else in "*". */
#pragma once

#include "master/core/alloc/types.h"

/* `name` has passed check_role. */
struct role *role_acquire(struct master *master, const char *name);
void role_release(struct master *master, struct role *role);
/* As check_role, and whether --roles has it. */
int role_check_allowed(const struct master *master, const char *name, struct error *err);

/* Returns the role itself or the nearest above it that an operator has configured; or NULL. */
const struct role *role_nearest_configured(const struct role *role);
/* Whether it is not "*", and neither it nor a role above it is configured. */
bool role_is_invented(const struct role *role);
/* The name of the role in which its work shares. */
const char *role_shares_as(const struct role *role);

/* Returns NULL if nothing refers to it. */
const struct role *role_find(const struct master *master, const char *name);
double role_weight(const struct role *role);
/* The amounts that it and the roles beneath it use or are offered. The caller frees them. */
struct resources role_allocated(const struct role *role);
/* Returns NULL if the framework does not have that role. */
struct framework_role *framework_role_find(const struct framework *framework, const char *role);
