/* Parses and formats numbers, durations and sizes as people write them, in Mesos's spelling and in
 * the usual one. A parser's error quotes the text and gives an example where that helps. */
#pragma once

#include "common/base/error.h"

enum { KIB = 1 << 10, MIB = 1 << 20, GIB = 1 << 30 };

/* Reads a decimal number that is not negative, in any locale. Returns what follows it, or NULL. */
const char *scan_number(const char *text, double *value);

int parse_number(const char *text, double *value, struct error *err);
int parse_integer(const char *text, int64_t *value, struct error *err);
/* Takes "90s", "90secs", "1.5h" or "2weeks". A bare number is refused, unless it is 0. */
int parse_duration(const char *text, int64_t *ms, struct error *err);
/* Takes "4G", "4GB" or "4GiB", in any case, as powers of 1024. A bare number counts
 * `bare_unit`s. */
int parse_size(const char *text, int64_t bare_unit, int64_t *bytes, struct error *err);

/* This is returned by value, for use within one expression: printf("%s", format_size(n).text). */
struct short_text {
    char text[40];
};

struct short_text format_milli(int64_t thousandths); /* 1500 as "1.5" */
struct short_text format_duration(int64_t ms);       /* "250ms", "1.5s", "3d" */
struct short_text format_size(int64_t bytes);        /* "128M", "1.5G" */
struct short_text format_time(int64_t wall_ms);      /* "2031-01-02T03:04:05Z" */
/* Gives "90secs", because Mesos's clients read only its own units, and some only whole numbers. */
struct short_text format_mesos_duration(int64_t ms);
