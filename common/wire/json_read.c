#include <errno.h>
#include <jansson.h>
#include <math.h>

#include "common/base/text.h"
#include "common/wire/base64.h"
#include "common/wire/json.h"

struct reader {
    struct arena *arena;
    struct buf path;
    size_t depth;
    struct error *err;
};

static int refuse(const struct reader *reader, const char *problem)
{
    return error_set(reader->err, "%s %s", text_or(buf_text(&reader->path), "the message"),
                     problem);
}

static bool to_double(const json_t *json, double *value)
{
    const char *text = json_string_value(json);
    if (!text) {
        *value = json_number_value(json);
        return json_is_number(json);
    }
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end;
}

/* Fractions are cut off. A quoted integer keeps all of its 64 bits. */
static bool to_integer(const json_t *json, uint64_t *value)
{
    const char *text = json_string_value(json);
    if (json_is_integer(json)) {
        *value = (uint64_t)json_integer_value(json);
        return true;
    }
    if (text && *text) {
        char *end;
        errno = 0;
        *value = strtoull(text, &end, 10);
        if (!*end)
            return errno == 0;
    }
    double real;
    if (!to_double(json, &real) || !(real >= -0x1p63 && real < 0x1p64))
        return false;
    *value = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    return true;
}

static int read_integer(struct reader *reader, ProtobufCType type, const json_t *json, void *place)
{
    uint64_t value;
    if (!to_integer(json, &value))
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

static int read_bool(struct reader *reader, const json_t *json, protobuf_c_boolean *place)
{
    const char *text = json_string_value(json);
    *place = json_is_true(json) || text_equal(text, "true");
    return *place || json_is_false(json) || text_equal(text, "false")
               ? 0
               : refuse(reader, "must be true or false");
}

static int read_bytes(struct reader *reader, const json_t *json, ProtobufCBinaryData *place)
{
    place->data = arena_alloc(reader->arena, json_string_length(json));
    ptrdiff_t length =
        base64_decode(place->data, json_string_value(json), json_string_length(json));
    place->len = (size_t)length;
    return length < 0 ? refuse(reader, "is not valid base64") : 0;
}

static int read_enum(struct reader *reader, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *field, const char *name)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, name);
    if (value)
        *(int *)pb_add(message, field, reader->arena) = value->value;
    else if (field->label == PROTOBUF_C_LABEL_REQUIRED)
        return refuse(reader, arena_printf(reader->arena, "has the unknown value '%.80s'", name));
    return 0;
}

static ProtobufCMessage *read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                                      json_t *json);

static int read_value(struct reader *reader, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, json_t *json)
{
    bool wants_string = field->type == PROTOBUF_C_TYPE_STRING ||
                        field->type == PROTOBUF_C_TYPE_BYTES || field->type == PROTOBUF_C_TYPE_ENUM;
    if (json_is_null(json))
        return 0;
    if (wants_string && !json_is_string(json))
        return refuse(reader, "must be a string");
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return read_enum(reader, message, field, json_string_value(json));
    void *place = pb_add(message, field, reader->arena);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(ProtobufCMessage **)place = read_message(reader, field->descriptor, json);
        return *(ProtobufCMessage **)place ? 0 : -1;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)place = arena_strdup(reader->arena, json_string_value(json));
        return 0;
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(reader, json, place);
    case PROTOBUF_C_TYPE_BOOL:
        return read_bool(reader, json, place);
    case PROTOBUF_C_TYPE_DOUBLE:
        return to_double(json, place) ? 0 : refuse(reader, "must be a number");
    default:
        return read_integer(reader, field->type, json, place);
    }
}

static int read_map(struct reader *reader, ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field, json_t *json)
{
    size_t mark = reader->path.length;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        if (json_is_null(json_object_iter_value(at)))
            continue;
        ProtobufCMessage *entry = pb_create(field->descriptor, reader->arena);
        const ProtobufCFieldDescriptor *fields = entry->descriptor->fields;
        *(ProtobufCMessage **)pb_add(message, field, reader->arena) = entry;
        *(char **)pb_add(entry, &fields[0], reader->arena) =
            arena_strdup(reader->arena, json_object_iter_key(at));
        buf_printf(&reader->path, "[%.80s]", json_object_iter_key(at));
        if (read_value(reader, entry, &fields[1], json_object_iter_value(at)) < 0)
            return -1;
        buf_truncate(&reader->path, mark);
    }
    return 0;
}

static int read_field(struct reader *reader, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, json_t *json)
{
    if (!json || json_is_null(json))
        return field->label == PROTOBUF_C_LABEL_REQUIRED ? refuse(reader, "is required but missing")
                                                         : 0;
    if (json_is_object(json) && json_is_map(field))
        return read_map(reader, message, field, json);
    if (!json_is_array(json))
        return read_value(reader, message, field, json);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return refuse(reader, "must be one value, not a list");
    size_t mark = reader->path.length;
    for (size_t i = 0; i < json_array_size(json); i++) {
        buf_printf(&reader->path, "[%zu]", i);
        if (read_value(reader, message, field, json_array_get(json, i)) < 0)
            return -1;
        buf_truncate(&reader->path, mark);
    }
    return 0;
}

static ProtobufCMessage *read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                                      json_t *json)
{
    /* Leaves room for the frame that may carry it on. */
    if (!json_is_object(json) || reader->depth == PB_MAX_DEPTH - 4) {
        refuse(reader, json_is_object(json) ? "is nested too deeply" : "must be an object");
        return NULL;
    }
    ProtobufCMessage *message = pb_create(type, reader->arena);
    size_t mark = reader->path.length;
    reader->depth++;
    for (size_t i = 0; i < type->n_fields; i++) {
        buf_separate(&reader->path, ".");
        buf_puts(&reader->path, type->fields[i].name);
        if (read_field(reader, message, &type->fields[i],
                       json_object_get(json, type->fields[i].name)) < 0)
            return NULL;
        buf_truncate(&reader->path, mark);
    }
    reader->depth--;
    return message;
}

/* The length of the string, number or other single byte at the start of NUL-terminated `text`. */
static size_t token_length(const char *text)
{
    if (*text != '"')
        return MAX(strspn(text, "0123456789+-.eE"), 1);
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] == '"');
}

static void quote_long_integers(const struct buf *text, struct buf *out)
{
    enum { INT64_DIGITS = 19 };
    for (size_t at = 0, length; at < text->length; at += length) {
        const char *token = text->data + at;
        length = token_length(token);
        if (length >= INT64_DIGITS && strspn(token, "0123456789") == length)
            buf_printf(out, "\"%.*s\"", (int)length, token);
        else
            buf_add(out, token, length);
    }
}

/* jansson stops at an integer above INT64_MAX, which a uint64 may hold: RLIM_INFINITY does. */
static json_t *load(const char *text, size_t length, json_error_t *problem)
{
    json_t *json = json_loadb(text, length, JSON_DECODE_ANY, problem);
    if (json || json_error_code(problem) != json_error_numeric_overflow)
        return json;
    AUTO_BUF struct buf original = { 0 };
    AUTO_BUF struct buf quoted = { 0 };
    buf_add(&original, text, length);
    quote_long_integers(&original, &quoted);
    return json_loadb(quoted.data, quoted.length, JSON_DECODE_ANY, problem);
}

/* jansson builds a tree many times the size of its input, so that is measured first. */
static int check_shape(const char *text, size_t length, struct error *err)
{
    enum { MAX_NESTING = 2 * PB_MAX_DEPTH }; /* a list and an object for each level */
    int64_t nesting = 0;
    size_t values = 0;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        in_string ^= c == '"';
        if (in_string) {
            i += c == '\\';
            continue;
        }
        nesting += (c == '[' || c == '{') - (c == ']' || c == '}');
        values += c == '[' || c == '{' || c == ',';
        if (nesting > MAX_NESTING)
            return error_set(err, "the JSON is nested too deeply: more than %d levels",
                             MAX_NESTING);
        if (values > PB_MAX_FIELDS)
            return error_set(err, "the JSON has more than %d values", PB_MAX_FIELDS);
    }
    return 0;
}

void *json_read_message(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                        struct arena *arena, struct error *err)
{
    if (check_shape(text, length, err) < 0)
        return NULL;
    json_error_t problem;
    json_t *json = load(text, length, &problem);
    if (!json) {
        /* jansson goes on to quote the input, which may be a secret. */
        char *quotation = strstr(problem.text, " near ");
        if (quotation)
            *quotation = '\0';
        error_set(err, "not valid JSON at line %d, column %d: %s", problem.line, problem.column,
                  problem.text);
        return NULL;
    }
    struct reader reader = { .arena = arena, .err = err };
    ProtobufCMessage *message = read_message(&reader, type, json);
    buf_free(&reader.path);
    json_decref(json);
    return message;
}
