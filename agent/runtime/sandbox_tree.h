/* Removes a whole sandbox, with the rights of its user and of any other owners that it has
 * (fs_user.h). These functions follow no link and enter no
 * other file system. They block, and give up once *stop is set. */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"

int sandbox_tree_remove(const char *path, const atomic_bool *stop, struct error *err);
/* Removes all but the directory itself. Returns whether all of that is gone. */
bool sandbox_tree_empty(const char *path, const atomic_bool *stop);
/* Empties any open directory, with the agent's rights, but for its entry `kept`, which may be NULL.
 * Returns -1 with errno set. */
int sandbox_tree_empty_directory(int top, const char *kept, const atomic_bool *stop);
