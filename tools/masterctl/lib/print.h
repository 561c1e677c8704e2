/* Prints the master's views to stdout, and formats their values for people. */
#pragma once

#include "common/base/units.h"
#include "common/resources/resources.h"

/* Messages of one type, such as the TaskViews of a Listing. */
struct views {
    const void **items;
    size_t count;
};

/* Prints one line, in which control characters are escaped, since the text may be other people's.
 */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
void print_json(const struct views *views);
void print_json_object(const void *message); /* on one line */

/* Views give times and durations in seconds. */
double wall_seconds(void);
struct short_text format_moment(double seconds);
struct short_text format_seconds(double seconds);
/* Formats the amount of one resource: as a size for mem and disk, and otherwise as a number. */
struct short_text format_amount(const struct resources *bag, const char *name);
