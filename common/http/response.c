/* Writes responses and streams. */
#include "common/base/text.h"
#include "common/http/internal.h"

static const char *reason_phrase(enum http_status status)
{
    static const struct {
        enum http_status status;
        const char *phrase;
    } phrases[] = {
        { HTTP_OK, "OK" },
        { HTTP_ACCEPTED, "Accepted" },
        { HTTP_TEMPORARY_REDIRECT, "Temporary Redirect" },
        { HTTP_BAD_REQUEST, "Bad Request" },
        { HTTP_UNAUTHORIZED, "Unauthorized" },
        { HTTP_FORBIDDEN, "Forbidden" },
        { HTTP_NOT_FOUND, "Not Found" },
        { HTTP_METHOD_NOT_ALLOWED, "Method Not Allowed" },
        { HTTP_NOT_ACCEPTABLE, "Not Acceptable" },
        { HTTP_REQUEST_TIMEOUT, "Request Timeout" },
        { HTTP_CONFLICT, "Conflict" },
        { HTTP_CONTENT_TOO_LARGE, "Content Too Large" },
        { HTTP_UNSUPPORTED_MEDIA_TYPE, "Unsupported Media Type" },
        { HTTP_TOO_MANY_REQUESTS, "Too Many Requests" },
        { HTTP_HEADERS_TOO_LARGE, "Request Header Fields Too Large" },
        { HTTP_NOT_IMPLEMENTED, "Not Implemented" },
        { HTTP_UNAVAILABLE, "Service Unavailable" },
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i].status == status)
            return phrases[i].phrase;
    }
    return "";
}

static struct evbuffer *output_of(const struct http_session *session)
{
    return stream_output(connection_info(session->connection)->stream);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    buf_printf(&SESSION_OF(request)->headers, "%s: %s\r\n", name, value);
}

static void write_head(struct http_session *session, enum http_status status,
                       const char *content_type)
{
    if (content_type) {
        http_add_header(&session->request, "Content-Type", content_type);
        http_add_header(&session->request, "X-Content-Type-Options", "nosniff");
    }
    evbuffer_add_printf(output_of(session), "HTTP/1.1 %d %s\r\n%s\r\n", status,
                        reason_phrase(status), buf_text(&session->headers));
    buf_free(&session->headers);
}

/* A connection is not kept for an unauthenticated peer, whose time is limited, nor while some of
 * the request is still to come. */
static bool can_keep_alive(const struct http_session *session)
{
    const struct http_head *head = session->request.head;
    bool is_whole =
        session->state == HTTP_HANDLING || (session->state == HTTP_IN_BODY && !head->has_body);
    return session->admitted && is_whole && head->keep_alive;
}

void http_respond(struct http_request *request, enum http_status status, const char *content_type,
                  const struct buf *body)
{
    struct http_session *session = SESSION_OF(request);
    bool keeps_alive = can_keep_alive(session);
    buf_printf(&session->headers, "Content-Length: %zu\r\n", body ? body->length : 0);
    if (!keeps_alive || request->head->is_1_0)
        http_add_header(request, "Connection", keeps_alive ? "keep-alive" : "close");
    write_head(session, status, content_type);
    if (body && body->length && !text_equal(request->head->method, "HEAD"))
        evbuffer_add(output_of(session), body->data, body->length);
    session->watcher = NULL;
    session->state = HTTP_ANSWERED;
    if (!keeps_alive) {
        http_close(session);
        return;
    }
    event_del(session->timer);
    connection_wrote(session->connection);
    connection_set_paused(session->connection, false);
}

const char *http_jsonp_callback(struct http_request *request)
{
    const char *name = text_or(http_parameter(request, "jsonp"), "");
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$")])
        http_refuse(request, HTTP_BAD_REQUEST, "jsonp must be the name of a function");
    else if (*name && request->route->has_no_jsonp)
        http_refuse(request, HTTP_FORBIDDEN,
                    "jsonp would let any web page read users' files; leave it out");
    else if (*name && !request->route->is_public && request->identity.kind != IDENTITY_ANONYMOUS)
        http_refuse(request, HTTP_FORBIDDEN,
                    "jsonp would let any web page read this with your rights, so it is only for "
                    "callers from --plain_http_from");
    else
        return name;
    return NULL;
}

void http_respond_json(struct http_request *request, const struct buf *body)
{
    const char *callback = http_jsonp_callback(request);
    AUTO_BUF struct buf wrapped = { 0 };
    if (!callback)
        return;
    if (*callback)
        buf_printf(&wrapped, "%s(%s)", callback, buf_text(body));
    http_respond(request, HTTP_OK, *callback ? "text/javascript" : "application/json",
                 *callback ? &wrapped : body);
}

void http_refuse(struct http_request *request, enum http_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    /* Browsers and monitors ask for all kinds of paths. */
    if (status != HTTP_NOT_FOUND) {
        AUTO_FREE char *reason = xasprintf("%s (HTTP %d)", message, status);
        connection_log_refusal(SESSION_OF(request)->connection, reason);
    }
    AUTO_BUF struct buf body = { 0 };
    text_escape(&body, message, strlen(message));
    buf_putc(&body, '\n');
    http_respond(request, status, "text/plain; charset=utf-8", &body);
}

void http_stream_begin(struct http_request *request, const char *content_type)
{
    struct http_session *session = SESSION_OF(request);
    assert(session->watcher);
    if (!request->head->is_1_0)
        http_add_header(request, "Transfer-Encoding", "chunked");
    write_head(session, HTTP_OK, content_type);
    session->state = HTTP_STREAMING;
    if (session->watcher->on_room)
        connection_allow_stalls(session->connection);
    connection_set_paused(session->connection, false);
}

void http_stream_write(struct http_request *request, const char *prefix, const struct buf *data)
{
    struct http_session *session = SESSION_OF(request);
    struct evbuffer *output = output_of(session);
    if (!request->head->is_1_0)
        evbuffer_add_printf(output, "%zx\r\n", strlen(prefix) + data->length);
    evbuffer_add(output, prefix, strlen(prefix));
    evbuffer_add(output, buf_text(data), data->length);
    if (!request->head->is_1_0)
        evbuffer_add_printf(output, "\r\n");
    connection_wrote(session->connection);
}

bool http_stream_has_room(struct http_request *request)
{
    return !connection_is_backed_up(SESSION_OF(request)->connection);
}

void http_stream_end(struct http_request *request)
{
    struct http_session *session = SESSION_OF(request);
    if (!request->head->is_1_0)
        evbuffer_add_printf(output_of(session), "0\r\n\r\n");
    session->watcher = NULL;
    session->state = HTTP_ANSWERED;
    http_close(session);
}

void http_stream_abort(struct http_request *request, const char *why)
{
    struct http_session *session = SESSION_OF(request);
    connection_log_refusal(session->connection, why);
    session->watcher = NULL;
    session->state = HTTP_ANSWERED;
    http_close(session);
}
