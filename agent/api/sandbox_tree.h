/* Measuring and removing a whole sandbox, with its user's rights. Neither follows a link or enters
 * another file system. Both block, and give up once *stop is set. */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"

/* Bytes on disk. */
int64_t sandbox_measure(const char *path, const atomic_bool *stop);
int sandbox_remove(const char *path, const atomic_bool *stop, struct error *err);
/* The same for any open directory, with the agent's rights. It stays, and so does its entry `kept`,
 * which may be NULL. Returns -1 with errno set. */
int tree_empty(int top, const char *kept, const atomic_bool *stop);
