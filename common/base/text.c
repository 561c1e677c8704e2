#include "common/base/text.h"

#include <assert.h>
#include <ctype.h>

static const char NO_BREAK_SPACE[] = "\xc2\xa0";

static void clean_between(char *start, const char *end)
{
    for (char *at = start; at < end; at++) {
        if (text_starts_with(at, NO_BREAK_SPACE))
            memset(at, ' ', strlen(NO_BREAK_SPACE));
    }
}

static void clean_outside_quotes(char *text)
{
    while (*text) {
        char *quote = strchrnul(text, '"');
        clean_between(text, quote);
        text = *quote ? quote + text_quoted_length(quote) : quote;
    }
}

static void clean_at_ends(char *text)
{
    char *value_start = NULL;
    char *value_end = text;
    char *at = text;
    while (*at) {
        if (text_starts_with(at, NO_BREAK_SPACE)) {
            at += strlen(NO_BREAK_SPACE);
            continue;
        }
        if (!isspace((unsigned char)*at)) {
            value_start = value_start ? value_start : at;
            value_end = at + 1;
        }
        at++;
    }
    if (value_start)
        clean_between(text, value_start);
    clean_between(value_end, at);
}

char *text_clean(char *text, enum text_clean_scope scope)
{
    switch (scope) {
    case CLEAN_EVERYWHERE:
        clean_between(text, text + strlen(text));
        break;
    case CLEAN_OUTSIDE_QUOTES:
        clean_outside_quotes(text);
        break;
    case CLEAN_AT_ENDS:
        clean_at_ends(text);
        break;
    }
    return text;
}

bool text_is_clean(const char *text)
{
    return !strstr(text, NO_BREAK_SPACE);
}

size_t text_quoted_length(const char *text)
{
    assert(*text == '"');
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : length;
}

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t size = 2;
    if (*code >= 0xf0)
        size = 4;
    else if (*code >= 0xe0)
        size = 3;
    if (*code < 0xc2 || *code > 0xf4 || size > length)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

/* Counts the leading bytes that are ASCII and not NUL. Nearly all text is, and needs no
 * decoding. */
static size_t ascii_prefix(const char *text, size_t length)
{
    size_t count = 0;
    while (count < length && (signed char)text[count] > 0)
        count++;
    return count;
}

bool text_is_valid(const char *text, size_t length)
{
    for (size_t at = ascii_prefix(text, length); at < length;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (!size || !code)
            return false;
        at += size;
    }
    return true;
}

void text_repair(char *text)
{
    for (size_t length = strlen(text), at = ascii_prefix(text, length); at < length;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (!size)
            text[at++] = '?';
        at += size;
    }
}

bool text_is_control(uint32_t code)
{
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

void text_escape(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, length - at, &code);
        if (size && !text_is_control(code))
            buf_add(out, text + at, size);
        else if (text[at] == '\n')
            buf_puts(out, "\\n");
        else if (size > 1)
            buf_printf(out, "\\u%04x", code);
        else
            buf_printf(out, "\\x%02x", (unsigned char)text[at]);
        at += MAX(size, 1);
    }
}

char *text_shorten(const char *text, size_t limit)
{
    if (!text || !text[strnlen(text, limit)])
        return xstrdup(text);
    if (limit < strlen("..."))
        return xstrndup("...", limit);
    size_t cut = limit - strlen("...");
    while (cut && ((unsigned char)text[cut] & 0xc0) == 0x80)
        cut--;
    return xasprintf("%.*s...", (int)cut, text);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_lists(const char *list, const char *word)
{
    static const char SEPARATORS[] = ", \t\n";
    if (!list)
        return false;
    for (const char *at = list + strspn(list, SEPARATORS); *at; at += strspn(at, SEPARATORS)) {
        size_t length = strcspn(at, SEPARATORS);
        if (strncmp(at, word, length) == 0 && !word[length])
            return true;
        at += length;
    }
    return false;
}

unsigned text_line_at(const char *text, size_t offset)
{
    unsigned line = 1;
    for (size_t at = 0; at < offset; at++) {
        if (text[at] == '\n')
            line++;
    }
    return line;
}

bool text_is_set(const char *text)
{
    return text && *text;
}

const char *text_or(const char *text, const char *fallback)
{
    return text_is_set(text) ? text : fallback;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void text_hex(char *out, const void *data, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;
    for (size_t i = 0; i < length; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    *out = '\0';
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t columns = strlen(b);
    AUTO_FREE size_t *row = xcalloc(columns + 1, sizeof(*row));
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0];
        row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = *a == b[j - 1] ? diagonal : diagonal + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->typed, candidate);
    bool close =
        distance <= 2 + strlen(candidate) / 8 ||
        (strlen(suggestion->typed) >= 3 && text_starts_with(candidate, suggestion->typed)) ||
        text_starts_with(suggestion->typed, candidate);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

char *text_lower(const char *text)
{
    char *lower = xstrdup(text);
    for (char *c = lower; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return lower;
}

const char *text_without_zk_password(const char *text, struct arena *arena)
{
    if (!text || !text_starts_with(text, ZK_URL_SCHEME))
        return text;
    /* A password may hold any character, so it runs to the last '@'. */
    const char *at = strrchr(text, '@');
    return at ? arena_printf(arena, "%s%s", ZK_URL_SCHEME, at + 1) : arena_strdup(arena, text);
}
