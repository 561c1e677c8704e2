/* Tests the JSON codec against Mesos's mapping and against jansson's syntax, and base64. */
#include <jansson.h>

#include "common/codec/base64.h"
#include "common/codec/json.h"
#include "common/codec/json_scan.h"
#include "tests/unit/unit.h"

#define OF(type) type##_DESCRIPTOR

/* Each is read and written again. NULL wants the same text back. */
static const struct {
    const ProtobufCMessageDescriptor *type;
    const char *text, *want;
} cases[] = {
    { OF(SchedulerCallKill), "{'task_id':{'value':'t'},'slave_id':{},'killPolicy':1}",
      "{'task_id':{'value':'t'}}" },
    { OF(UUID), "{'value':'+/8='}" },
    { OF(UUID), "{'value':' +/\\n8'}", "{'value':'+/8='}" },
    { OF(UUID), "{'value':'-_8='}", "!value is not valid base64" },
    { OF(SchedulerCall), "{'type':'TEARDOWN'}" },
    { OF(SchedulerCall), "{'type':2}", "!type must be a string" },
    { OF(SchedulerCall), "{'type':'NEWER'}", "{}" },
    { OF(RunState), "{'state':'NEWER'}", "!state has the unknown value 'NEWER'" },
    { OF(CapabilityInfo), "{'capabilities':['NEWER','KILL']}", "{'capabilities':['KILL']}" },
    { OF(TimeInfo), "{'nanoseconds':-9223372036854775808}" },
    { OF(TimeInfo), "{'nanoseconds':'9007199254740993'}", "{'nanoseconds':9007199254740993}" },
    { OF(TimeInfo), "{'nanoseconds':-1.9}", "{'nanoseconds':-1}" },
    { OF(TimeInfo), "{'nanoseconds':'1e3'}", "{'nanoseconds':1000}" },
    { OF(TimeInfo), "{'nanoseconds':''}", "!must be a whole number" },
    { OF(TimeInfo), "{'nanoseconds':1e30}", "!must be a whole number" },
    { OF(ValueRange), "{'begin':9223372036854775809,'end':18446744073709551615}" },
    { OF(ValueRange), "{'begin':0,'end':18446744073709551616}", "!end must be a whole number" },
    { OF(RateLimit), "{'qps':0.0012345678901234567,'principal':'\\'18446744073709551615',"
                     "'capacity':18446744073709551615}" },
    { OF(Address), "{'port':2147483648}", "!port is out of range" },
    { OF(ValueScalar), "{'value':1}", "{'value':1.0}" },
    { OF(ValueScalar), "{'value':100000000000000000000}", "{'value':1e+20}" },
    { OF(ValueScalar), "{'value':'0.1'}", "{'value':0.1}" },
    { OF(ValueScalar), "{'value':'-Infinity'}" },
    { OF(ValueScalar), "{'value':true}", "!value must be a number" },
    { OF(CommandInfo), "{'shell':'false'}", "{'shell':false}" },
    { OF(CommandInfo), "{'shell':0}", "!shell must be true or false" },
    { OF(TaskID), "{'value':1}", "!value must be a string" },
    { OF(TaskID), "{'value':'é😀\\n\\t'}", "{'value':'\\u00e9\\ud83d\\ude00\\n\\u0009'}" },
    { OF(TaskID), "{'value':'\\u0000'}", "!not valid JSON" },
    { OF(TaskID), "{'value':'\xff'}", "!not valid JSON" },
    { OF(TaskID), "{'value':null}", "!value is required but missing" },
    { OF(TaskID), "{'value':['t']}", "!value must be one value" },
    { OF(TaskID), "{'value':'a','\\u0076alue':'b\\\\'}", "{'value':'b\\\\'}" },
    { OF(TaskID), "{'x':[{'value':']}'},-1e5,[]],'value':'\\ud83d\\ude00'}",
      "{'value':'\\ud83d\\ude00'}" },
    { OF(TaskID), "{'value':'\\ud83d'}", "!not valid JSON" },
    { OF(TaskID), "{'value':'a'} x", "!line 1, column 15: more follows" },
    { OF(TimeInfo), "{'nanoseconds':-9223372036854775809}", "!must be a whole number" },
    { OF(OfferFiltersResourceQuantities), "{'quantities':{'a':{'value':1},'a':{'value':2}}}",
      "{'quantities':{'a':{'value':2.0}}}" },
    { OF(TaskID), "[]", "!the message must be an object" },
    { OF(TaskID), "{\n'value'", "!not valid JSON at line 2" },
    { OF(CommandInfo), "{'value':null,'uris':[],'arguments':[null]}", "{'shell':true}" },
    { OF(CommandInfo), "{'uris':{'value':'u'}}",
      "{'uris':[{'value':'u','extract':true}],'shell':true}" },
    { OF(SchedulerCall), "{'accept':{'offer_ids':[{'value':'o'},{}]}}",
      "!accept.offer_ids[1].value is required but missing" },
    { OF(OfferFiltersResourceQuantities), "{'quantities':{'b':{'value':1.0},'a':{'value':2.0}}}" },
    { OF(OfferFiltersResourceQuantities), "{'quantities':{'a':{}}}", "!quantities[a].value is" },
    { OF(FrameworkInfo), "{'user':'','name':''}",
      "{'user':'','name':'','failover_timeout':0.0,'checkpoint':false}" },
    { OF(Resource), "{'name':'x','type':'SET'}" },
    { OF(Resource), "{'name':'x','type':'SET','role':'*'}" },
};

static const char *reread(const ProtobufCMessageDescriptor *type, const char *text)
{
    struct error err;
    const void *message = json_read_message(type, text, strlen(text), &scratch, &err);
    return message ? as_json(message) : failure(&err);
}

TEST_ROWS(json_follows_the_mesos_mapping, cases)
{
    const char *want = text_or(cases[_i].want, cases[_i].text);
    expect_outcome(cases[_i].text, reread(cases[_i].type, with_double_quotes(cases[_i].text)),
                   *want == '!' ? want : with_double_quotes(want));
}

TEST(deep_json_is_refused)
{
    const char *text =
        arena_printf(&scratch, "%snull%s", repeated("{\"value\":\"x\",\"parent\":", PB_MAX_DEPTH),
                     repeated("}", PB_MAX_DEPTH));
    expect_outcome("ids", reread(ContainerID_DESCRIPTOR, text), "!is nested too deeply");
    expect_outcome("lists", reread(TaskID_DESCRIPTOR, repeated("[", 100000)), "!nested too deeply");
}

TEST(a_syntax_error_does_not_quote_the_input)
{
    const char *got = reread(Credential_DESCRIPTOR, "{\"secret\" \"hunter2\"}");
    REQUIRE(*got == '!' && !strstr(got, "hunter2"));
}

TEST(a_bad_byte_is_written_as_the_replacement_character)
{
    ck_assert_str_eq(as_json(MSG(TaskID, .value = "\xff")), "{\"value\":\"\\ufffd\"}");
}

TEST_SEEDS(every_message_survives_json)
{
    static const ProtobufCMessageDescriptor *const types[] = { ALL_DESCRIPTORS };
    struct rng rng = SEEDED;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const void *message = random_message(types[i], &rng, 4);
        const char *text = as_json(message);
        struct error err;
        const void *read = json_read_message(types[i], text, strlen(text), &scratch, &err);
        REQUIRE_OK(read, err);
        ck_assert_msg(same_message(message, read), "%s: %.900s", types[i]->name, text);
    }
}

static void expect_same_values(struct json_value ours, json_t *theirs)
{
    struct json_value item = { 0 };
    if (json_is_string(theirs)) {
        AUTO_FREE char *text = xmalloc(json_length(ours));
        json_unescape(ours, text);
        REQUIRE(text_equal(text, json_string_value(theirs)));
    } else if (json_is_array(theirs)) {
        for (size_t i = 0; i < json_array_size(theirs); i++) {
            REQUIRE(json_next(ours, &item));
            expect_same_values(item, json_array_get(theirs, i));
        }
        REQUIRE(!json_next(ours, &item));
    }
}

TEST_SEEDS(the_syntax_is_the_same_as_janssons)
{
    static const char *const pieces[] = {
        "[",       "[",       "]",       "]",       "{",  "}",    ",",    ",",   ":",
        "\"",      "\"",      "\"a\":",  "\"]\"",   "\\", "\\\\", "\\\"", "\\n", "\\u00e9",
        "\\u20AC", "\\ud83d", "\\ude00", "\\u0000", "é",  "\xff", "0",    "1",   "-",
        ".",       "e",       "+",       " ",       "\n", "true", "null", "fals"
    };
    static const char *const frames[][2] = {
        { "", "" }, { "[", "]" }, { "[\"", "\"]" }, { "{\"a\":", "}" }
    };
    struct rng rng = SEEDED;
    int valid = 0;
    for (size_t round = 0; round < 40000; round++) {
        AUTO_BUF struct buf text = { 0 };
        buf_puts(&text, frames[round % COUNT_OF(frames)][0]);
        for (uint64_t left = rng_below(&rng, 7); left; left--)
            buf_puts(&text, pieces[rng_below(&rng, COUNT_OF(pieces))]);
        buf_puts(&text, frames[round % COUNT_OF(frames)][1]);
        AUTO_FREE char *exact =
            xmemdup(text.data, text.length); /* so that a sanitizer sees an overrun */
        struct json_value ours;
        struct error err;
        bool is_valid = json_check(exact, text.length, &ours, &err) == 0;
        json_t *theirs = json_loadb(exact, text.length, JSON_DECODE_ANY, NULL);
        if (is_valid != (theirs != NULL))
            ck_abort_msg("they disagree on %s", buf_text(&text));
        expect_same_values(ours, theirs);
        json_decref(theirs);
        valid += is_valid;
    }
    REQUIRE(valid > 4000);
}

/* From RFC 4648. */
static const char *const encodings[][2] = {
    { "", "" },           { "f", "Zg==" },          { "fo", "Zm8=" },
    { "foo", "Zm9v" },    { "foobar", "Zm9vYmFy" }, { NULL, "Z" },
    { NULL, "Zg==Zg==" }, { NULL, "Zg!" },
};

TEST_ROWS(base64_is_the_standard_one, encodings)
{
    const char *plain = encodings[_i][0];
    const char *coded = encodings[_i][1];
    uint8_t decoded[16] = { 0 };
    ck_assert_int_eq(base64_decode(decoded, coded, strlen(coded)),
                     plain ? (ptrdiff_t)strlen(plain) : -1);
    if (!plain)
        return;
    ck_assert_str_eq((const char *)decoded, plain);
    AUTO_BUF struct buf out = { 0 };
    base64_encode(&out, decoded, strlen(plain));
    ck_assert_str_eq(buf_text(&out), coded);
}
