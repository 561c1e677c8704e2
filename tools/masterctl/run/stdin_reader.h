/* Reads masterctl's own standard input. A thread does that, since the input may be a file, a
 * terminal or a pipe that others share, none of which may be made non-blocking. */
#pragma once

#include <stdbool.h>

/* Returns false for /dev/null, for what cannot be read, and for the terminal of a background
 * process. */
bool stdin_reader_has_input(void);
/* Returns whether a pipe or a file holds data, or has held some that was read. Nothing is read for
 * this. */
bool stdin_reader_has_data(void);
/* Returns a non-blocking pipe with a copy of the input, or -1 with errno set. Call it once. */
int stdin_reader_open(void);
/* Returns the errno that kept the input from being read to its end, or 0. Call it once that pipe
 * has ended. */
int stdin_reader_problem(void);
