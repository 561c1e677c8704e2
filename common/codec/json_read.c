/* Reads JSON into a message of any type, from its descriptor. The syntax is checked first, by
 * json_scan.c. The depth and the memory that a message takes are bounded, since the text may come
 * from a peer. */
#include <errno.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/codec/base64.h"
#include "common/codec/json.h"
#include "common/codec/json_scan.h"

enum { MAP_SLOT_COST = 64, LONGEST_SHORT_TEXT = 1024 };

struct reader {
    struct arena *arena;
    struct buf path;
    size_t depth;
    size_t max_overhead;
    size_t max_arena_size; /* which each string raises by its length */
    struct error *err;
};

static int refuse(const struct reader *reader, const char *problem)
{
    return error_set(reader->err, "%s %s", text_or(buf_text(&reader->path), "the message"),
                     problem);
}

static bool is_string(struct json_value json)
{
    return *json.start == '"';
}

static bool is_null(struct json_value json)
{
    return !json.start || *json.start == 'n';
}

/* Returns a name, number or boolean without its quotes; or "" for what is too long to be one. */
static const char *short_text(struct json_value json, char space[LONGEST_SHORT_TEXT])
{
    if (json_length(json) >= LONGEST_SHORT_TEXT)
        return "";
    if (is_string(json))
        json_unescape(json, space);
    else
        *(char *)mempcpy(space, json.start, json_length(json)) = '\0';
    return space;
}

static bool to_double(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end;
}

/* Fractions are cut off. An integer keeps all of its 64 bits. */
static bool to_integer(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = *text == '-' ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
    if (*text && !*end)
        return errno == 0;
    double real;
    if (!to_double(text, &real) || !(real >= -0x1p63 && real < 0x1p64))
        return false;
    *value = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    return true;
}

static int read_integer(struct reader *reader, ProtobufCType type, const char *text, void *place)
{
    uint64_t value;
    if (!to_integer(text, &value))
        return refuse(reader, "must be a whole number");
    bool fits =
        type == PROTOBUF_C_TYPE_UINT32 ? value <= UINT32_MAX : (int64_t)value == (int32_t)value;
    if (type == PROTOBUF_C_TYPE_INT64 || type == PROTOBUF_C_TYPE_UINT64)
        *(uint64_t *)place = value;
    else if (fits)
        *(uint32_t *)place = (uint32_t)value;
    else
        return refuse(reader, "is out of range");
    return 0;
}

static int read_scalar(struct reader *reader, ProtobufCType type, struct json_value json,
                       void *place)
{
    char space[LONGEST_SHORT_TEXT];
    const char *text = short_text(json, space);
    if (type == PROTOBUF_C_TYPE_DOUBLE)
        return to_double(text, place) ? 0 : refuse(reader, "must be a number");
    if (type != PROTOBUF_C_TYPE_BOOL)
        return read_integer(reader, type, text, place);
    *(protobuf_c_boolean *)place = text_equal(text, "true");
    if (!text_equal(text, "true") && !text_equal(text, "false"))
        return refuse(reader, "must be true or false");
    return 0;
}

static char *read_string(struct reader *reader, struct json_value json)
{
    char *text = arena_alloc(reader->arena, json_length(json) - 1);
    json_unescape(json, text);
    reader->max_arena_size += json_length(json);
    return text;
}

/* The bytes are decoded in place, which saves a copy of what may be most of the body. */
static int read_bytes(struct reader *reader, struct json_value json, ProtobufCBinaryData *place)
{
    char *text = read_string(reader, json);
    place->data = (uint8_t *)text;
    ptrdiff_t length = base64_decode(place->data, text, strlen(text));
    place->len = (size_t)length;
    return length < 0 ? refuse(reader, "is not valid base64") : 0;
}

static int read_enum(struct reader *reader, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *field, struct json_value json)
{
    char space[LONGEST_SHORT_TEXT];
    const char *name = short_text(json, space);
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, name);
    if (value)
        *(int *)pb_add(message, field, reader->arena) = value->value;
    else if (field->label == PROTOBUF_C_LABEL_REQUIRED)
        return refuse(reader, arena_printf(reader->arena, "has the unknown value '%.80s'", name));
    return 0;
}

static ProtobufCMessage *read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                                      struct json_value json);

static int read_value(struct reader *reader, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, struct json_value json)
{
    bool wants_string = field->type == PROTOBUF_C_TYPE_STRING ||
                        field->type == PROTOBUF_C_TYPE_BYTES || field->type == PROTOBUF_C_TYPE_ENUM;
    if (is_null(json))
        return 0;
    if (reader->arena->size > reader->max_arena_size)
        return pb_refuse_overhead(reader->max_overhead, reader->err);
    if (wants_string && !is_string(json))
        return refuse(reader, "must be a string");
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return read_enum(reader, message, field, json);
    void *place = pb_add(message, field, reader->arena);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(ProtobufCMessage **)place = read_message(reader, field->descriptor, json);
        return *(ProtobufCMessage **)place ? 0 : -1;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)place = read_string(reader, json);
        return 0;
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(reader, json, place);
    default:
        return read_scalar(reader, field->type, json, place);
    }
}

/* A key that is repeated keeps its first place and its last value. */
static int read_map(struct reader *reader, ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field, struct json_value json)
{
    AUTO(map_free) struct map entries = { 0 };
    size_t mark = reader->path.length;
    for (struct json_value item = { 0 }; json_next(json, &item);) {
        struct json_value name = item;
        json_next(json, &item);
        if (is_null(item))
            continue;
        char *key = read_string(reader, name);
        ProtobufCMessage *entry = map_get(&entries, key);
        if (!entry) {
            entry = pb_create(field->descriptor, reader->arena);
            *(ProtobufCMessage **)pb_add(message, field, reader->arena) = entry;
            *(char **)pb_add(entry, &entry->descriptor->fields[0], reader->arena) = key;
            map_put(&entries, key, entry);
            reader->max_arena_size -= MAP_SLOT_COST;
        }
        buf_printf(&reader->path, "[%.80s]", key);
        if (read_value(reader, entry, &entry->descriptor->fields[1], item) < 0)
            return -1;
        buf_truncate(&reader->path, mark);
    }
    return 0;
}

static int read_field(struct reader *reader, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, struct json_value json)
{
    if (is_null(json))
        return refuse(reader, "is required but missing");
    if (*json.start == '{' && json_is_map(field))
        return read_map(reader, message, field, json);
    if (*json.start != '[')
        return read_value(reader, message, field, json);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return refuse(reader, "must be one value, not a list");
    size_t mark = reader->path.length;
    struct json_value item = { 0 };
    for (size_t i = 0; json_next(json, &item); i++) {
        buf_printf(&reader->path, "[%zu]", i);
        if (read_value(reader, message, field, item) < 0)
            return -1;
        buf_truncate(&reader->path, mark);
    }
    return 0;
}

/* Gives each field the last member of its name. */
static void find_members(const ProtobufCMessageDescriptor *type, struct json_value object,
                         struct json_value *members)
{
    memset(members, 0, type->n_fields * sizeof(*members));
    for (struct json_value item = { 0 }; json_next(object, &item);) {
        char space[LONGEST_SHORT_TEXT];
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(type, short_text(item, space));
        json_next(object, &item);
        if (field)
            members[field - type->fields] = item;
    }
}

static ProtobufCMessage *read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                                      struct json_value json)
{
    /* The limit on depth leaves room for the frame that may carry the message on. */
    if (*json.start != '{' || reader->depth == PB_MAX_DEPTH - 4) {
        refuse(reader, *json.start == '{' ? "is nested too deeply" : "must be an object");
        return NULL;
    }
    struct json_value members[PB_MAX_DECLARED_FIELDS];
    find_members(type, json, members);
    ProtobufCMessage *message = pb_create(type, reader->arena);
    size_t mark = reader->path.length;
    reader->depth++;
    for (size_t i = 0; i < type->n_fields; i++) {
        if (is_null(members[i]) && type->fields[i].label != PROTOBUF_C_LABEL_REQUIRED)
            continue;
        buf_separate(&reader->path, ".");
        buf_puts(&reader->path, type->fields[i].name);
        if (read_field(reader, message, &type->fields[i], members[i]) < 0)
            return NULL;
        buf_truncate(&reader->path, mark);
    }
    reader->depth--;
    return message;
}

static void *read_text(struct reader *reader, const ProtobufCMessageDescriptor *type,
                       const char *text, size_t length)
{
    struct json_value json;
    if (json_check(text, length, &json, reader->err) < 0)
        return NULL;
    reader->max_arena_size = reader->arena->size + reader->max_overhead;
    return read_message(reader, type, json);
}

void *json_read_within(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                       size_t max_overhead, struct arena *arena, struct error *err)
{
    struct reader reader = { .arena = arena, .max_overhead = max_overhead, .err = err };
    void *message = read_text(&reader, type, text, length);
    buf_free(&reader.path);
    return message;
}

void *json_read_with_path(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                          struct buf *path, struct arena *arena, struct error *err)
{
    struct reader reader = { .arena = arena, .max_overhead = PB_MAX_OVERHEAD, .err = err };
    void *message = read_text(&reader, type, text, length);
    *path = reader.path;
    return message;
}

void *json_read_message(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                        struct arena *arena, struct error *err)
{
    return json_read_within(type, text, length, PB_MAX_OVERHEAD, arena, err);
}
