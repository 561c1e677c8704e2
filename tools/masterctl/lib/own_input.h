/* masterctl's own standard input. A thread reads it, since it may be a file, a terminal or a pipe
 * that others share, none of which may be made non-blocking. */
#pragma once

#include <stdbool.h>

/* False for /dev/null, for what cannot be read, and for the terminal of a background job. */
bool own_input_exists(void);
/* Whether a pipe or a file holds data, or has held some that was read. Nothing is read for this. */
bool own_input_has_data(void);
/* Call once. Returns a non-blocking pipe with a copy of the input, or -1 with errno set. */
int own_input_open(void);
/* Once that pipe has ended: why the input could not be read to its end, or 0. */
int own_input_problem(void);
