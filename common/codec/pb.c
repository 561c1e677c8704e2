#include "common/codec/pb.h"

static void *allocate(void *arena, size_t size)
{
    return arena ? arena_alloc(arena, size) : xmalloc(size);
}

static void release(void *arena, void *memory)
{
    if (!arena)
        free(memory);
}

void pb_pack(const void *message, struct buf *out)
{
    protobuf_c_message_pack(message, buf_extend(out, protobuf_c_message_get_packed_size(message)));
}

void *pb_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                struct arena *arena)
{
    ProtobufCAllocator allocator = { .alloc = allocate, .free = release, .allocator_data = arena };
    return protobuf_c_message_unpack(type, &allocator, length, data);
}

void *pb_clone(const void *message, struct arena *arena)
{
    if (!message)
        return NULL;
    AUTO_BUF struct buf packed = { 0 };
    pb_pack(message, &packed);
    return pb_unpack(((const ProtobufCMessage *)message)->descriptor, packed.data, packed.length,
                     arena);
}

struct pb_packed {
    const ProtobufCMessageDescriptor *type;
    size_t length;
    uint8_t bytes[];
};

struct pb_packed *pb_keep(const void *message)
{
    struct pb_packed *packed =
        xmalloc(sizeof(*packed) + protobuf_c_message_get_packed_size(message));
    packed->type = ((const ProtobufCMessage *)message)->descriptor;
    packed->length = protobuf_c_message_pack(message, packed->bytes);
    return packed;
}

void *pb_open(const struct pb_packed *packed, struct arena *arena)
{
    return pb_unpack(packed->type, packed->bytes, packed->length, arena);
}

void pb_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

static void *member(const ProtobufCMessage *message, size_t offset)
{
    return (char *)message + offset;
}

static void each_string(ProtobufCMessage *message, void (*visit)(char **slot))
{
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        if (message->descriptor->fields[i].type == PROTOBUF_C_TYPE_STRING)
            visit(member(message, message->descriptor->fields[i].offset));
    }
}

static void own_string(char **slot)
{
    *slot = xstrdup(*slot);
}

static void free_string(char **slot)
{
    replace_string(slot, NULL);
}

void pb_own_strings(void *message)
{
    each_string(message, own_string);
}

void pb_free_strings(void *message)
{
    each_string(message, free_string);
}

size_t pb_value_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

size_t pb_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *quantifier = member(message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    if (field->quantifier_offset)
        return *(const protobuf_c_boolean *)quantifier != 0;
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
        return 1;
    const void *pointer = *(void **)member(message, field->offset);
    return pointer && pointer != field->default_value;
}

void *pb_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t index)
{
    void *place = member(message, field->offset);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return place;
    return *(char **)place + index * pb_value_size(field->type);
}

void *pb_add(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, struct arena *arena)
{
    void *quantifier = member(message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        size_t *count = quantifier;
        void **array = member(message, field->offset);
        *array = arena_grow(arena, *array, *count, pb_value_size(field->type));
        (*count)++;
        return pb_value(message, field, *count - 1);
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)quantifier = field->id;
    else if (field->quantifier_offset)
        *(protobuf_c_boolean *)quantifier = true;
    return pb_value(message, field, 0);
}

ProtobufCMessage *pb_create(const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    ProtobufCMessage *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

const char *pb_enum_name(const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    return value ? value->name : "UNKNOWN";
}
