/* Cuts the text form of resources or of attributes into entries. An entry ends at ';' or at the end
 * of a line. A '#' at the start of one, or after a space, begins a comment to the line's end. All
 * that the tokenizer makes is in the caller's arena. */
#pragma once

#include "common/resources/convert.h"

struct tokenizer {
    const char *text;
    struct arena *arena;
    char *copy;
    char *rest;
    const char *written; /* the latest entry, with its spaces */
};

/* Takes the text as it was written, and applies text_clean to a copy. Borrows both arguments. */
struct tokenizer tokenizer_start(const char *text, struct arena *arena);
/* Returns the next entry that is not empty, without any spaces; or NULL after the last. */
char *tokenizer_next(struct tokenizer *tokenizer);
/* Gives the error the latest entry's line, if the text has several lines. Returns -1. */
int tokenizer_locate(const struct tokenizer *tokenizer, struct error *err);

/* Parses a value such as "[1-9,20-29]". Returns NULL on failure. */
ValueRanges *tokenizer_parse_ranges(const char *value, struct arena *arena, struct error *err);
