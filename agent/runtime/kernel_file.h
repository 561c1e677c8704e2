/* Reads and writes the small files of /proc and of cgroups. A `directory` of NULL counts as
 * missing. Each function returns -1 if it fails, with errno set if the file could not be used. */
#pragma once

#include "common/base/buf.h"

int kernel_file_open(const char *directory, const char *name, int flags);
int kernel_file_write(const char *directory, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Adds the file's content to `out`. */
int kernel_file_read(struct buf *out, const char *directory, const char *name);
/* Returns the number on the line that begins with `key`, or the file's first if `key` is NULL.
 * "No limit" is returned as INT64_MAX. */
int64_t kernel_file_number(const char *directory, const char *name, const char *key);
