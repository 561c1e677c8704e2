/* What the frameworks of one user have in common, so that more of them gain that user nothing. */
#pragma once

#include "master/core/base/state.h"

/* Finds or makes the user, who goes with the last reference. */
struct user *user_acquire(struct master *master, const char *name);
void user_release(struct master *master, struct user *user);

/* How much a framework with these roles adds to its user's `extra_roles`. */
size_t extra_roles_in(struct role_names roles);
/* Whether the user of that name may have a framework with this `info`. `framework` is the one that
 * would get it, or NULL for a new one. */
int user_check_room(const struct master *master, const char *name,
                    const struct framework *framework, const FrameworkInfo *info,
                    struct error *err);
/* Whose share the work of a framework of that owner would count for. */
const char *sharing_user(const char *owner, const FrameworkInfo *info);
