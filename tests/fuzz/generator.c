#include "tests/fuzz/generator.h"

#include <math.h>

#include "common/base/text.h"

enum { MAX_DEPTH = 8, MAX_REPEATS = 3, LONG_TEXT_LETTERS = 300 };

static const char *const TEXTS[] = { "a",     "b",    "a/b", "*",     "",      "cpus", "mem",
                                     "ports", "disk", "..",  "alice", "host0", "root", "/mnt" };
static const int64_t INTEGERS[] = { 1, 0, 2, 1000, 31000, 1000000000, -1, INT64_MAX, INT64_MIN };
static const double NUMBERS[] = { 1, 0, 0.5, 64, 0.0001, 1e11, 1e300, -1, INFINITY, NAN };

size_t generator_choose(struct generator *generator, size_t choices)
{
    if (!generator->left)
        return 0;
    generator->left--;
    return *generator->data++ % choices;
}

static struct memory *memory_of(struct generator *generator, const void *key, bool is_text)
{
    struct memory *memory = generator->memories;
    for (; memory->key && memory < &generator->memories[REMEMBERED_TYPES - 1]; memory++) {
        bool matches =
            is_text ? memory->is_text && text_equal(memory->key, key) : memory->key == key;
        if (matches)
            break;
    }
    return memory;
}

static void remember(struct generator *generator, const void *key, bool is_text, const void *item)
{
    struct memory *memory = memory_of(generator, key, is_text);
    if (memory == &generator->memories[REMEMBERED_TYPES - 1])
        return;
    memory->key = key;
    memory->is_text = is_text;
    memory->items[memory->count++ % REMEMBERED_OF_EACH] = item;
}

static void *pick_from(struct generator *generator, const struct memory *memory)
{
    if (!memory->count)
        return NULL;
    size_t age = generator_choose(generator, MIN(memory->count, (size_t)REMEMBERED_OF_EACH));
    return BORROW(memory->items[(memory->count - 1 - age) % REMEMBERED_OF_EACH]);
}

void generator_observe(struct generator *generator, const void *message)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    remember(generator, type, false, message);
    for (size_t index = 0; index < type->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &type->fields[index];
        for (size_t i = 0; i < pb_count(message, field); i++) {
            void **place = pb_value(message, field, i);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                generator_observe(generator, *place);
            else if (field->type == PROTOBUF_C_TYPE_STRING)
                remember(generator, field->name, true, *place);
        }
    }
}

void *generator_recall(struct generator *generator, const ProtobufCMessageDescriptor *type)
{
    return pick_from(generator, memory_of(generator, type, false));
}

/* Returns a text of multi-byte letters, so that a cut is likely to fall within one. */
static const char *long_text(struct generator *generator)
{
    AUTO_BUF struct buf text = { 0 };
    buf_add(&text, "ab", generator_choose(generator, 3));
    for (size_t i = 0; i < LONG_TEXT_LETTERS; i++)
        buf_puts(&text, "\u20ac");
    return arena_strdup(&generator->arena, text.data);
}

static const char *generate_text(struct generator *generator, const char *name)
{
    const char *const sources[] = { name, "value", "hostname", "run_id", NULL };
    const char *source = PICK(generator, sources);
    const char *observed = source ? pick_from(generator, memory_of(generator, source, true)) : NULL;
    if (observed)
        return observed;
    size_t index = generator_choose(generator, COUNT_OF(TEXTS) + 1);
    return index < COUNT_OF(TEXTS) ? TEXTS[index] : long_text(generator);
}

static void fill(struct generator *generator, ProtobufCMessage *message, int depth);

static void *generate_message(struct generator *generator, const ProtobufCMessageDescriptor *type,
                              int depth)
{
    size_t way = generator_choose(generator, 4);
    void *message = way < 3 ? generator_recall(generator, type) : NULL;
    if (message && way < 2)
        return message;
    message = message ? arena_copy(&generator->arena, message, type->sizeof_message)
                      : pb_create(type, &generator->arena);
    fill(generator, message, depth);
    return message;
}

static void add_value(struct generator *generator, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field, int depth)
{
    static uint8_t bytes[16];
    const ProtobufCEnumDescriptor *options = field->descriptor;
    void *place = pb_add(message, field, &generator->arena);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)place = generate_message(generator, field->descriptor, depth + 1);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)place = generate_text(generator, field->name);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)place =
            (ProtobufCBinaryData){ sizeof(bytes) - generator_choose(generator, sizeof(bytes) + 1),
                                   bytes };
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)place = options->values[generator_choose(generator, options->n_values)].value;
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)place = !generator_choose(generator, 2);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)place = PICK(generator, NUMBERS);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_SINT64:
        *(int64_t *)place = PICK(generator, INTEGERS);
        break;
    default:
        *(uint32_t *)place = (uint32_t)PICK(generator, INTEGERS);
    }
}

static void fill(struct generator *generator, ProtobufCMessage *message, int depth)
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
        } else if (depth < MAX_DEPTH && !pb_count(message, field) &&
                   generator_choose(generator, 4) == 3) {
            wanted = field->label == PROTOBUF_C_LABEL_REPEATED
                         ? 1 + generator_choose(generator, MAX_REPEATS)
                         : 1;
        }
        while (wanted--)
            add_value(generator, message, field, depth);
    }
}

void generator_add_field(struct generator *generator, void *message,
                         const ProtobufCFieldDescriptor *field)
{
    add_value(generator, message, field, 0);
}

void generator_fill(struct generator *generator, void *message)
{
    fill(generator, message, 0);
}
