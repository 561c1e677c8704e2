/* Numbers, durations and sizes as people write them, in Mesos's spelling and in the usual one. */
#pragma once

#include "common/base/error.h"

enum { KIB = 1 << 10, MIB = 1 << 20, GIB = 1 << 30 };

/* Plain decimal, not negative, in any locale. Returns what follows it, or NULL. */
const char *scan_number(const char *text, double *value);

int parse_number(const char *text, double *value, struct error *err);
int parse_integer(const char *text, int64_t *value, struct error *err);
/* "90s", "90secs", "1.5h", "2weeks". A bare number is refused, unless it is 0. */
int parse_duration(const char *text, int64_t *ms, struct error *err);
/* "4G", "4GB", "4GiB", in any case; powers of 1024. A bare number counts `bare_unit`s. */
int parse_size(const char *text, int64_t bare_unit, int64_t *bytes, struct error *err);

/* Returned by value, to be used within one expression: printf("%s", format_size(n).text). */
struct short_text {
    char text[40];
};

struct short_text format_milli(int64_t thousandths); /* 1500 as "1.5" */
struct short_text format_duration(int64_t ms);       /* "250ms", "1.5s", "3d" */
struct short_text format_size(int64_t bytes);        /* "128M", "1.5G" */
struct short_text format_time(int64_t wall_ms);      /* "2031-01-02T03:04:05Z" */
/* "90secs". Mesos's clients read only its own units, and some only whole numbers. */
struct short_text format_mesos_duration(int64_t ms);
