/* This module owns the tree of roles, and counts the references to each.
 *
 * Anybody can invent a role, so only one that an operator has configured has a share of its own.
 * Work in any other shares as if it were in the nearest configured role above, or else in "*". */
#pragma once

#include "master/core/alloc/types.h"

/* Finds or makes the role and those above it. `name` has passed check_role. */
struct role *role_acquire(struct master *master, const char *name);
void role_release(struct master *master, struct role *role);
/* Checks the name as check_role does, and that --roles allows it. */
int role_check_allowed(const struct master *master, const char *name, struct error *err);

/* Returns the role itself or the nearest above it that an operator has configured; or NULL. */
const struct role *role_nearest_configured(const struct role *role);
/* Returns whether the role is not "*", and neither it nor a role above it is configured. */
bool role_is_invented(const struct role *role);
/* Returns the name of the role whose share this role's work counts for. */
const char *role_shares_as(const struct role *role);

/* Returns NULL if nothing refers to the role. */
const struct role *role_find(const struct master *master, const char *name);
/* Returns the top-level role that `role` is or lies beneath. */
const struct role *role_top(const struct role *role);
double role_weight(const struct role *role);
/* Returns the amounts that the role and those beneath it use or are offered. The caller frees
 * them. */
struct resources role_allocated(const struct role *role);
/* Returns NULL if the framework does not have that role. */
struct framework_role *framework_role_find(const struct framework *framework, const char *role);
