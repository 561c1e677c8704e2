/* Tests that pb_decode refuses damaged and costly protobuf, and names the field. */
#include "common/codec/json.h"
#include "tests/unit/unit.h"

enum { MAX_FIELDS = 100000 };

static const char *decode(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                          size_t max_fields)
{
    struct error err;
    const void *message = pb_decode(type, data, length, max_fields, &scratch, &err);
    return message ? as_json(message) : failure(&err);
}

static const struct {
    const char *name;
    const ProtobufCMessageDescriptor *type;
    const char *data;
    size_t length;
    const char *want;
} cases[] = {
    { "nothing", Frame_DESCRIPTOR, NULL, 0, "{}" },
    { "an unknown field", TaskID_DESCRIPTOR, BYTES("\x0a\x01x\x78\x01"), "{'value':'x'}" },
    { "a missing field", Frame_DESCRIPTOR, BYTES("\x12\x02\x08\x01"),
      "!hello.max_version is required but missing" },
    { "a missing field in a list", SchedulerCall_DESCRIPTOR,
      BYTES("\x22\x06\x0a\x02\x0a\x00\x0a\x00"), "!accept.offer_ids[1].value is required" },
    { "bad UTF-8", TaskID_DESCRIPTOR, BYTES("\x0a\x01\xff"), "!value is not valid UTF-8" },
    { "a NUL", TaskID_DESCRIPTOR, BYTES("\x0a\x02x\0"), "!holds a NUL" },
    { "any bytes as bytes", UUID_DESCRIPTOR, BYTES("\x0a\x02\xff\0"), "{'value':'/wA='}" },
    { "an unknown optional enum", SchedulerCall_DESCRIPTOR, BYTES("\x10\x63"), "{}" },
    { "an unknown enum with a default", EnvironmentVariable_DESCRIPTOR, BYTES("\x0a\x00\x18\x63"),
      "{'name':'','type':'VALUE'}" },
    { "an unknown required enum", RunState_DESCRIPTOR, BYTES("\x08\x63"), "!state is required" },
    { "an unknown enum in a list", CapabilityInfo_DESCRIPTOR, BYTES("\x08\x63\x08\xe8\x07"),
      "{'capabilities':['CHOWN']}" },
    { "an unknown enum in a packed list", CapabilityInfo_DESCRIPTOR, BYTES("\x0a\x03\x63\xe8\x07"),
      "{'capabilities':['CHOWN']}" },
    { "an unknown enum in a oneof", SchedulerAttributeConstraintSelector_DESCRIPTOR,
      BYTES("\x08\x63"), "{}" },
    { "two members of a oneof", Frame_DESCRIPTOR, BYTES("\x42\x00\x4a\x00"), "{'pong':{}}" },
    { "a number for a string", TaskID_DESCRIPTOR, BYTES("\x08\x01"), "!value has the wrong wire" },
    { "a string for a number", Frame_DESCRIPTOR, BYTES("\x0a\x00"), "!request has the wrong wire" },
    { "a float for a double", Filters_DESCRIPTOR, BYTES("\x0d\0\0\0\0"), "!the wrong wire type" },
    { "a message twice", Frame_DESCRIPTOR, BYTES("\x42\x00\x42\x00"), "!ping is given twice" },
    { "cut short", TaskID_DESCRIPTOR, BYTES("\x0a\x05x"), "!the message is not valid protobuf" },
    { "field number 0", Frame_DESCRIPTOR, BYTES("\0\0"), "!not valid protobuf" },
    { "a group", Frame_DESCRIPTOR, BYTES("\x7b\x7c"), "!not valid protobuf" },
    { "an endless number", Frame_DESCRIPTOR,
      BYTES("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "!not valid protobuf" },
};

TEST_ROWS(decoding_names_what_it_refuses, cases)
{
    expect_outcome(cases[_i].name,
                   decode(cases[_i].type, cases[_i].data, cases[_i].length, MAX_FIELDS),
                   with_double_quotes(cases[_i].want));
}

TEST(fields_are_counted_at_every_level)
{
    const char *three = "\x08\x01\x32\x03\x0a\x01x";
    REQUIRE(*decode(Frame_DESCRIPTOR, three, strlen(three), 3) == '{');
    expect_outcome("3", decode(Frame_DESCRIPTOR, three, strlen(three), 2), "!more than 2 fields");
}

TEST(each_number_in_a_packed_list_counts_as_a_field)
{
    const char *two = "\x0a\x04\xe8\x07\xe9\x07";
    REQUIRE(*decode(CapabilityInfo_DESCRIPTOR, two, strlen(two), 2) == '{');
    expect_outcome("2", decode(CapabilityInfo_DESCRIPTOR, two, strlen(two), 1), "!more than 1");
}

static const struct {
    const char *name;
    const ProtobufCMessageDescriptor *type;
    const char *field;
} costly[] = {
    { "empty messages", SchedulerCallAccept_DESCRIPTOR, "\x12\x02\x08\x01" },
    { "short strings", CommandInfo_DESCRIPTOR, "\x3a\x01x" },
    { "unknown fields", CommandInfo_DESCRIPTOR, "\xf8\x07\x01" },
    { "labels", Labels_DESCRIPTOR, "\x0a\x03\x0a\x01k" },
};

TEST_ROWS(the_limit_on_overhead_is_close_to_what_unpacking_takes, costly)
{
    const char *data = repeated(costly[_i].field, 70000);
    AUTO_ARENA struct arena arena = { 0 };
    struct error err;
    REQUIRE_OK(pb_decode(costly[_i].type, data, strlen(data), PB_MAX_FIELDS, &arena, &err), err);
    size_t taken = arena.size - arena.left;
    REQUIRE(!pb_decode_within(costly[_i].type, data, strlen(data), taken / 100 * 97, &arena, &err));
    REQUIRE(strstr(err.text, "too many parts") && arena.size - arena.left == taken);
    REQUIRE_OK(
        pb_decode_within(costly[_i].type, data, strlen(data), taken / 100 * 103, &arena, &err),
        err);
}

TEST(nesting_is_limited)
{
    ContainerID *id = NULL;
    for (int depth = 1; depth <= PB_MAX_DEPTH + 1; depth++) {
        id = ARENA_MSG(&scratch, ContainerID, .value = "x", .parent = id);
        AUTO_BUF struct buf packed = { 0 };
        pb_pack(id, &packed);
        expect_outcome("id", decode(ContainerID_DESCRIPTOR, packed.data, packed.length, MAX_FIELDS),
                       depth <= PB_MAX_DEPTH ? as_json(id) : "!is nested too deeply");
    }
}

static void expect_sound_if_accepted(const char *data, size_t length)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *exact = xmemdup(data, length); /* so that a sanitizer sees an overrun */
    struct error err;
    const Frame *frame = pb_decode(Frame_DESCRIPTOR, exact, length, MAX_FIELDS, &arena, &err);
    if (!frame)
        return;
    REQUIRE(protobuf_c_message_check(&frame->base));
    AUTO_BUF struct buf packed = { 0 };
    pb_pack(frame, &packed);
    const Frame *again =
        pb_decode(Frame_DESCRIPTOR, packed.data, packed.length, MAX_FIELDS, &arena, &err);
    REQUIRE_OK(again, err);
    REQUIRE(same_message(frame, again));
}

TEST_SEEDS(a_damaged_frame_is_refused_or_sound)
{
    struct rng rng = SEEDED;
    for (int round = 0; round < 200; round++) {
        const Frame *frame = random_message(Frame_DESCRIPTOR, &rng, 5);
        AUTO_BUF struct buf packed = { 0 };
        pb_pack(frame, &packed);
        expect_outcome("frame", decode(Frame_DESCRIPTOR, packed.data, packed.length, MAX_FIELDS),
                       as_json(frame));
        for (int damage = 0; damage < 40 && packed.length; damage++) {
            char *byte = &packed.data[rng_below(&rng, packed.length)];
            char before = *byte;
            *byte = (char)(damage % 2 ? rng_next(&rng) : (uint8_t)before ^ 1U << damage / 2 % 8);
            expect_sound_if_accepted(packed.data, packed.length);
            *byte = before;
            expect_sound_if_accepted(packed.data, rng_below(&rng, packed.length));
        }
    }
}

static bool is_handled(const ProtobufCFieldDescriptor *field)
{
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return !json_is_map(field) || entry->fields[0].type == PROTOBUF_C_TYPE_STRING;
    case PROTOBUF_C_TYPE_DOUBLE: /* pb_decode would refuse a packed list of them */
        return field->label != PROTOBUF_C_LABEL_REPEATED;
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_BOOL:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
        return true;
    default:
        return false;
    }
}

TEST(every_message_is_within_what_the_codecs_handle)
{
    static const ProtobufCMessageDescriptor *const types[] = { ALL_DESCRIPTORS };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        ck_assert_msg(types[i]->n_fields <= PB_MAX_DECLARED_FIELDS, "%s", types[i]->name);
        for (size_t j = 0; j < types[i]->n_fields; j++)
            ck_assert_msg(is_handled(&types[i]->fields[j]), "%s.%s", types[i]->name,
                          types[i]->fields[j].name);
    }
}
