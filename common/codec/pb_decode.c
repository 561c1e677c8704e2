/* Checks protobuf from outside before protobuf-c unpacks it. protobuf-c recurses without limit,
 * takes any bytes as a string, keeps unknown enum numbers, and does not say why it failed. So the
 * bytes are walked once beforehand. */
#include <assert.h>
#include <errno.h>

#include "common/base/memory_limit.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/pb.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_SIZED = 2, WIRE_FIXED32 = 5 };

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };
/* An arena rounds each allocation up to ALIGNMENT. protobuf-c notes each field of a message before
 * it unpacks any: the first few on its stack, and the rest in tables that double in size. */
enum { ALIGNMENT = 16, NOTE_SIZE = 32, NOTES_ON_THE_STACK = 16 };

struct bytes {
    const uint8_t *at;
    const uint8_t *end;
};

struct wire_field {
    uint64_t number;
    unsigned type;
    uint64_t varint;
    struct bytes body;
};

struct checker {
    struct {
        const ProtobufCFieldDescriptor *field;
        uint32_t index;
    } path[PB_MAX_DEPTH];
    size_t depth;
    size_t fields;
    size_t max_fields;
    size_t overhead;
    size_t max_overhead;
    bool saw_unknown_enum;
    struct error *err;
};

static int refuse(const struct checker *checker, const char *problem)
{
    AUTO_BUF struct buf path = { 0 };
    for (size_t i = 0; i < checker->depth; i++) {
        buf_separate(&path, ".");
        buf_puts(&path, checker->path[i].field->name);
        if (checker->path[i].field->label == PROTOBUF_C_LABEL_REPEATED)
            buf_printf(&path, "[%u]", checker->path[i].index);
    }
    return error_set(checker->err, "%s %s", text_or(buf_text(&path), "the message"), problem);
}

static void enter(struct checker *checker, const ProtobufCFieldDescriptor *field, uint32_t index)
{
    assert(checker->depth < PB_MAX_DEPTH);
    checker->path[checker->depth].field = field;
    checker->path[checker->depth].index = index;
    checker->depth++;
}

static bool read_varint(struct bytes *in, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

static bool read_field(struct bytes *in, struct wire_field *field)
{
    uint64_t tag;
    if (!read_varint(in, &tag))
        return false;
    *field = (struct wire_field){ .number = tag >> 3, .type = tag & 7 };
    if (field->number == 0 || field->number > MAX_FIELD_NUMBER)
        return false;
    if (field->type == WIRE_VARINT)
        return read_varint(in, &field->varint);
    uint64_t length;
    if (field->type == WIRE_FIXED64)
        length = 8;
    else if (field->type == WIRE_FIXED32)
        length = 4;
    else if (field->type != WIRE_SIZED || !read_varint(in, &length))
        return false;
    if (length > (uint64_t)(in->end - in->at))
        return false;
    field->body = (struct bytes){ .at = in->at, .end = in->at + length };
    in->at += length;
    return true;
}

static bool has_right_type(const ProtobufCFieldDescriptor *field, unsigned type)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return type == WIRE_SIZED;
    case PROTOBUF_C_TYPE_DOUBLE:
        return type == WIRE_FIXED64;
    default:
        /* A list of numbers may come packed. */
        return type == WIRE_VARINT ||
               (type == WIRE_SIZED && field->label == PROTOBUF_C_LABEL_REPEATED);
    }
}

static bool is_known_enum(const ProtobufCFieldDescriptor *field, int number)
{
    return protobuf_c_enum_descriptor_get_value(field->descriptor, number) != NULL;
}

/* Each number in a packed list costs as much to hold as one sent alone, so it counts the same. */
static size_t count_values(const ProtobufCFieldDescriptor *field, const struct wire_field *wire)
{
    if (!field || wire->type != WIRE_SIZED || !has_right_type(field, WIRE_VARINT))
        return 1;
    size_t count = 0;
    for (const uint8_t *byte = wire->body.at; byte < wire->body.end; byte++) {
        if (!(*byte & 0x80))
            count++;
    }
    return MAX(count, 1);
}

static size_t overhead_of_values(const ProtobufCFieldDescriptor *field, size_t count, bool is_first)
{
    if (!field)
        return sizeof(ProtobufCMessageUnknownField) + ALIGNMENT + (is_first ? ALIGNMENT : 0);
    size_t overhead = 0;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        overhead = count * pb_value_size(field->type) + (is_first ? ALIGNMENT : 0);
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
        overhead += ALIGNMENT;
    return overhead;
}

static size_t overhead_of_message(const ProtobufCMessageDescriptor *type, size_t fields)
{
    size_t notes = 0;
    for (size_t table = 2 * (size_t)NOTES_ON_THE_STACK; NOTES_ON_THE_STACK + notes < fields;
         table *= 2)
        notes += table;
    return (type->sizeof_message + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + notes * NOTE_SIZE;
}

static int check_message(struct checker *checker, const ProtobufCMessageDescriptor *type,
                         struct bytes in);

static int check_value(struct checker *checker, const ProtobufCFieldDescriptor *field,
                       const struct wire_field *wire)
{
    if (!has_right_type(field, wire->type))
        return refuse(checker, "has the wrong wire type");
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return check_message(checker, field->descriptor, wire->body);
    if (field->type == PROTOBUF_C_TYPE_STRING &&
        !text_is_valid((const char *)wire->body.at, (size_t)(wire->body.end - wire->body.at)))
        return refuse(checker, "is not valid UTF-8, or holds a NUL");
    if (field->type == PROTOBUF_C_TYPE_ENUM &&
        (wire->type == WIRE_SIZED || !is_known_enum(field, (int)wire->varint))) {
        if (field->label == PROTOBUF_C_LABEL_REQUIRED)
            return refuse(checker, "is required, and has a value that this version does not know");
        checker->saw_unknown_enum = true;
    }
    return 0;
}

static int check_required(struct checker *checker, const ProtobufCMessageDescriptor *type,
                          const uint32_t *seen)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        if (type->fields[i].label == PROTOBUF_C_LABEL_REQUIRED && !seen[i]) {
            enter(checker, &type->fields[i], 0);
            return refuse(checker, "is required but missing");
        }
    }
    return 0;
}

static int check_message(struct checker *checker, const ProtobufCMessageDescriptor *type,
                         struct bytes in)
{
    _Static_assert(PB_MAX_DEPTH == 32, "the message below says so");
    if (checker->depth == PB_MAX_DEPTH)
        return refuse(checker, "is nested too deeply: more than 32 levels");
    uint32_t seen[PB_MAX_DECLARED_FIELDS];
    memset(seen, 0, type->n_fields * sizeof(*seen));
    size_t fields = 0;
    uint32_t unknown_fields = 0;
    for (; in.at < in.end; fields++) {
        struct wire_field wire;
        if (!read_field(&in, &wire))
            return refuse(checker, "is not valid protobuf");
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)wire.number);
        size_t count = count_values(field, &wire);
        checker->fields += count;
        if (checker->fields > checker->max_fields)
            return error_set(checker->err, "the message has more than %zu fields",
                             checker->max_fields);
        uint32_t *occurrences = field ? &seen[field - type->fields] : &unknown_fields;
        uint32_t index = *occurrences;
        (*occurrences)++;
        checker->overhead += overhead_of_values(field, count, index == 0);
        if (!field)
            continue;
        enter(checker, field, index);
        /* protobuf-c would merge the two, at a cost that grows with the square of their number. */
        if (index && field->type == PROTOBUF_C_TYPE_MESSAGE &&
            field->label != PROTOBUF_C_LABEL_REPEATED)
            return refuse(checker, "is given twice");
        if (check_value(checker, field, &wire) < 0)
            return -1;
        checker->depth--;
    }
    checker->overhead += overhead_of_message(type, fields);
    return check_required(checker, type, seen);
}

static void drop_unknown_values(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    size_t count = pb_count(message, field);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        int number = *(int *)pb_value(message, field, i);
        if (is_known_enum(field, number))
            *(int *)pb_value(message, field, kept++) = number;
    }
    if (kept == count)
        return;
    void *quantifier = (char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *(size_t *)quantifier = kept;
        return;
    }
    const ProtobufCEnumDescriptor *type = field->descriptor;
    *(protobuf_c_boolean *)quantifier = false;
    *(int *)pb_value(message, field, 0) =
        field->default_value ? *(const int *)field->default_value : type->values[0].value;
}

static void drop_unknown_enums(ProtobufCMessage *message)
{
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type == PROTOBUF_C_TYPE_ENUM)
            drop_unknown_values(message, field);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        for (size_t j = 0; j < pb_count(message, field); j++)
            drop_unknown_enums(*(ProtobufCMessage **)pb_value(message, field, j));
    }
}

int pb_refuse_overhead(size_t max_overhead, struct error *err)
{
    error_set(err,
              "the message has too many parts: beyond their text, they would take more than %s of "
              "memory; send it in several calls",
              format_size((int64_t)max_overhead).text);
    err->sys = ENOMEM;
    return -1;
}

static void *decode(struct checker *checker, const ProtobufCMessageDescriptor *type,
                    const void *data, size_t length, struct arena *arena)
{
    const uint8_t *bytes = length ? data : "";
    if (check_message(checker, type, (struct bytes){ .at = bytes, .end = bytes + length }) < 0)
        return NULL;
    /* The process's limit is read only for a large message, since that takes system calls. */
    if (checker->overhead > PB_MAX_OVERHEAD && checker->max_overhead != SIZE_MAX) {
        size_t room = memory_limit() / 2;
        checker->max_overhead = MIN(checker->max_overhead, room);
    }
    if (checker->overhead > checker->max_overhead) {
        pb_refuse_overhead(checker->max_overhead, checker->err);
        return NULL;
    }
    ProtobufCMessage *message = pb_unpack(type, bytes, length, arena);
    if (!message)
        error_set(checker->err, "the message is not valid protobuf");
    else if (checker->saw_unknown_enum)
        drop_unknown_enums(message);
    return message;
}

void *pb_decode(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                size_t max_fields, struct arena *arena, struct error *err)
{
    struct checker checker = { .max_fields = max_fields, .max_overhead = SIZE_MAX, .err = err };
    if (max_fields != SIZE_MAX)
        checker.max_overhead = MAX(max_fields / PB_MAX_FIELDS, 1) * PB_MAX_OVERHEAD;
    return decode(&checker, type, data, length, arena);
}

void *pb_decode_within(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                       size_t max_overhead, struct arena *arena, struct error *err)
{
    struct checker checker = { .max_fields = PB_MAX_FIELDS,
                               .max_overhead = max_overhead,
                               .err = err };
    return decode(&checker, type, data, length, arena);
}
