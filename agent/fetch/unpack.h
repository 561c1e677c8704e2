/* Archives, known by the ending of their names. */
#pragma once

#include "common/base/error.h"

bool is_archive(const char *name);
/* Into the sandbox, and nowhere else. `name` is the archive's path in it. */
int unpack(int fd, const char *name, struct error *err);
