/* Checks JSON and walks it in place, because a library's tree would take up to 70 times the size of
 * the text. Nothing is allocated: a value points into the caller's text. */
#pragma once

#include "common/base/error.h"

/* The text of one value that json_check has passed. A zeroed one is absent. */
struct json_value {
    const char *start;
    const char *end;
};

/* Checks the syntax, and the limits on nesting and on the number of values. An error gives the
 * line and column, and never quotes the text, which may be a secret. */
int json_check(const char *text, size_t length, struct json_value *value, struct error *err);

/* Steps to the next element of an array, or to the next name or value of an object. `item` starts
 * zeroed. Returns false after the last. */
bool json_next(struct json_value container, struct json_value *item);

/* Writes a string's content and a NUL, which is less than the value's own length. Returns the
 * content's length. */
size_t json_unescape(struct json_value string, char *out);

static inline size_t json_length(struct json_value value)
{
    return (size_t)(value.end - value.start);
}
