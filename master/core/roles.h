/* The tree of roles, and the accounts that offers and tasks are charged to. */
#pragma once

#include "master/core/state.h"

/* `name` has passed check_role. */
struct role *role_acquire(struct master *master, const char *name);
void role_release(struct master *master, struct role *role);
/* As check_role, and whether --roles has it. */
int role_check_allowed(const struct master *master, const char *name, struct error *err);

struct seat seat_take(struct master *master, const char *role, const char *user,
                      const char *framework_id);
void seat_leave(struct master *master, struct seat *seat);
/* For shares and for quota. */
void seat_charge(struct master *master, struct seat seat, const struct resources *resources,
                 enum direction direction);
/* Whose share a framework's work counts for. */
const char *framework_sharing_user(const struct framework *framework);
