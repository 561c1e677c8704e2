/* Writes a message of any type as JSON, from its descriptor, and the pieces of other shapes. /state
 * is written through here, so the usual strings and numbers have fast paths. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/codec/base64.h"
#include "common/codec/json.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

static void write_escaped(struct buf *out, uint32_t code)
{
    if (code == '"' || code == '\\')
        buf_printf(out, "\\%c", (char)code);
    else if (code == '\n')
        buf_puts(out, "\\n");
    else if (code < 0x10000)
        buf_printf(out, "\\u%04x", code);
    else
        buf_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
}

static bool is_plain(char c)
{
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

static void write_escaped_string(struct buf *out, const char *text)
{
    buf_putc(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        size_t size = 0;
        uint32_t code;
        while (is_plain(text[size]))
            size++;
        if (size) {
            buf_add(out, text, size);
        } else {
            size = utf8_decode(text, (size_t)(end - text), &code);
            write_escaped(out, size ? code : REPLACEMENT_CHARACTER);
        }
        text += MAX(size, 1);
    }
    buf_putc(out, '"');
}

/* Writes a string, and then `after` unless that is NUL. Nearly all strings need no escape, and
 * /state has tens of millions. */
static void write_string(struct buf *out, const char *text, char after)
{
    size_t after_length = after ? 1 : 0;
    size_t length = 0;
    while (is_plain(text[length]))
        length++;
    if (text[length]) {
        write_escaped_string(out, text);
        buf_add(out, &after, after_length);
        return;
    }
    char *at = buf_extend(out, length + 2 + after_length);
    *at++ = '"';
    at = mempcpy(at, text, length);
    *at++ = '"';
    *at = after;
}

void json_write_string(struct buf *out, const char *text)
{
    write_string(out, text, '\0');
}

/* Nearly all of our numbers are whole thousandths, and printf is slow. */
static void write_thousandths(struct buf *out, uint64_t count)
{
    char text[sizeof("18446744073709551.615")];
    char *end = text + sizeof(text);
    char *at = end;
    for (int digits = 0; count || digits < 4; digits++, count /= 10) {
        if (digits == 3)
            *--at = '.';
        *--at = (char)('0' + count % 10);
    }
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    buf_add(out, at, (size_t)(end - at));
}

static void write_double(struct buf *out, double value)
{
    if (isnan(value)) {
        buf_puts(out, "\"NaN\"");
        return;
    }
    if (isinf(value)) {
        buf_puts(out, value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    if (!signbit(value) && value < 1e12 && round(value * 1000) / 1000 == value) {
        write_thousandths(out, (uint64_t)llround(value * 1000));
        return;
    }
    /* Find the fewest digits that read back as the same number. */
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buf_puts(out, text);
    if (!strpbrk(text, ".e"))
        buf_puts(out, ".0");
}

static void write_bytes(struct buf *out, const ProtobufCBinaryData *bytes)
{
    buf_putc(out, '"');
    base64_encode(out, bytes->data, bytes->len);
    buf_putc(out, '"');
}

static void write_value(struct buf *out, const ProtobufCFieldDescriptor *field, const void *value,
                        const struct json_style *style)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        json_write_message(out, *(void *const *)value, style);
        break;
    case PROTOBUF_C_TYPE_STRING:
        json_write_string(out, text_or(*(const char *const *)value, ""));
        break;
    case PROTOBUF_C_TYPE_BYTES:
        write_bytes(out, value);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        json_write_string(out, pb_enum_name(field->descriptor, *(const int *)value));
        break;
    case PROTOBUF_C_TYPE_BOOL:
        buf_puts(out, *(const protobuf_c_boolean *)value ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_double(out, *(const double *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
        buf_printf(out, "%" PRId64, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        buf_printf(out, "%" PRIu64, *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        buf_printf(out, "%" PRIu32, *(const uint32_t *)value);
        break;
    default:
        buf_printf(out, "%" PRId32, *(const int32_t *)value);
    }
}

bool json_is_map(const ProtobufCFieldDescriptor *field)
{
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->label != PROTOBUF_C_LABEL_REPEATED)
        return false;
    /* protobuf-c drops the option that says so, but protoc names these types itself. */
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    size_t length = strlen(entry->name);
    return entry->n_fields == 2 && text_equal(entry->name + length - strlen("Entry"), "Entry");
}

static void write_map_entry(struct buf *out, const ProtobufCMessage *entry,
                            const struct json_style *style)
{
    const ProtobufCFieldDescriptor *fields = entry->descriptor->fields;
    write_value(out, &fields[0], pb_value(entry, &fields[0], 0), style);
    buf_putc(out, ':');
    write_value(out, &fields[1], pb_value(entry, &fields[1], 0), style);
}

static void write_list(struct buf *out, const ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, const struct json_style *style)
{
    bool is_map = json_is_map(field);
    buf_putc(out, is_map ? '{' : '[');
    for (size_t i = 0; i < pb_count(message, field); i++) {
        if (i)
            buf_putc(out, ',');
        if (is_map)
            write_map_entry(out, *(ProtobufCMessage **)pb_value(message, field, i), style);
        else
            write_value(out, field, pb_value(message, field, i), style);
    }
    buf_putc(out, is_map ? '}' : ']');
}

static void write_field(struct buf *out, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field, const struct json_style *style)
{
    if (style->write_field && style->write_field(out, message, field))
        return;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        write_list(out, message, field, style);
    else if (pb_count(message, field))
        write_value(out, field, pb_value(message, field, 0), style);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        json_write_string(out, field->default_value);
    else
        write_value(out, field, field->default_value, style);
}

/* Mesos writes an unset field that has a declared default, unless that is the old `role`. */
static bool is_written(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                       const struct json_style *style)
{
    if (pb_count(message, field))
        return true;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return style->keep_empty_lists;
    return field->default_value && !text_equal(field->name, "role");
}

void json_write_message(struct buf *out, const void *message, const struct json_style *style)
{
    static const struct json_style mesos_style = { 0 };
    const ProtobufCMessage *base = message;
    style = style ? style : &mesos_style;
    const char *separator = "\"";
    buf_putc(out, '{');
    for (size_t i = 0; base && i < base->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &base->descriptor->fields[i];
        if (!is_written(base, field, style))
            continue;
        buf_puts(out, separator);
        buf_puts(out, field->name);
        buf_puts(out, "\":");
        write_field(out, base, field, style);
        separator = ",\"";
    }
    buf_putc(out, '}');
}

void json_key(struct buf *out, const char *key)
{
    char last = (char)(out->length ? out->data[out->length - 1] : '{');
    if (last != '{' && last != '[' && last != '(' && last != ':')
        buf_putc(out, ',');
    if (key)
        write_string(out, key, ':');
}

void json_raw(struct buf *out, const char *key, const char *json)
{
    json_key(out, key);
    buf_puts(out, json);
}

void json_text(struct buf *out, const char *key, const char *text)
{
    if (!text)
        return;
    json_key(out, key);
    json_write_string(out, text);
}

void json_number(struct buf *out, const char *key, double number)
{
    json_key(out, key);
    write_double(out, number);
}

void json_int64(struct buf *out, const char *key, int64_t number)
{
    json_key(out, key);
    buf_printf(out, "%" PRId64, number);
}

void json_bool(struct buf *out, const char *key, bool flag)
{
    json_raw(out, key, flag ? "true" : "false");
}

void json_message(struct buf *out, const char *key, const void *message)
{
    if (!message)
        return;
    json_key(out, key);
    json_write_message(out, message, NULL);
}
