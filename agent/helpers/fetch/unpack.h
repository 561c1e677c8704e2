/* Unpacks archives, which are known by the endings of their names. */
#pragma once

#include "common/base/error.h"

bool unpack_is_archive(const char *name);
/* Unpacks into the top of the sandbox, and nowhere else. `name` is one that unpack_is_archive
 * knows. It fails, perhaps after writing files, unless every checksum to the end is right. */
int unpack(int fd, const char *name, struct error *err);
