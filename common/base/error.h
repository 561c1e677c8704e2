/* An error that carries its cause. The failing call names the object, each caller adds its
 * purpose, and whoever handles it reports it, once. The text is always valid UTF-8, so it can go
 * into a message. Every function that sets an error returns -1, for `return error_set(...)`. */
#pragma once

#include "common/base/alloc.h"

struct error {
    int sys; /* the errno behind it, or 0 */
    char text[1004];
    unsigned line;        /* of the mistake in a text that was read, from 1; or 0 */
    unsigned line_offset; /* where `text` shows that line */
    const char *flag;     /* the flag that `text` begins with, without its dashes; or NULL */
};

/* The shim and the agent's helpers send each other this struct as it is, and during an upgrade they
 * can be of different versions. They read only `sys` and `text`. */
_Static_assert(sizeof(struct error) == 1024 && offsetof(struct error, text) == 4,
               "the layout of struct error is part of a protocol");

int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds the system's text for the errno `sys`. */
int error_sys(struct error *err, int sys, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts the caller's purpose before the text, and keeps `sys` and `line`. */
int error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- The line of a mistake. A parser knows the line, and its caller may know the file. */

/* Sets `line`, and puts "line N: " before the text, for callers that know no file. */
int error_at_line(struct error *err, unsigned line);
/* Undoes error_at_line, for a caller that will show the line itself. Returns the line, or 0. */
unsigned error_take_line(struct error *err);
/* Puts "PATH:N: " before the text, or "PATH: " if the error has no line. */
int error_in_file(struct error *err, const char *path);
/* Returns 0 if `text` is UTF-8. Otherwise it sets an error, with the line if there are several. */
int error_unless_utf8(const char *text, struct error *err);

/* ---- The flag at fault, for which flags_locate can add the file and line. The name must last. */

/* Puts "--FLAG: " before the text. A later error_wrap forgets the flag. */
int error_in_flag(struct error *err, const char *flag);
/* Sets a text that begins with "--FLAG" and goes straight on with `format`. */
int error_about_flag(struct error *err, const char *flag, const char *format, ...)
    PRINTF_LIKE(3, 4);
