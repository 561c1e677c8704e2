/* Files in the sandbox, which is the fetcher's working directory. */
#pragma once

#include "common/base/error.h"

/* Returns a new file, open for reading and writing, with any directories that it needs. It takes
 * the place of what is there, and follows no link: an archive may have left one that leads
 * outside. */
int files_create(const char *path, struct error *err);
/* Moves `from` to where files_create would make a file. */
int files_move(const char *from, const char *path, struct error *err);
/* Copies all of `from`, and its permissions. */
int files_copy(int from, int to, struct error *err);
