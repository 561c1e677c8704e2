/* Parses, checks and formats an agent's attributes. Its functions are declared in convert.h. */
#include <inttypes.h>
#include <math.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/tokenizer.h"

enum { MAX_ATTRIBUTES = 1000 };

static int parse_value(Attribute *attribute, const char *text, struct arena *arena,
                       struct error *err)
{
    double number;
    const char *end = scan_number(*text == '-' ? text + 1 : text, &number);
    if (!*text)
        return error_set(err, "the value is empty");
    if (*text == '{')
        return error_set(err, "an attribute cannot be a set");
    if (end && !*end) {
        attribute->type = VALUE_TYPE_SCALAR;
        attribute->scalar = ARENA_MSG(arena, ValueScalar, .value = *text == '-' ? -number : number);
    } else if (*text == '[') {
        attribute->type = VALUE_TYPE_RANGES;
        attribute->ranges = tokenizer_parse_ranges(text, arena, err);
        if (!attribute->ranges)
            return -1;
    } else {
        attribute->type = VALUE_TYPE_TEXT;
        attribute->text = ARENA_MSG(arena, ValueText, .value = text);
    }
    return 0;
}

static int add_entry(struct attribute_list *list, char *entry, struct arena *arena,
                     struct error *err)
{
    char *value = strchr(entry, ':');
    if (!value || value == entry)
        return error_set(err, "attribute '%.80s': expected name:value, with ';' between entries",
                         entry);
    *value++ = '\0';
    Attribute *attribute = ARENA_MSG(arena, Attribute, .name = entry);
    if (parse_value(attribute, value, arena, err) < 0)
        return error_wrap(err, "attribute '%.80s'", entry);
    ARENA_APPEND(arena, list->items, list->count, attribute);
    return 0;
}

int attributes_parse(struct attribute_list *list, const char *text, struct arena *arena,
                     struct error *err)
{
    struct tokenizer tokenizer = tokenizer_start(text, arena);
    for (char *entry = tokenizer_next(&tokenizer); entry; entry = tokenizer_next(&tokenizer)) {
        if (add_entry(list, entry, arena, err) < 0)
            return tokenizer_locate(&tokenizer, err);
    }
    return attributes_check(*list, err);
}

static bool has_valid_value(const Attribute *attribute)
{
    switch (attribute->type) {
    case VALUE_TYPE_SCALAR:
        return attribute->scalar && isfinite(attribute->scalar->value);
    case VALUE_TYPE_RANGES:
        return attribute->ranges != NULL;
    case VALUE_TYPE_TEXT:
        return attribute->text != NULL;
    default:
        return false;
    }
}

int attributes_check(struct attribute_list list, struct error *err)
{
    if (list.count > MAX_ATTRIBUTES)
        return error_set(err, "an agent may have at most %d attributes", MAX_ATTRIBUTES);
    for (size_t i = 0; i < list.count; i++) {
        const Attribute *attribute = list.items[i];
        if (!has_valid_value(attribute))
            return error_set(err, "attribute '%.80s' is not a number, ranges or text",
                             attribute->name);
    }
    return 0;
}

void attribute_format_value(const Attribute *attribute, struct buf *out)
{
    if (attribute->type == VALUE_TYPE_SCALAR && attribute->scalar) {
        buf_printf(out, "%.15g", attribute->scalar->value);
    } else if (attribute->type == VALUE_TYPE_RANGES && attribute->ranges) {
        buf_putc(out, '[');
        for (size_t i = 0; i < attribute->ranges->n_range; i++) {
            const ValueRange *range = attribute->ranges->range[i];
            buf_printf(out, "%s%" PRIu64 "-%" PRIu64, i ? "," : "", range->begin, range->end);
        }
        buf_putc(out, ']');
    } else if (attribute->text) {
        buf_puts(out, attribute->text->value);
    }
}

char *attributes_format(struct attribute_list list)
{
    struct buf out = { 0 };
    for (size_t i = 0; i < list.count; i++) {
        buf_separate(&out, ";");
        buf_printf(&out, "%s:", list.items[i]->name);
        attribute_format_value(list.items[i], &out);
    }
    return buf_take(&out);
}

struct attribute_list attributes_as_typed(struct attribute_list list, const char *text,
                                          struct arena *arena)
{
    if (!list.count)
        return list;
    struct attribute_list typed = { .items = arena_copy(arena, list.items,
                                                        list.count * sizeof(Attribute *)),
                                    .count = list.count };
    struct tokenizer tokenizer = tokenizer_start(text, arena);
    for (size_t i = 0; i < list.count; i++) {
        char *value = tokenizer_next(&tokenizer);
        const char *name = strsep(&value, ":");
        if (!value || !text_equal(name, list.items[i]->name))
            break;
        AUTO_BUF struct buf formatted = { 0 };
        attribute_format_value(list.items[i], &formatted);
        if (list.items[i]->type == VALUE_TYPE_SCALAR && !text_equal(value, buf_text(&formatted)))
            typed.items[i] = ARENA_MSG(arena, Attribute, .name = name, .type = VALUE_TYPE_TEXT,
                                       .scalar = list.items[i]->scalar,
                                       .text = ARENA_MSG(arena, ValueText, .value = value));
    }
    return typed;
}
