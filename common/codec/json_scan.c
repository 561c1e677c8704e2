#include "common/codec/json_scan.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/codec/pb.h"

enum { MAX_NESTING = 2 * PB_MAX_DEPTH }; /* a list and an object for each level */
enum { UNICODE_ESCAPE_LENGTH = 6, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };
enum { SURROGATE_BITS = 10, FIRST_SUPPLEMENTARY = 0x10000 };

struct checker {
    const char *start;
    const char *at;
    const char *end;
    size_t values;
    struct error *err;
};

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* ---- Escapes */

/* Returns the number in \uXXXX, or 0. */
static uint32_t read_code_unit(const char *at, const char *end)
{
    if (end - at < UNICODE_ESCAPE_LENGTH || at[0] != '\\' || at[1] != 'u')
        return 0;
    uint32_t unit = 0;
    for (size_t i = 2; i < UNICODE_ESCAPE_LENGTH; i++) {
        int digit = tolower((unsigned char)at[i]);
        if (!isxdigit(digit))
            return 0;
        unit = unit << 4 | (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

/* Steps over the escape at *at, and returns its character; or 0, which no string may hold. */
static uint32_t read_escape(const char **at, const char *end)
{
    static const char NAMES[] = "\"\\/bfnrt";
    static const char MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *name = end - *at > 1 ? strchr(NAMES, (*at)[1]) : NULL;
    if (name) {
        *at += 2;
        return (uint32_t)MEANINGS[name - NAMES];
    }
    uint32_t first = read_code_unit(*at, end);
    if (!first || is_surrogate(first, LOW_SURROGATE))
        return 0;
    *at += UNICODE_ESCAPE_LENGTH;
    if (!is_surrogate(first, HIGH_SURROGATE))
        return first;
    uint32_t second = read_code_unit(*at, end);
    if (!is_surrogate(second, LOW_SURROGATE))
        return 0;
    *at += UNICODE_ESCAPE_LENGTH;
    return FIRST_SUPPLEMENTARY + ((first - HIGH_SURROGATE) << SURROGATE_BITS) +
           (second - LOW_SURROGATE);
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint8_t marks[] = { 0, 0xc0, 0xe0, 0xf0 };
    int more = 0; /* bytes after the first */
    if (code >= FIRST_SUPPLEMENTARY)
        more = 3;
    else if (code >= 0x800)
        more = 2;
    else if (code >= 0x80)
        more = 1;
    *out++ = (char)(marks[more] | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

size_t json_unescape(struct json_value string, char *out)
{
    char *next = out;
    const char *at = string.start + 1;
    const char *end = string.end - 1;
    for (;;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        if (!escape)
            break;
        next = mempcpy(next, at, (size_t)(escape - at));
        at = escape;
        next = put_utf8(next, read_escape(&at, end));
    }
    next = mempcpy(next, at, (size_t)(end - at));
    *next = '\0';
    return (size_t)(next - out);
}

/* ---- Checking */

static int refuse(const struct checker *checker, const char *problem)
{
    size_t line = 1;
    size_t column = 1;
    for (const char *at = checker->start; at < checker->at; at++) {
        if (*at == '\n') {
            line++;
            column = 1;
        } else if ((*at & 0xc0) != 0x80) {
            column++;
        }
    }
    return error_set(checker->err, "not valid JSON at line %zu, column %zu: %s", line, column,
                     checker->at == checker->end ? "the text ends too soon" : problem);
}

static void skip_space(struct checker *checker)
{
    while (checker->at < checker->end && is_space(*checker->at))
        checker->at++;
}

static bool take(struct checker *checker, char c)
{
    bool found = checker->at < checker->end && *checker->at == c;
    if (found)
        checker->at++;
    return found;
}

static bool take_after_space(struct checker *checker, char c)
{
    skip_space(checker);
    return take(checker, c);
}

static bool take_digits(struct checker *checker)
{
    const char *first = checker->at;
    while (checker->at < checker->end && isdigit((unsigned char)*checker->at))
        checker->at++;
    return checker->at > first;
}

static bool take_number(struct checker *checker)
{
    take(checker, '-');
    if ((!take(checker, '0') && !take_digits(checker)) ||
        (take(checker, '.') && !take_digits(checker)))
        return false;
    if (!take(checker, 'e') && !take(checker, 'E'))
        return true;
    if (!take(checker, '+'))
        take(checker, '-');
    return take_digits(checker);
}

static bool take_word(struct checker *checker, const char *word)
{
    size_t length = strlen(word);
    bool found =
        (size_t)(checker->end - checker->at) >= length && memcmp(checker->at, word, length) == 0;
    if (found)
        checker->at += length;
    return found;
}

/* Starts after the opening quote. */
static int check_string(struct checker *checker)
{
    while (!take(checker, '"')) {
        unsigned char c = checker->at < checker->end ? (unsigned char)*checker->at : 0;
        if (c < ' ')
            return refuse(checker, "a control character in a string");
        if (c == '\\') {
            if (!read_escape(&checker->at, checker->end))
                return refuse(checker, "an escape that is invalid, or stands for NUL");
            continue;
        }
        uint32_t code;
        size_t size =
            c < 0x80 ? 1 : utf8_decode(checker->at, (size_t)(checker->end - checker->at), &code);
        if (!size)
            return refuse(checker, "a string is not UTF-8");
        checker->at += size;
    }
    return 0;
}

static int check_name(struct checker *checker)
{
    if (!take_after_space(checker, '"'))
        return refuse(checker, "a name in quotes is expected");
    if (check_string(checker) < 0)
        return -1;
    return take_after_space(checker, ':') ? 0 : refuse(checker, "':' is expected");
}

static int check_value(struct checker *checker, int nesting);

/* Starts after the opening bracket. */
static int check_container(struct checker *checker, char closer, int nesting)
{
    if (nesting > MAX_NESTING)
        return error_set(checker->err, "the JSON is nested too deeply: more than %d levels",
                         MAX_NESTING);
    if (take_after_space(checker, closer))
        return 0;
    do {
        checker->values++;
        if (checker->values > PB_MAX_FIELDS)
            return error_set(checker->err, "the JSON has more than %d values", PB_MAX_FIELDS);
        if ((closer == '}' && check_name(checker) < 0) || check_value(checker, nesting) < 0)
            return -1;
    } while (take_after_space(checker, ','));
    return take(checker, closer) ? 0 : refuse(checker, "',' or a closing bracket is expected");
}

static int check_value(struct checker *checker, int nesting)
{
    if (take_after_space(checker, '"'))
        return check_string(checker);
    if (take(checker, '{'))
        return check_container(checker, '}', nesting + 1);
    if (take(checker, '['))
        return check_container(checker, ']', nesting + 1);
    if (take_word(checker, "true") || take_word(checker, "false") || take_word(checker, "null") ||
        take_number(checker))
        return 0;
    return refuse(checker, "a value is expected");
}

int json_check(const char *text, size_t length, struct json_value *value, struct error *err)
{
    const char *start = length ? text : "";
    struct checker checker = { .start = start, .at = start, .end = start + length, .err = err };
    skip_space(&checker);
    value->start = checker.at;
    if (check_value(&checker, 0) < 0)
        return -1;
    value->end = checker.at;
    skip_space(&checker);
    return checker.at == checker.end ? 0 : refuse(&checker, "more follows the value");
}

/* ---- Walking what has been checked */

static bool is_separator(char c)
{
    return is_space(c) || c == ',' || c == ':';
}

static bool is_closer(char c)
{
    return c == ']' || c == '}';
}

static const char *end_of_string(const char *at)
{
    for (;;) {
        at = rawmemchr(at + 1, '"');
        const char *backslashes = at;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((at - backslashes) % 2 == 0)
            return at + 1;
    }
}

/* The value must be within a container, so that something always follows it. */
static const char *end_of_value(const char *at)
{
    int nesting = 0;
    do {
        if (*at == '[' || *at == '{')
            nesting++;
        else if (is_closer(*at))
            nesting--;
        at = *at == '"' ? end_of_string(at) : at + 1;
    } while (nesting || !(is_separator(*at) || is_closer(*at)));
    return at;
}

bool json_next(struct json_value container, struct json_value *item)
{
    const char *at = item->end ? item->end : container.start + 1;
    while (is_separator(*at))
        at++;
    if (is_closer(*at))
        return false;
    *item = (struct json_value){ .start = at, .end = end_of_value(at) };
    return true;
}
