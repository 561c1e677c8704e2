/* Reads HTTP/1 requests from bytes as they come. No other module uses the http-parser library. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

enum { HTTP_MAX_HEAD_BYTES = 32 << 10, HTTP_MAX_HEADERS = 100 };

struct http_header {
    const char *name;
    const char *value;
};

struct http_head {
    const char *method;
    const char *target;
    struct http_header *headers;
    size_t header_count;
    uint64_t content_length; /* 0 if it is not given */
    bool has_body;
    bool keep_alive;
    bool is_1_0;
};

/* Returns the first header of that name, in any case, or NULL. */
const char *http_header(const struct http_head *head, const char *name);

enum http_step {
    HTTP_HEAD_TOO_LARGE = -2,
    HTTP_MALFORMED = -1,
    HTTP_NEEDS_MORE,
    HTTP_GOT_HEAD,
    HTTP_GOT_END
};

struct http_reader;

struct http_reader *http_reader_create(void);
void http_reader_destroy(struct http_reader *reader);
/* Reads up to the end of a head or of a request, and sets *length to how much it took.
 * The body, without any chunk framing, is added to `body` unless that is NULL. */
enum http_step http_reader_read(struct http_reader *reader, const char *data, size_t *length,
                                struct buf *body, struct error *err);
/* The head is complete from HTTP_GOT_HEAD until the next request begins. */
const struct http_head *http_reader_head(const struct http_reader *reader);
