/* The tree of roles, and the accounts that offers and tasks are charged to.
 *
 * Anybody can invent a role, so only one that an operator has configured has a share of its own.
 * Work in any other shares as if it were in the nearest configured role above, or else in "*". */
#pragma once

#include "master/core/base/state.h"

/* `name` has passed check_role. */
struct role *role_acquire(struct master *master, const char *name);
void role_release(struct master *master, struct role *role);
/* As check_role, and whether --roles has it. */
int role_check_allowed(const struct master *master, const char *name, struct error *err);

/* Whether it is not "*", and neither it nor a role above it is configured. */
bool role_is_invented(const struct role *role);
/* The name of the role in which its work shares. */
const char *role_shares_as(const struct role *role);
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
/* Whose share the work of a framework of that owner would count for. */
const char *sharing_user(const char *owner, const FrameworkInfo *info);
/* Whose share a framework's work counts for. */
const char *framework_sharing_user(const struct framework *framework);
