/* Makes random messages of any type from the descriptors, and compares messages, for other
 * tests. */
#include <math.h>

#include "common/codec/json.h"
#include "tests/unit/unit.h"

#define PICK(rng, choices) ((choices)[rng_below(rng, COUNT_OF(choices))])

static const char *const texts[] = { "", "a", "\"\\/'", "\n\t\x01\x7f", "é€😀", "007", "null" };
static const double reals[] = { 0, 1, -2.5, 0.1, 1.0 / 3, 1e21, 5e-324, INFINITY, -INFINITY };
static const uint64_t integers[] = {
    0, 1, INT32_MAX, 1ULL << 31, (1ULL << 53) + 1, INT64_MAX, 1ULL << 63, UINT64_MAX,
};

static void fill_value(const ProtobufCFieldDescriptor *field, void *place, struct rng *rng,
                       int depth)
{
    const ProtobufCEnumDescriptor *choices = field->descriptor;
    uint64_t bits = rng_next(rng);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)place = random_message(field->descriptor, rng, depth - 1);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)place = PICK(rng, texts);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)place =
            (ProtobufCBinaryData){ bits % 9, arena_copy(&scratch, &bits, sizeof(bits)) };
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)place = choices->values[bits % choices->n_values].value;
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)place = bits % 2 == 1;
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)place = PICK(rng, reals);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)place = PICK(rng, integers);
        break;
    default:
        *(uint32_t *)place = (uint32_t)PICK(rng, integers);
    }
}

static uint64_t count_for(const ProtobufCFieldDescriptor *field, struct rng *rng, int depth)
{
    if (field->label == PROTOBUF_C_LABEL_REQUIRED || field->default_value)
        return 1;
    if (depth <= 0)
        return 0;
    /* A map gets one entry at most, so that no key repeats. */
    return rng_below(rng, field->label == PROTOBUF_C_LABEL_REPEATED && !json_is_map(field) ? 3 : 2);
}

void *random_message(const ProtobufCMessageDescriptor *type, struct rng *rng, int depth)
{
    ProtobufCMessage *message = pb_create(type, &scratch);
    bool is_map_entry = strstr(type->short_name, "Entry") != NULL;
    uint64_t chosen_member = rng_below(rng, type->n_fields);
    for (size_t i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        uint64_t count = is_map_entry ? 1 : count_for(field, rng, depth);
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            count = i == chosen_member;
        while (count--)
            fill_value(field, pb_add(message, field, &scratch), rng, depth);
    }
    return message;
}

const char *as_json(const void *message)
{
    AUTO_BUF struct buf out = { 0 };
    json_write_message(&out, message, NULL);
    return arena_strdup(&scratch, buf_text(&out));
}

bool same_message(const void *a, const void *b)
{
    AUTO_BUF struct buf left = { 0 };
    AUTO_BUF struct buf right = { 0 };
    pb_pack(a, &left);
    pb_pack(b, &right);
    return left.length == right.length && memcmp(left.data, right.data, left.length) == 0;
}

const char *with_double_quotes(const char *json)
{
    char *copy = arena_strdup(&scratch, json);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return copy;
}

void *from_json(const ProtobufCMessageDescriptor *type, const char *json)
{
    struct error err;
    json = with_double_quotes(json);
    void *message = json_read_message(type, json, strlen(json), &scratch, &err);
    REQUIRE_OK(message, err);
    return message;
}
