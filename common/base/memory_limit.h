/* Finds out how much memory this process may use, so that the budgets for what peers send can stay
 * below that. Any thread may ask. */
#pragma once

#include "common/base/alloc.h"

/* Returns the least of the process's resource limits now, and of its cgroup's limit at the first
 * call. Returns SIZE_MAX if there is no limit. */
size_t memory_limit(void);
