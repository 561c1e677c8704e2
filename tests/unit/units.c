/* Tests how numbers, durations, sizes and times are read and shown. */
#include "common/base/units.h"
#include "tests/unit/unit.h"

enum { REFUSED = -1 };

struct quantity {
    const char *text;
    int64_t value;
    const char *shown;
};

static const struct quantity durations[] = {
    { "0", 0, "0ms" },
    { "250ms", 250, "250ms" },
    { "90s", 90000, "1.5m" },
    { "90secs", 90000, "1.5m" },
    { "15 mins", 900000, "15m" },
    { "1.5hrs", 5400000, "1.5h" },
    { "2weeks", 1209600000, "14d" },
    { "2000us", 2, "2ms" },
    { "90", REFUSED },
    { "", REFUSED },
    { "s", REFUSED },
    { "-1s", REFUSED },
    { "1,5s", REFUSED },
    { "1e30days", REFUSED },
};

TEST_ROWS(durations_are_read_and_shown, durations)
{
    struct error err;
    int64_t ms;
    bool read = parse_duration(durations[_i].text, &ms, &err) == 0;
    ck_assert_int_eq(read ? ms : REFUSED, durations[_i].value);
    REQUIRE(text_equal(read ? format_duration(ms).text : NULL, durations[_i].shown));
}

static const struct quantity sizes[] = {
    { "4G", 4LL * GIB, "4G" },
    { "4GB", 4LL * GIB, "4G" },
    { "4gib", 4LL * GIB, "4G" },
    { "1.5K", 1536, "1.5K" },
    { "10B", 10, "10B" },
    { "128", 128 * MIB, "128M" },
    { "2048T", 1LL << 51, "2048T" },
    { "4X", REFUSED },
    { "0x10", REFUSED },
    { "inf", REFUSED },
};

TEST_ROWS(sizes_are_read_and_shown, sizes)
{
    struct error err;
    int64_t bytes;
    bool read = parse_size(sizes[_i].text, MIB, &bytes, &err) == 0;
    ck_assert_int_eq(read ? bytes : REFUSED, sizes[_i].value);
    REQUIRE(text_equal(read ? format_size(bytes).text : NULL, sizes[_i].shown));
}

static const char *const numbers[][2] = {
    { "100", "100" },
    { "0.0010", "0.001" },
    { ".5", "0.5" },
    { "25e-1", "2.5" },
    { "0", "0" },
    { ".", "!not a number" },
    { "1e", "!not a number" },
    { "nan", "!not a number" },
    { "1e18", "!too large" },
};

TEST_ROWS(numbers_are_read_and_shown, numbers)
{
    struct error err;
    double value;
    bool read = parse_number(numbers[_i][0], &value, &err) == 0;
    expect_outcome(numbers[_i][0],
                   read ? format_milli((int64_t)(value * 1000)).text : failure(&err),
                   numbers[_i][1]);
}

TEST(times_are_shown_in_utc)
{
    ck_assert_pstr_eq(arena_strdup(&scratch, format_time(1000000000999).text),
                      "2001-09-09T01:46:40Z");
}
