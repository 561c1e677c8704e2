#include "common/http/parser.h"

#include <http_parser.h>
#include <limits.h>
#include <strings.h>

#include "common/base/arena.h"
#include "common/base/text.h"

struct http_reader {
    http_parser parser;
    struct http_head head;
    struct arena arena;
    struct buf target;
    struct buf name;
    struct buf value;
    bool in_value;
    bool head_is_whole; /* any further header is a trailer, and is ignored */
    size_t head_bytes;
    struct buf *body;
    enum http_step step;
};

const char *http_header(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->header_count; i++) {
        if (strcasecmp(head->headers[i].name, name) == 0)
            return head->headers[i].value;
    }
    return NULL;
}

static int on_begin(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    arena_free(&reader->arena);
    reader->head = (struct http_head){ 0 };
    reader->head_is_whole = false;
    reader->head_bytes = 0;
    return 0;
}

static int append_head_text(struct http_reader *reader, struct buf *into, const char *data,
                            size_t length)
{
    if (reader->head_is_whole)
        return 0;
    reader->head_bytes += length;
    if (reader->head_bytes > HTTP_MAX_HEAD_BYTES || reader->head.header_count >= HTTP_MAX_HEADERS) {
        reader->step = HTTP_HEAD_TOO_LARGE;
        return -1;
    }
    buf_add(into, data, length);
    return 0;
}

/* Empties `text` into the arena, as valid UTF-8, since an answer may quote it. */
static const char *take_text(struct http_reader *reader, struct buf *text)
{
    char *kept = arena_strdup(&reader->arena, buf_text(text));
    buf_free(text);
    text_repair(kept);
    return text_trim(kept);
}

static void end_header(struct http_reader *reader)
{
    if (!reader->in_value)
        return;
    struct http_header header = { .name = take_text(reader, &reader->name),
                                  .value = take_text(reader, &reader->value) };
    ARENA_APPEND(&reader->arena, reader->head.headers, reader->head.header_count, header);
    reader->in_value = false;
}

static int on_target(http_parser *parser, const char *data, size_t length)
{
    struct http_reader *reader = parser->data;
    return append_head_text(reader, &reader->target, data, length);
}

static int on_name(http_parser *parser, const char *data, size_t length)
{
    struct http_reader *reader = parser->data;
    end_header(reader);
    return append_head_text(reader, &reader->name, data, length);
}

static int on_value(http_parser *parser, const char *data, size_t length)
{
    struct http_reader *reader = parser->data;
    reader->in_value = !reader->head_is_whole;
    return append_head_text(reader, &reader->value, data, length);
}

static int on_head(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    struct http_head *head = &reader->head;
    end_header(reader);
    head->method = http_method_str(parser->method);
    head->target = take_text(reader, &reader->target);
    head->content_length = parser->content_length == ULLONG_MAX ? 0 : parser->content_length;
    head->has_body = head->content_length || (parser->flags & F_CHUNKED);
    head->keep_alive = http_should_keep_alive(parser);
    head->is_1_0 = parser->http_major < 1 || (parser->http_major == 1 && parser->http_minor == 0);
    /* Java's client offers HTTP/2 in every request. To ignore that is to decline it. */
    parser->upgrade = 0;
    reader->head_is_whole = true;
    reader->step = HTTP_GOT_HEAD;
    http_parser_pause(parser, 1);
    return 0;
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    struct http_reader *reader = parser->data;
    if (reader->body)
        buf_add(reader->body, data, length);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    reader->step = HTTP_GOT_END;
    http_parser_pause(parser, 1);
    return 0;
}

struct http_reader *http_reader_create(void)
{
    struct http_reader *reader = xcalloc(1, sizeof(*reader));
    http_parser_init(&reader->parser, HTTP_REQUEST);
    reader->parser.data = reader;
    return reader;
}

void http_reader_destroy(struct http_reader *reader)
{
    arena_free(&reader->arena);
    buf_free(&reader->target);
    buf_free(&reader->name);
    buf_free(&reader->value);
    free(reader);
}

enum http_step http_reader_read(struct http_reader *reader, const char *data, size_t *length,
                                struct buf *body, struct error *err)
{
    static const http_parser_settings settings = {
        .on_message_begin = on_begin,
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    reader->body = body;
    reader->step = HTTP_NEEDS_MORE;
    *length = http_parser_execute(&reader->parser, &settings, data, *length);
    enum http_errno problem = HTTP_PARSER_ERRNO(&reader->parser);
    if (problem == HPE_PAUSED)
        http_parser_pause(&reader->parser, 0);
    if (problem == HPE_OK || problem == HPE_PAUSED)
        return reader->step;
    if (reader->step != HTTP_HEAD_TOO_LARGE && problem != HPE_HEADER_OVERFLOW) {
        error_set(err, "the request is not valid HTTP/1.1: %s", http_errno_description(problem));
        return HTTP_MALFORMED;
    }
    error_set(err, "a request's head may have at most %d bytes and %d headers", HTTP_MAX_HEAD_BYTES,
              HTTP_MAX_HEADERS);
    return HTTP_HEAD_TOO_LARGE;
}

const struct http_head *http_reader_head(const struct http_reader *reader)
{
    return &reader->head;
}
