/* Small string tools, and the means to keep other people's text from acting as anything but text.
 * Text is UTF-8. Nothing here keeps state. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"

/* Where in a text a space means nothing but a space, so that text_clean may change it. */
enum text_clean_scope {
    CLEAN_EVERYWHERE,     /* lines of words or settings */
    CLEAN_OUTSIDE_QUOTES, /* JSON, whose strings are kept as they are */
    CLEAN_AT_ENDS,        /* one value, which may be a secret or a path */
};

/* Turns the no-break spaces that come with text pasted from a web page into plain ones, so that a
 * parser need know only ASCII's. It works in place, moves no byte, and returns `text`. Call it
 * once, on the whole of what a person wrote. */
char *text_clean(char *text, enum text_clean_scope scope);
/* Whether text_clean would leave it alone. A name that is not clean cannot be written as text. */
bool text_is_clean(const char *text);

/* Stores the UTF-8 character at `text` in *code and returns its length, or returns 0 if it is not
 * valid. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);
/* Returns whether it is valid UTF-8 without a NUL. */
bool text_is_valid(const char *text, size_t length);
/* Turns each byte that is not part of a valid character into '?'. */
void text_repair(char *text);
/* Returns whether a terminal or a log reader might act on this character rather than show it. */
bool text_is_control(uint32_t code);
/* Adds `text` with control characters and bad bytes written as \n, \x1b and so on. */
void text_escape(struct buf *out, const char *text, size_t length);
/* Returns a copy of at most `limit` bytes, which ends in "..." if it was cut; or NULL for NULL. */
char *text_shorten(const char *text, size_t limit);

/* Either text may be NULL. It is inline, since most pairs are the same pointer or differ at
 * once. */
static inline bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && *a == *b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix);
/* Returns the length, with its quotes, of the string that `text` begins with. A backslash escapes
 * the next byte, and a string that is never closed runs to the end. */
size_t text_quoted_length(const char *text);
/* Returns whether `word` is in `list`, whose words commas or spaces separate. `list` may be
 * NULL. */
bool text_lists(const char *list, const char *word);
/* Returns the number of the line that holds the byte at `offset`, counted from 1. */
unsigned text_line_at(const char *text, size_t offset);
bool text_is_set(const char *text); /* neither NULL nor empty */
const char *text_or(const char *text, const char *fallback);
char *text_lower(const char *text); /* of ASCII letters; the caller frees it */
char *text_trim(char *text);        /* in place */
const char *plural(size_t count);   /* "s", or "" for 1 */
void text_hex(char *out, const void *data, size_t length); /* writes 2 * length + 1 bytes */

/* Finds the likely meaning of a typo: offer each candidate in turn, then read `best`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL if none was close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#define ZK_URL_SCHEME "zk://"

/* Returns a zk:// URL without its "USER:PASSWORD@", in `arena`. Any other text, and NULL, come back
 * as they are. */
const char *text_without_zk_password(const char *text, struct arena *arena);
