#pragma once

#include "common/base/alloc.h"

/* The most memory that this process may use: the least of its resource limits now, and of its
 * cgroup's limit at the first call. SIZE_MAX if there is none. */
size_t memory_limit(void);
