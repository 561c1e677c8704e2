#include "tests/fuzz/generator.h"

#include <math.h>

#include "common/base/text.h"

enum { MAX_DEPTH = 8, MAX_REPEATS = 3, LONG_TEXT_LETTERS = 300 };

static const char *const TEXTS[] = { "a",     "b",    "a/b", "*",     "",      "cpus", "mem",
                                     "ports", "disk", "..",  "alice", "host0", "root", "/mnt" };
static const int64_t INTEGERS[] = { 1, 0, 2, 1000, 31000, 1000000000, -1, INT64_MAX, INT64_MIN };
static const double NUMBERS[] = { 1, 0, 0.5, 64, 0.0001, 1e11, 1e300, -1, INFINITY, NAN };

size_t choose(struct inventor *inventor, size_t choices)
{
    if (!inventor->left)
        return 0;
    inventor->left--;
    return *inventor->data++ % choices;
}

static struct memory *memory_of(struct inventor *inventor, const void *key, bool is_text)
{
    struct memory *memory = inventor->memories;
    for (; memory->key && memory < &inventor->memories[REMEMBERED_TYPES - 1]; memory++) {
        bool matches =
            is_text ? memory->is_text && text_equal(memory->key, key) : memory->key == key;
        if (matches)
            break;
    }
    return memory;
}

static void remember(struct inventor *inventor, const void *key, bool is_text, const void *item)
{
    struct memory *memory = memory_of(inventor, key, is_text);
    if (memory == &inventor->memories[REMEMBERED_TYPES - 1])
        return;
    memory->key = key;
    memory->is_text = is_text;
    memory->items[memory->count++ % REMEMBERED_OF_EACH] = item;
}

static void *pick_from(struct inventor *inventor, const struct memory *memory)
{
    if (!memory->count)
        return NULL;
    size_t age = choose(inventor, MIN(memory->count, (size_t)REMEMBERED_OF_EACH));
    return BORROW(memory->items[(memory->count - 1 - age) % REMEMBERED_OF_EACH]);
}

void overhear(struct inventor *inventor, const void *message)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    remember(inventor, type, false, message);
    for (size_t index = 0; index < type->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &type->fields[index];
        for (size_t i = 0; i < pb_count(message, field); i++) {
            void **place = pb_value(message, field, i);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                overhear(inventor, *place);
            else if (field->type == PROTOBUF_C_TYPE_STRING)
                remember(inventor, field->name, true, *place);
        }
    }
}

void *recall(struct inventor *inventor, const ProtobufCMessageDescriptor *type)
{
    return pick_from(inventor, memory_of(inventor, type, false));
}

/* Returns a text of multi-byte letters, so that a cut is likely to fall within one. */
static const char *long_text(struct inventor *inventor)
{
    AUTO_BUF struct buf text = { 0 };
    buf_add(&text, "ab", choose(inventor, 3));
    for (size_t i = 0; i < LONG_TEXT_LETTERS; i++)
        buf_puts(&text, "\u20ac");
    return arena_strdup(&inventor->arena, text.data);
}

static const char *invent_text(struct inventor *inventor, const char *name)
{
    const char *const sources[] = { name, "value", "hostname", "run_id", NULL };
    const char *source = PICK(inventor, sources);
    const char *heard = source ? pick_from(inventor, memory_of(inventor, source, true)) : NULL;
    if (heard)
        return heard;
    size_t index = choose(inventor, COUNT_OF(TEXTS) + 1);
    return index < COUNT_OF(TEXTS) ? TEXTS[index] : long_text(inventor);
}

static void fill(struct inventor *inventor, ProtobufCMessage *message, int depth);

static void *invent_message(struct inventor *inventor, const ProtobufCMessageDescriptor *type,
                            int depth)
{
    size_t way = choose(inventor, 4);
    void *message = way < 3 ? recall(inventor, type) : NULL;
    if (message && way < 2)
        return message;
    message = message ? arena_copy(&inventor->arena, message, type->sizeof_message)
                      : pb_create(type, &inventor->arena);
    fill(inventor, message, depth);
    return message;
}

static void add_value(struct inventor *inventor, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, int depth)
{
    static uint8_t bytes[16];
    const ProtobufCEnumDescriptor *options = field->descriptor;
    void *place = pb_add(message, field, &inventor->arena);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)place = invent_message(inventor, field->descriptor, depth + 1);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)place = invent_text(inventor, field->name);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)place =
            (ProtobufCBinaryData){ sizeof(bytes) - choose(inventor, sizeof(bytes) + 1), bytes };
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)place = options->values[choose(inventor, options->n_values)].value;
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)place = !choose(inventor, 2);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)place = PICK(inventor, NUMBERS);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_SINT64:
        *(int64_t *)place = PICK(inventor, INTEGERS);
        break;
    default:
        *(uint32_t *)place = (uint32_t)PICK(inventor, INTEGERS);
    }
}

static void fill(struct inventor *inventor, ProtobufCMessage *message, int depth)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (size_t index = 0; index < type->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &type->fields[index];
        size_t wanted = 0;
        if (field->label == PROTOBUF_C_LABEL_REQUIRED) {
            bool is_pointer =
                field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
            bool is_missing = is_pointer ? !pb_count(message, field) : depth > 0;
            wanted = is_missing ? 1 : 0;
        } else if (depth < MAX_DEPTH && !pb_count(message, field) && choose(inventor, 4) == 3) {
            wanted =
                field->label == PROTOBUF_C_LABEL_REPEATED ? 1 + choose(inventor, MAX_REPEATS) : 1;
        }
        while (wanted--)
            add_value(inventor, message, field, depth);
    }
}

void invent_field(struct inventor *inventor, void *message, const ProtobufCFieldDescriptor *field)
{
    add_value(inventor, message, field, 0);
}

void embellish(struct inventor *inventor, void *message)
{
    fill(inventor, message, 0);
}
