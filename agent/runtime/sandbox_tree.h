/* Removing a whole sandbox, with its user's rights. These follow no link and enter no other file
 * system. They block, and give up once *stop is set. */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"

int sandbox_remove(const char *path, const atomic_bool *stop, struct error *err);
/* Leaves the directory itself. Returns whether all else is gone. */
bool sandbox_empty(const char *path, const atomic_bool *stop);
/* The same for any open directory, with the agent's rights. It stays, and so does its entry `kept`,
 * which may be NULL. Returns -1 with errno set. */
int tree_empty(int top, const char *kept, const atomic_bool *stop);
