/* What the text forms of resources and of attributes share. Entries end at ';' or at the end of a
 * line. A '#' at the start of one, or after a space, begins a comment to the line's end. */
#pragma once

#include "common/resources/convert.h"

struct tokenizer {
    const char *text;
    struct arena *arena;
    char *copy;
    char *rest;
    const char *written; /* the latest entry, with its spaces */
};

struct tokenizer tokenizer_start(const char *text, struct arena *arena); /* borrows both */
/* The next that is not empty, without any spaces, in the arena. NULL after the last. */
char *tokenizer_next(struct tokenizer *tokenizer);
/* Adds the latest entry's line, if the text has lines. Returns -1. */
int tokenizer_locate(const struct tokenizer *tokenizer, struct error *err);

/* A value such as "[1-9,20-29]". NULL on failure. */
ValueRanges *tokenizer_parse_ranges(const char *value, struct arena *arena, struct error *err);
