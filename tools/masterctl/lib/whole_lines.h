/* Writes only whole lines, however long, so that those of several tasks do not mix. An unfinished
 * line waits in memory, and a long one in a temporary file. The functions block. */
#pragma once

#include <sys/types.h>

#include "common/base/buf.h"

/* A zeroed struct is empty. */
struct unfinished_line {
    off_t spooled; /* so many of its first bytes are in `file`, which is open only if any are */
    int file;
    struct buf rest;
};

/* `is_last` finishes the line. Returns 0, or -1 with errno set. */
int whole_lines_write(int fd, struct unfinished_line *line, const struct buf *data, bool is_last);
void whole_lines_free(struct unfinished_line *line);
