#include "common/resources/tokenizer.h"

#include <ctype.h>

#include "common/base/text.h"

/* A '#' within a word is part of it. */
static bool begins_comment(const char *entry, const char *at)
{
    return *at == '#' && (at == entry || at[-1] == ' ' || at[-1] == '\t');
}

static const char *cut_entry(char **rest)
{
    char *entry = *rest;
    size_t length = 0;
    while (!strchr(";\n", entry[length]) && !begins_comment(entry, entry + length))
        length++;
    strsep(rest, entry[length] == '#' ? "\n" : ";\n");
    entry[length] = '\0';
    return text_trim(entry);
}

static char *without_spaces(const char *text, struct arena *arena)
{
    char *copy = arena_strdup(arena, text);
    char *out = copy;
    for (; *text; text++) {
        if (!isspace((unsigned char)*text))
            *out++ = *text;
    }
    *out = '\0';
    return copy;
}

struct tokenizer tokenizer_start(const char *text, struct arena *arena)
{
    char *copy = text_clean(arena_strdup(arena, text), CLEAN_EVERYWHERE);
    return (struct tokenizer){ .text = text, .arena = arena, .copy = copy, .rest = copy };
}

char *tokenizer_next(struct tokenizer *tokenizer)
{
    while (tokenizer->rest) {
        tokenizer->written = cut_entry(&tokenizer->rest);
        char *entry = without_spaces(tokenizer->written, tokenizer->arena);
        if (*entry)
            return entry;
    }
    return NULL;
}

int tokenizer_locate(const struct tokenizer *tokenizer, struct error *err)
{
    size_t offset = (size_t)(tokenizer->written - tokenizer->copy);
    return strchr(tokenizer->text, '\n') ? error_at_line(err, text_line_at(tokenizer->text, offset))
                                         : -1;
}

ValueRanges *tokenizer_parse_ranges(const char *value, struct arena *arena, struct error *err)
{
    AUTO(ranges_free) struct ranges ranges = { 0 };
    return ranges_parse(&ranges, value, err) < 0 ? NULL : ranges_to_message(&ranges, arena);
}
