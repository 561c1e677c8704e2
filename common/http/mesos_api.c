#include "common/http/mesos_api.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/json.h"

enum { GZIP_WINDOW = MAX_WBITS + 16 };
/* A call with more overhead than this is decoded again by the bulk worker, one at a time. */
enum { LIGHT_OVERHEAD = 4 * MIB };

static const char *const media_types[] = {
    [MESOS_API_JSON] = "application/json",
    [MESOS_API_PROTOBUF] = "application/x-protobuf",
};

struct decoding {
    struct http_request *request;
    const ProtobufCMessageDescriptor *type;
    mesos_api_call_fn *on_call;
    enum mesos_api_format format;
    bool gzipped;
    size_t size; /* once unpacked */
    size_t max_overhead;
    bool is_bulk;
    void *call;
    struct error err;
};

/* Returns whether `text` is that media type, with or without parameters. */
static bool names_type(const char *text, const char *type)
{
    size_t length = strcspn(text, "; \t");
    return length == strlen(type) && strncasecmp(text, type, length) == 0;
}

/* A gzip file ends with the size of its content. gunzip fails if there is more than that. */
static size_t unpacked_size(const struct buf *body)
{
    uint32_t size = 0;
    if (body->length > sizeof(size) && memcmp(body->data, "\x1f\x8b", 2) == 0)
        memcpy(&size, body->data + body->length - sizeof(size), sizeof(size));
    return le32toh(size);
}

static int gunzip(struct decoding *decoding)
{
    struct buf *body = &decoding->request->body;
    AUTO_BUF struct buf packed = *body;
    *body = (struct buf){ 0 };
    z_stream z = { .next_in = (const Bytef *)packed.data,
                   .avail_in = (uInt)packed.length,
                   .next_out = buf_extend(body, decoding->size + 1),
                   .avail_out = (uInt)decoding->size };
    int result = inflateInit2(&z, GZIP_WINDOW) == Z_OK ? inflate(&z, Z_FINISH) : Z_MEM_ERROR;
    inflateEnd(&z);
    buf_truncate(body, z.total_out);
    return result == Z_STREAM_END ? 0 : error_set(&decoding->err, "it is not valid gzip");
}

static void decode(void *state)
{
    struct decoding *decoding = state;
    struct buf *body = &decoding->request->body;
    if (decoding->gzipped && gunzip(decoding) < 0)
        return;
    decoding->gzipped = false;
    AUTO_ARENA struct arena arena = { 0 };
    if (decoding->format == MESOS_API_JSON)
        decoding->call = json_read_within(decoding->type, body->data, body->length,
                                          decoding->max_overhead, &arena, &decoding->err);
    else
        decoding->call = pb_decode_within(decoding->type, body->data, body->length,
                                          decoding->max_overhead, &arena, &decoding->err);
    if (!decoding->call)
        return;
    arena_absorb(&decoding->request->arena, &arena);
    buf_free(body);
}

static void on_decoded(void *state);

static void offload(struct decoding *decoding, enum http_work kind)
{
    struct http_request *request = decoding->request;
    if (kind == HTTP_BULK_DECODING) {
        size_t room = memory_budget_room_for_overhead(decoding->size);
        decoding->max_overhead = MIN((size_t)PB_MAX_OVERHEAD, room);
        decoding->is_bulk = true;
    }
    http_offload(request, kind, decode, on_decoded,
                 arena_copy(&request->arena, decoding, sizeof(*decoding)));
}

static void on_decoded(void *state)
{
    struct decoding *decoding = state;
    struct http_request *request = decoding->request;
    if (decoding->call) {
        if (http_charge_memory(request, request->arena.size))
            decoding->on_call(request, decoding->call);
    } else if (decoding->err.sys == ENOMEM && !decoding->is_bulk) {
        offload(decoding, HTTP_BULK_DECODING);
    } else {
        http_refuse(request, HTTP_BAD_REQUEST, "cannot read the call: %s", decoding->err.text);
    }
}

static void start_decoding(struct decoding *decoding)
{
    struct http_request *request = decoding->request;
    decoding->size = decoding->gzipped ? unpacked_size(&request->body) : request->body.length;
    decoding->max_overhead = LIGHT_OVERHEAD;
    if (decoding->size > request->max_body) {
        http_refuse(request, HTTP_CONTENT_TOO_LARGE,
                    "the body is not valid gzip, or unpacks to more than %s (--max_request_size)",
                    format_size((int64_t)request->max_body).text);
        return;
    }
    if (!http_check_size(request, decoding->size) || !http_charge_memory(request, decoding->size))
        return;
    if (MAX(decoding->size, request->body.length) <= HTTP_SMALL_BODY) {
        decode(decoding);
        on_decoded(decoding);
    } else {
        offload(decoding, http_is_within_allowance(request) ? HTTP_DECODING : HTTP_BULK_DECODING);
    }
}

void mesos_api_read_call(struct http_request *request, const ProtobufCMessageDescriptor *type,
                         mesos_api_call_fn *on_call)
{
    const char *content_type = http_header(request->head, "Content-Type");
    const char *encoding = text_or(http_header(request->head, "Content-Encoding"), "identity");
    bool is_json = content_type && names_type(content_type, media_types[MESOS_API_JSON]);
    bool gzipped = names_type(encoding, "gzip");
    if (!is_json && !(content_type && names_type(content_type, media_types[MESOS_API_PROTOBUF]))) {
        http_refuse(request, content_type ? HTTP_UNSUPPORTED_MEDIA_TYPE : HTTP_BAD_REQUEST,
                    "Content-Type must be %s or %s, but is %.200s", media_types[MESOS_API_JSON],
                    media_types[MESOS_API_PROTOBUF], text_or(content_type, "missing"));
        return;
    }
    if (!gzipped && !names_type(encoding, "identity")) {
        http_refuse(request, HTTP_UNSUPPORTED_MEDIA_TYPE,
                    "Content-Encoding may only be gzip, but is %.200s", encoding);
        return;
    }
    start_decoding(&(struct decoding){ .request = request,
                                       .type = type,
                                       .on_call = on_call,
                                       .format = is_json ? MESOS_API_JSON : MESOS_API_PROTOBUF,
                                       .gzipped = gzipped });
}

static bool has_no_quality(const char *range)
{
    const char *quality = strcasestr(range, "q=");
    double value;
    return quality && scan_number(quality + strlen("q="), &value) && value == 0;
}

/* The most specific range that matches decides. */
static bool accepts(const char *header, const char *type)
{
    const char *const patterns[] = { type, "application/*", "*/*" };
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        AUTO_FREE char *copy = xstrdup(header);
        for (char *rest = copy; rest;) {
            const char *range = text_trim(strsep(&rest, ","));
            if (names_type(range, patterns[i]))
                return !has_no_quality(range);
        }
    }
    return false;
}

bool mesos_api_choose_format(struct http_request *request, enum mesos_api_format *format)
{
    const char *accept = text_or(http_header(request->head, "Accept"), "*/*");
    *format = accepts(accept, media_types[MESOS_API_JSON]) ? MESOS_API_JSON : MESOS_API_PROTOBUF;
    if (accepts(accept, media_types[*format]))
        return true;
    http_refuse(request, HTTP_NOT_ACCEPTABLE, "Accept must allow %s or %s, but is %.200s",
                media_types[MESOS_API_JSON], media_types[MESOS_API_PROTOBUF], accept);
    return false;
}

void mesos_api_begin_events(struct http_request *request, enum mesos_api_format format)
{
    http_stream_begin(request, media_types[format]);
}

const char *mesos_api_media_type(enum mesos_api_format format)
{
    return media_types[format];
}

void mesos_api_encode(struct buf *out, enum mesos_api_format format, const void *message)
{
    if (format == MESOS_API_JSON)
        json_write_message(out, message, NULL);
    else
        pb_pack(message, out);
}

void mesos_api_respond(struct http_request *request, enum mesos_api_format format,
                       const void *response)
{
    AUTO_BUF struct buf body = { 0 };
    mesos_api_encode(&body, format, response);
    http_respond(request, HTTP_OK, media_types[format], &body);
}

/* Some clients take each chunk for one record, so records are never merged or split. */
void mesos_api_send_record(struct http_request *request, const struct buf *record)
{
    char length[sizeof("18446744073709551615\n")];
    snprintf(length, sizeof(length), "%zu\n", record->length);
    http_stream_write(request, length, record);
}

void mesos_api_send_event(struct http_request *request, enum mesos_api_format format,
                          const void *event)
{
    AUTO_BUF struct buf record = { 0 };
    mesos_api_encode(&record, format, event);
    mesos_api_send_record(request, &record);
}

enum http_status mesos_api_status_of(RefusalCode code)
{
    switch (code) {
    case REFUSAL_CODE_UNAUTHENTICATED:
    case REFUSAL_CODE_FORBIDDEN:
        return HTTP_FORBIDDEN;
    case REFUSAL_CODE_CONFLICT:
        return HTTP_CONFLICT;
    case REFUSAL_CODE_UNSUPPORTED:
        return HTTP_NOT_IMPLEMENTED;
    case REFUSAL_CODE_UNAVAILABLE:
    case REFUSAL_CODE_LIMIT:
        return HTTP_UNAVAILABLE;
    default:
        return HTTP_BAD_REQUEST;
    }
}
