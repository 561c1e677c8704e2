#include "common/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "common/base/timers.h"

/* This is far beyond any real value, and far enough below INT64_MAX to be added to a time. */
#define LARGEST 1e17

struct unit {
    double factor;
    const char *names[6];
};

static const struct unit durations[] = {
    { 1e-6, { "ns" } },
    { 1e-3, { "us" } },
    { 1, { "ms" } },
    { SECOND_MS, { "s", "sec", "secs", "second", "seconds" } },
    { MINUTE_MS, { "m", "min", "mins", "minute", "minutes" } },
    { HOUR_MS, { "h", "hr", "hrs", "hour", "hours" } },
    { DAY_MS, { "d", "day", "days" } },
    { 7.0 * DAY_MS, { "w", "week", "weeks" } },
    { 0 },
};

static const struct unit sizes[] = {
    { 1, { "B" } },
    { KIB, { "K", "KB", "KiB" } },
    { MIB, { "M", "MB", "MiB" } },
    { GIB, { "G", "GB", "GiB" } },
    { 1024.0 * GIB, { "T", "TB", "TiB" } },
    { 0 },
};

static const char *scan_digits(const char *text, double *value, int *count)
{
    for (*count = 0; isdigit((unsigned char)*text); text++, (*count)++)
        *value = *value * 10 + (*text - '0');
    return text;
}

const char *scan_number(const char *text, double *value)
{
    int whole = 0;
    int fraction = 0;
    int exponent_digits = 0;
    double exponent = 0;
    *value = 0;
    text = scan_digits(text, value, &whole);
    if (*text == '.')
        text = scan_digits(text + 1, value, &fraction);
    if (*text == 'e' || *text == 'E') {
        size_t sign_length = text[1] == '-' || text[1] == '+' ? 1 : 0;
        const char *end = scan_digits(text + 1 + sign_length, &exponent, &exponent_digits);
        exponent = text[1] == '-' ? -exponent : exponent;
        text = exponent_digits ? end : text;
    }
    exponent -= fraction;
    *value = exponent < 0 ? *value / pow(10, -exponent) : *value * pow(10, exponent);
    return whole + fraction && isfinite(*value) ? text : NULL;
}

int parse_number(const char *text, double *value, struct error *err)
{
    const char *end = scan_number(text, value);
    if (!end || *end)
        return error_set(err, "'%s' is not a number such as 2 or 0.5", text);
    return *value > LARGEST ? error_set(err, "%s is too large", text) : 0;
}

int parse_integer(const char *text, int64_t *value, struct error *err)
{
    size_t digits = strspn(text, "0123456789");
    if (!digits || text[digits])
        return error_set(err, "'%s' is not a whole number", text);
    *value = strtoll(text, NULL, 10);
    return *value == INT64_MAX ? error_set(err, "%s is too large", text) : 0;
}

static double factor_of(const struct unit *unit, const char *name)
{
    for (; unit->names[0]; unit++) {
        for (const char *const *known = unit->names; *known; known++) {
            if (strcasecmp(name, *known) == 0)
                return unit->factor;
        }
    }
    return 0;
}

static bool scan_quantity(const char *text, const struct unit *units, double bare, double *value)
{
    const char *unit = scan_number(text, value);
    if (!unit)
        return false;
    unit += strspn(unit, " ");
    double factor = 1; /* zero needs no unit */
    if (*unit)
        factor = factor_of(units, unit);
    else if (*value > 0)
        factor = bare;
    *value *= factor;
    return factor > 0 && *value <= LARGEST;
}

int parse_duration(const char *text, int64_t *ms, struct error *err)
{
    double value;
    if (!scan_quantity(text, durations, 0, &value))
        return error_set(err, "'%s' is not a duration such as 500ms, 90s, 15mins or 2h", text);
    *ms = llround(value);
    return 0;
}

int parse_size(const char *text, int64_t bare_unit, int64_t *bytes, struct error *err)
{
    double value;
    if (!scan_quantity(text, sizes, (double)bare_unit, &value))
        return error_set(err, "'%s' is not a size such as 512M or 4GB", text);
    *bytes = llround(value);
    return 0;
}

struct short_text format_milli(int64_t thousandths)
{
    struct short_text out;
    int length =
        snprintf(out.text, sizeof(out.text), "%s%" PRId64 ".%03" PRId64, thousandths < 0 ? "-" : "",
                 imaxabs(thousandths / 1000), imaxabs(thousandths % 1000));
    while (out.text[length - 1] == '0')
        length--;
    if (out.text[length - 1] == '.')
        length--;
    out.text[length] = '\0';
    return out;
}

/* Formats `value` to one decimal, in the largest of `count` units that fits. */
static struct short_text format_quantity(int64_t value, const struct unit *unit, size_t count)
{
    const struct unit *largest = unit + count - 1;
    while (unit < largest && (double)value >= unit[1].factor)
        unit++;
    /* This avoids llround, because the shim uses it and may link only libc. */
    int64_t tenths = (int64_t)((double)value / unit->factor * 10 + (value < 0 ? -0.5 : 0.5));
    struct short_text out = format_milli(tenths * 100);
    size_t length = strlen(out.text);
    snprintf(out.text + length, sizeof(out.text) - length, "%s", unit->names[0]);
    return out;
}

struct short_text format_duration(int64_t ms)
{
    return format_quantity(ms, &durations[2], 5);
}

struct short_text format_size(int64_t bytes)
{
    return format_quantity(bytes, sizes, 5);
}

struct short_text format_time(int64_t wall_ms)
{
    struct short_text out = { "?" };
    time_t seconds = wall_ms / SECOND_MS;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(out.text, sizeof(out.text), "%FT%TZ", &parts);
    return out;
}

struct short_text format_mesos_duration(int64_t ms)
{
    struct short_text out;
    if (ms && ms % MINUTE_MS == 0)
        snprintf(out.text, sizeof(out.text), "%" PRId64 "mins", ms / MINUTE_MS);
    else if (ms % SECOND_MS == 0)
        snprintf(out.text, sizeof(out.text), "%" PRId64 "secs", ms / SECOND_MS);
    else
        snprintf(out.text, sizeof(out.text), "%" PRId64 "ms", ms);
    return out;
}
