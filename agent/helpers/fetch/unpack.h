/* Unpacks archives, which are known by the endings of their names. */
#pragma once

#include "common/base/error.h"

bool unpack_is_archive(const char *name);
/* Unpacks into the sandbox, and nowhere else. `name` is the archive's path in it. It fails, perhaps
 * after writing files, unless every checksum to the end of the archive is right. */
int unpack(int fd, const char *name, struct error *err);
