/* Keeps one record for each user who has frameworks. It holds the counts and limits that those have
 * in common, so starting more of them gains the user nothing. calls/run_as.h decides as which
 * Unix user tasks may run. */
#pragma once

#include "master/core/base/state.h"

/* Finds or creates the user, which is freed with its last reference. */
struct user *user_acquire(struct master *master, const char *name);
void user_release(struct master *master, struct user *user);

/* Returns how much a framework with these roles adds to its user's `extra_roles`. */
size_t user_count_extra_roles(struct role_names roles);
/* Checks that the user of that name may have a framework with this `info`. `framework` is the one
 * that would get it, or NULL for a new one. */
int user_check_room(const struct master *master, const char *name,
                    const struct framework *framework, const FrameworkInfo *info,
                    struct error *err);
/* Returns the name of the user whose share a framework of that owner counts for. */
const char *user_name_for_share(const char *owner, const FrameworkInfo *info);
