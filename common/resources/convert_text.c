/* Parses and formats resources in Mesos's text form, or as a JSON array. Its functions are declared
 * in convert.h. */
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/json.h"
#include "common/codec/json_config.h"
#include "common/resources/reservation_info.h"
#include "common/resources/tokenizer.h"

static bool counts_megabytes(const char *name)
{
    return text_equal(name, "mem") || text_equal(name, "disk");
}

static int parse_scalar(Resource *message, const char *text, struct arena *arena, struct error *err)
{
    double value;
    int64_t bytes;
    if (parse_number(text, &value, err) < 0) {
        if (!counts_megabytes(message->name) || parse_size(text, MIB, &bytes, err) < 0)
            return -1;
        value = (double)bytes / MIB;
    }
    message->type = VALUE_TYPE_SCALAR;
    message->scalar = ARENA_MSG(arena, ValueScalar, .value = value);
    return 0;
}

static int parse_set(Resource *message, char *text, struct arena *arena, struct error *err)
{
    size_t length = strlen(text);
    if (text[length - 1] != '}')
        return error_set(err, "'%s' is not a set such as {a,b}", text);
    text[length - 1] = '\0';
    message->type = VALUE_TYPE_SET;
    message->set = ARENA_MSG(arena, ValueSet);
    for (char *rest = text + 1; rest && *rest;)
        PB_APPEND(arena, message->set, item, strsep(&rest, ","));
    return 0;
}

static int parse_value(Resource *message, char *text, struct arena *arena, struct error *err)
{
    if (*text == '{')
        return parse_set(message, text, arena, err);
    if (*text != '[')
        return parse_scalar(message, text, arena, err);
    message->type = VALUE_TYPE_RANGES;
    message->ranges = tokenizer_parse_ranges(text, arena, err);
    return message->ranges ? 0 : -1;
}

static int parse_entry(Resource *message, char *entry, struct arena *arena, struct error *err)
{
    char *value = strchr(entry, ':');
    if (!value)
        return error_set(err, "expected name:value, with ';' between entries");
    char *role = memchr(entry, '(', (size_t)(value - entry));
    if (role && value[-1] != ')')
        return error_set(err, "expected name(role):value");
    if (role) {
        *role = value[-1] = '\0';
        message->role = role + 1;
    }
    *value = '\0';
    message->name = entry;
    return parse_value(message, value + 1, arena, err);
}

/* Checks one entry, while its line is still known. */
typedef int entry_check_fn(Resource *message, struct error *err);

static int parse_entries(struct resource_list *list, const char *text, entry_check_fn *check,
                         struct arena *arena, struct error *err)
{
    struct tokenizer tokenizer = tokenizer_start(text, arena);
    for (char *entry = tokenizer_next(&tokenizer); entry; entry = tokenizer_next(&tokenizer)) {
        Resource *message = ARENA_MSG(arena, Resource);
        bool parsed = parse_entry(message, entry, arena, err) == 0;
        if (!parsed)
            error_wrap(err, "resource '%.80s'", tokenizer.written);
        if (!parsed || (check && check(message, err) < 0))
            return tokenizer_locate(&tokenizer, err);
        ARENA_APPEND(arena, list->items, list->count, message);
    }
    return 0;
}

static int parse_json(struct resource_list *list, const char *text, entry_check_fn *check,
                      struct arena *arena, struct error *err)
{
    const Request *holder = json_config_read(Request_DESCRIPTOR, "resources", text, arena, err);
    if (!holder)
        return -1;
    for (size_t i = 0; i < holder->n_resources; i++) {
        if (check && check(holder->resources[i], err) < 0)
            return json_config_locate(text, arena_printf(arena, "[%zu]", i), err);
        ARENA_APPEND(arena, list->items, list->count, holder->resources[i]);
    }
    return 0;
}

bool resource_text_is_json(const char *text)
{
    return text[strspn(text, " \t\n")] == '[';
}

static int parse_either(struct resource_list *list, const char *text, entry_check_fn *check,
                        struct arena *arena, struct error *err)
{
    if (resource_text_is_json(text))
        return parse_json(list, text, check, arena, err);
    if (text[strspn(text, " \t\n")] == '{')
        return error_set(err, "resources in JSON are a list; put the objects in [ ]");
    return parse_entries(list, text, check, arena, err);
}

static int check_for_agent(Resource *message, struct error *err)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    return resources_of_agent(&bag, (struct resource_list){ .items = &message, .count = 1 }, err);
}

int resources_check_declared(const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources bag = { 0 };
    struct resource_list list = { 0 };
    if (parse_either(&list, text, check_for_agent, &arena, err) < 0)
        return -1;
    return resources_of_agent(&bag, list, err);
}

int resource_list_parse(struct resource_list *list, const char *text, const char *default_role,
                        struct arena *arena, struct error *err)
{
    if (parse_either(list, text, NULL, arena, err) < 0)
        return -1;
    for (size_t i = 0; default_role && i < list->count; i++) {
        Resource *message = list->items[i];
        if (!message->n_reservations &&
            (!message->role || message->role == mesos__v1__resource__role__default_value))
            message->role = default_role;
    }
    return 0;
}

int resources_parse(struct resources *bag, const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct resource_list list = { 0 };
    if (resource_list_parse(&list, text, NULL, &arena, err) < 0)
        return -1;
    return resources_from_list(bag, list, err);
}

void resource_format_value(const struct resource *resource, struct buf *out)
{
    if (resource->kind->type == RESOURCE_SCALAR) {
        buf_puts(out, format_milli(resource->milli).text);
    } else if (resource->kind->type == RESOURCE_RANGES) {
        ranges_format(&resource->ranges, out);
    } else {
        for (size_t i = 0; i < resource->set.count; i++)
            buf_printf(out, "%c%s", i ? ',' : '{', resource->set.items[i]);
        buf_putc(out, '}');
    }
}

static void format_kind(const struct resource_kind *kind, struct buf *out)
{
    buf_puts(out, kind->name);
    reservation_info_describe(kind, out);
}

char *resources_format(const struct resources *bag)
{
    struct buf out = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        buf_separate(&out, ";");
        format_kind(bag->items[i].kind, &out);
        buf_putc(&out, ':');
        resource_format_value(&bag->items[i], &out);
    }
    return buf_take(&out);
}

char *resources_store(const struct resources *bag)
{
    bool has_details = false;
    for (size_t i = 0; i < bag->count; i++)
        has_details |= bag->items[i].kind->details != NULL;
    if (!has_details)
        return resources_format(bag);
    AUTO_ARENA struct arena arena = { 0 };
    struct buf out = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        buf_putc(&out, i ? ',' : '[');
        json_write_message(&out, resource_to_message(&bag->items[i], REFINED, &arena), NULL);
    }
    buf_putc(&out, ']');
    return buf_take(&out);
}

char *resources_describe(const struct resources *bag)
{
    struct buf out = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        const struct resource *resource = &bag->items[i];
        buf_separate(&out, ", ");
        if (counts_megabytes(resource->kind->name))
            buf_puts(&out,
                     format_size((int64_t)MIN((double)resource->milli / 1000 * MIB, 1e18)).text);
        else
            resource_format_value(resource, &out);
        buf_putc(&out, ' ');
        format_kind(resource->kind, &out);
    }
    if (!bag->count)
        buf_puts(&out, "nothing");
    return buf_take(&out);
}
