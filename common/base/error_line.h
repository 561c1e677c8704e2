/* The line of a mistake. Whoever reads a text knows the line but not the file, so it begins the
 * error with "line N: ". Whoever read the file then turns that into "FILE:N: ". */
#pragma once

#include "common/base/error.h"

unsigned line_at(const char *text, size_t offset); /* counted from 1 */
int line_blame(struct error *err, unsigned line);  /* returns -1 */
/* Removes a "line N: " at `offset` of the error's text, and returns N. 0 if there is none. */
unsigned line_take(struct error *err, size_t offset);
int line_blame_file(struct error *err, const char *path); /* returns -1 */
int lines_check_utf8(const char *text, struct error *err);
