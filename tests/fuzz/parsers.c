/* One target for each parser. Beyond not crashing, what it accepts must survive a round trip. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/codec/json.h"
#include "common/flags/flags.h"
#include "common/http/parser.h"
#include "common/net/cidr.h"
#include "common/net/frames.h"
#include "common/net/join_token.h"
#include "common/resources/convert.h"
#include "master/core/interface/acls.h"
#include "tests/fuzz/fuzz.h"

void fuzz_fail(const char *condition, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "expected %s: ", condition);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

/* Copies the input into an allocation of its own size, so that ASan sees a read past its end. */
static char *as_text(const uint8_t *data, size_t size)
{
    return xasprintf("%.*s", (int)size, size ? (const char *)data : "");
}

static void check_round_trips(const ProtobufCMessage *message, struct arena *arena)
{
    AUTO_BUF struct buf packed = { 0 };
    AUTO_BUF struct buf json = { 0 };
    AUTO_BUF struct buf again = { 0 };
    struct error err;
    pb_pack(message, &packed);
    EXPECT(pb_decode(message->descriptor, packed.data, packed.length, PB_MAX_FIELDS, arena, &err),
           "%s", err.text);
    json_write_message(&json, message, NULL);
    void *read = json_read_message(message->descriptor, json.data, json.length, arena, &err);
    EXPECT(read, "%s in %s", err.text, json.data);
    json_write_message(&again, read, NULL);
    EXPECT(text_equal(json.data, again.data), "%s became %s", json.data, again.data);
}

static enum frame_result take_frame(struct evbuffer *input)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf packed = { 0 };
    AUTO_BUF struct buf json = { 0 };
    struct frame_limits limits = { .max_bytes = 1 << 20, .max_fields = PB_MAX_FIELDS };
    struct error err;
    Frame *frame;
    enum frame_result result = frame_receive(input, limits, &arena, &frame, &err);
    if (result != FRAME_READY)
        return result;
    json_write_message(&json, frame, NULL);
    pb_pack(frame, &packed);
    EXPECT(pb_decode(Frame_DESCRIPTOR, packed.data, packed.length, PB_MAX_FIELDS, &arena, &err),
           "%s", err.text);
    return result;
}

/* Returns how many frames there were before the first that was refused. */
static size_t count_frames(const uint8_t *data, size_t size, size_t piece)
{
    struct evbuffer *input = evbuffer_new();
    enum frame_result result = FRAME_INCOMPLETE;
    size_t count = 0;
    for (size_t at = 0; at < size && result == FRAME_INCOMPLETE; at += piece) {
        evbuffer_add(input, data + at, MIN(piece, size - at));
        while ((result = take_frame(input)) == FRAME_READY)
            count++;
    }
    evbuffer_free(input);
    return count;
}

/* Reads the input as a stream, and then as the body of one frame, since few inputs get their
 * lengths right. */
static void fuzz_frames(const uint8_t *data, size_t size)
{
    EXPECT(count_frames(data, size, size) == count_frames(data, size, 3), "the pieces matter");
    AUTO_BUF struct buf framed = { 0 };
    buf_add(&framed, &(uint32_t){ htonl((uint32_t)size) }, sizeof(uint32_t));
    buf_add(&framed, data, size);
    count_frames((const uint8_t *)framed.data, framed.length, framed.length);
}

static void fuzz_json(const uint8_t *data, size_t size)
{
    const ProtobufCMessageDescriptor *types[] = { SchedulerCall_DESCRIPTOR, ExecutorCall_DESCRIPTOR,
                                                  MasterCall_DESCRIPTOR, AgentCall_DESCRIPTOR };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *text = as_text(data, size);
    struct error err;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        void *message = json_read_message(types[i], (const char *)data, size, &arena, &err);
        if (message)
            check_round_trips(message, &arena);
    }
    acls_destroy(acls_parse(text, &err));
}

static void note_head(struct buf *transcript, const struct http_head *head)
{
    buf_printf(transcript, "%s %s\n", head->method, head->target);
    for (size_t i = 0; i < head->header_count; i++)
        buf_printf(transcript, "%s: %s\n", head->headers[i].name, head->headers[i].value);
}

/* Returns whether the parser accepted all of the input. */
static bool read_requests(const uint8_t *data, size_t size, size_t piece, struct buf *transcript)
{
    struct http_reader *reader = http_reader_create();
    enum http_step step = HTTP_NEEDS_MORE;
    struct error err;
    for (size_t at = 0, length; at < size && step >= 0; at += length) {
        length = MIN(piece, size - at);
        step = http_reader_read(reader, (const char *)data + at, &length, transcript, &err);
        if (step == HTTP_GOT_HEAD)
            note_head(transcript, http_reader_head(reader));
    }
    http_reader_destroy(reader);
    return step >= 0;
}

static void fuzz_http(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf whole = { 0 };
    AUTO_BUF struct buf in_pieces = { 0 };
    if (read_requests(data, size, size, &whole) && read_requests(data, size, 3, &in_pieces))
        EXPECT(text_equal(buf_text(&whole), buf_text(&in_pieces)), "<%s> or <%s>", buf_text(&whole),
               buf_text(&in_pieces));
}

static void fuzz_resources(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *text = as_text(data, size);
    AUTO_RESOURCES struct resources bag = { 0 };
    AUTO_RESOURCES struct resources again = { 0 };
    struct attribute_list attributes = { 0 };
    struct error err;
    if (attributes_parse(&attributes, text, &arena, &err) == 0)
        free(attributes_format(attributes));
    resources_check_declared(text, &err);
    if (resources_parse(&bag, text, &err) < 0)
        return;
    free(resources_describe(&bag));
    AUTO_FREE char *stored = resources_store(&bag);
    EXPECT(resources_parse(&again, stored, &err) == 0, "%s in %s", err.text, stored);
    EXPECT(resources_equal(&bag, &again), "%s reads back differently", stored);
    resources_subtract(&again, &bag);
    EXPECT(!again.count, "%s less itself leaves something", stored);
}

struct settings {
    const char *text;
    struct flag_list list;
    bool flag;
    int64_t integer, port, duration, size;
    double number;
};

#define SETTING(member, type)                                        \
    {                                                                \
#member, type, offsetof(struct settings, member), .help = "" \
    }

static const struct flag settings_flags[] = {
    SETTING(text, FLAG_TEXT),       SETTING(list, FLAG_LIST),     SETTING(flag, FLAG_BOOL),
    SETTING(integer, FLAG_INTEGER), SETTING(port, FLAG_PORT),     SETTING(duration, FLAG_DURATION),
    SETTING(size, FLAG_MEGABYTES),  SETTING(number, FLAG_NUMBER), { 0 },
};

static void parse_flags(size_t count, const char *const *words, const char *config_file)
{
    struct settings settings = { 0 };
    struct flag_set set = { .groups = { { settings_flags, &settings } },
                            .config_file = config_file };
    struct error err;
    if (flags_parse(&set, count, words, &err) == FLAGS_PARSED) {
        for (const struct flag *flag = settings_flags; flag->name; flag++)
            flag_format(flag, &settings, &set.arena);
    }
    flags_free(&set);
}

/* Reads the input as a command line with a word to a line, and then as a configuration file. */
static void fuzz_flags(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *text = as_text(data, size);
    struct flag_list words = { 0 };
    struct error err;
    cidr_list_parse(&(struct cidr_list){ 0 }, text, &arena, &err);
    /* An input with a slash, in UTF-16 too, could name some file of this machine. */
    if (memchr(data, '/', size))
        return;
    for (char *rest = text; rest;)
        ARENA_APPEND(&arena, words.items, words.count, strsep(&rest, "\n"));
    parse_flags(words.count, words.items, NULL);
    int file = memfd_create("flags", MFD_CLOEXEC);
    EXPECT(write(file, data, size) == (ssize_t)size, "there is no file to parse");
    parse_flags(0, NULL, arena_printf(&arena, "/proc/self/fd/%d", file));
    close(file);
}

static void fuzz_tokens(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = as_text(data, size);
    char pin[DIGEST_TEXT_SIZE];
    struct error err;
    if (join_token_read_pin(text, pin, &err) == 0)
        EXPECT(strlen(pin) == DIGEST_TEXT_SIZE - 1 && strstr(text, pin), "%s of %s", pin, text);
}

const struct fuzz_target fuzz_targets[] = {
    { "frames", fuzz_frames },       { "json", fuzz_json },   { "http", fuzz_http },
    { "resources", fuzz_resources }, { "flags", fuzz_flags }, { "tokens", fuzz_tokens },
    { "core", fuzz_core },
};
