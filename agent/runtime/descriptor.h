/* Opens files with limits on how their paths resolve, and names open files by a path. */
#pragma once

#include <linux/openat2.h>
#include <stdint.h>

/* Works as openat2 does, and always adds O_CLOEXEC. Returns -1 with errno set. */
int descriptor_open(int directory, const char *path, uint64_t flags, uint64_t resolve);

/* Returns a path for the calls that take no descriptor, or none that is O_PATH. The caller frees
 * it. */
char *descriptor_path(int fd);
