/* What the text forms of resources and of attributes share. Entries end at ';' or at the end of a
 * line. A '#' at the start of one, or after a space, begins a comment to the line's end. */
#pragma once

#include "common/resources/convert.h"

struct entries {
    const char *text;
    struct arena *arena;
    char *copy;
    char *rest;
    const char *written; /* the latest entry, with its spaces */
};

struct entries entries_of(const char *text, struct arena *arena); /* borrows both */
/* The next that is not empty, without any spaces, in the arena. NULL after the last. */
char *entries_next(struct entries *entries);
/* Adds the latest entry's line, if the text has lines. Returns -1. */
int entries_blame(const struct entries *entries, struct error *err);

/* A value such as "[1-9,20-29]". NULL on failure. */
ValueRanges *entry_parse_ranges(const char *value, struct arena *arena, struct error *err);
