#include "common/net/connection.h"

#include <arpa/inet.h>
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/listener_internal.h"
#include "common/net/socket_owner.h"
#include "common/net/tls.h"

enum { TLS_HANDSHAKE_BYTE = 0x16, LINGER_MS = 10 * SECOND_MS };
/* A connection whose backlog passes the high mark is not read until it is back at the low one. */
enum { BACKLOG_HIGH = MIB, BACKLOG_LOW = MIB / 4 };

struct connection {
    struct connection_info info;
    struct listener *listener;
    struct source *source;
    struct link link;
    struct link pending_link;
    int64_t pending_since_ms;
    struct group_entry entry;
    struct event *first_byte;
    struct event *deadline; /* of the handshake, a stall or the close, whichever is under way */
    struct event *resume;
    const struct connection_handlers *handlers;
    void *context;
    bool pending;
    bool paused;
    bool yielding;
    bool backed_up;
    bool may_stall;
    bool may_pause;
    bool closing;
};

static const char *http_status(RefusalCode code)
{
    switch (code) {
    case REFUSAL_CODE_UNAUTHENTICATED:
    case REFUSAL_CODE_FORBIDDEN:
        return "403 Forbidden";
    case REFUSAL_CODE_UNSUPPORTED:
        return "501 Not Implemented";
    case REFUSAL_CODE_UNAVAILABLE:
    case REFUSAL_CODE_LIMIT:
        return "503 Service Unavailable";
    default:
        return "400 Bad Request";
    }
}

void connection_encode_refusal(struct buf *out, enum connection_protocol protocol, RefusalCode code,
                               const char *message)
{
    if (protocol != CONNECTION_FRAMES) {
        buf_printf(out,
                   "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: "
                   "%zu\r\nConnection: close\r\n\r\n%s\n",
                   http_status(code), strlen(message) + 1, message);
        return;
    }
    const Frame *frame = FRAME(
        REFUSAL, .refusal = MSG(Refusal, SET(code, code), .message = message, SET(closing, true)));
    uint32_t header = htonl((uint32_t)protobuf_c_message_get_packed_size(&frame->base));
    buf_add(out, &header, sizeof(header));
    pb_pack(frame, out);
}

static void stop_counting_as_pending(struct connection *connection)
{
    list_remove(&connection->pending_link);
    connection->pending = false;
}

static void start_handshake(struct connection *connection)
{
    connection->pending = true;
    connection->pending_since_ms = clock_monotonic_ms();
    list_append(&connection->source->pending, &connection->pending_link);
    event_after(connection->deadline, connection->listener->limits.handshake_timeout_ms);
}

/* Mesos's libraries open a connection for calls long before they have one to make. */
static bool may_stay_silent(const struct connection *connection)
{
    uid_t owner;
    return connection->first_byte && socket_owner(event_get_fd(connection->first_byte), &owner);
}

static void detach(struct connection *connection, enum close_reason reason)
{
    const struct connection_handlers *handlers = connection->handlers;
    connection->handlers = NULL;
    if (handlers)
        handlers->on_gone(connection->context, reason);
}

static void destroy(struct connection *connection, enum close_reason reason)
{
    detach(connection, reason);
    stop_counting_as_pending(connection);
    connection_groups_remove(&connection->entry);
    listener_release_source(connection->listener, connection->source);
    list_remove(&connection->link);
    int unused_fd = connection->info.stream ? -1 : event_get_fd(connection->first_byte);
    event_destroy(connection->first_byte);
    event_free(connection->deadline);
    event_free(connection->resume);
    close_if_open(&unused_fd);
    stream_destroy(connection->info.stream);
    free(connection);
}

void connection_destroy_all(struct listener *listener)
{
    LIST_DRAIN (connection, &listener->connections, struct connection, link)
        destroy(connection, CONNECTION_CLOSED_BY_DAEMON);
}

struct connection *connection_of_entry(struct group_entry *entry)
{
    return CONTAINER_OF(entry, struct connection, entry);
}

struct connection *connection_pending_for(const struct source *source, int64_t ms)
{
    struct connection *oldest = LIST_HEAD_OF(&source->pending, struct connection, pending_link);
    return oldest && clock_monotonic_ms() - oldest->pending_since_ms >= ms ? oldest : NULL;
}

/* A refusal must not land in a TLS handshake, or in the middle of an HTTP answer. */
static bool can_take_refusal(const struct connection *connection)
{
    enum connection_protocol protocol = connection->info.protocol;
    return !connection->closing &&
           (protocol == CONNECTION_FRAMES ||
            (protocol == CONNECTION_HTTP && connection_groups_is_idle(&connection->entry)));
}

void connection_evict(struct connection *connection, const char *why)
{
    struct stream *stream = connection->info.stream;
    detach(connection, CONNECTION_DROPPED);
    if (!stream) {
        listener_send_refusal(event_get_fd(connection->first_byte), connection->info.on_unix_socket,
                              why);
    } else if (can_take_refusal(connection)) {
        AUTO_BUF struct buf answer = { 0 };
        connection_encode_refusal(&answer, connection->info.protocol, REFUSAL_CODE_LIMIT, why);
        evbuffer_add(stream_output(stream), answer.data, answer.length);
        stream_flush(stream);
    }
    connection_log_refusal(connection, why);
    destroy(connection, CONNECTION_DROPPED);
}

/* Starts the timeout of a close. An authenticated peer may take the rest at its own pace. */
static void linger(struct connection *connection)
{
    bool may_take_long = !connection->pending && stream_backlog(connection->info.stream);
    event_del(connection->deadline);
    event_after(connection->deadline,
                may_take_long ? MAX(connection->listener->limits.stall_timeout_ms, LINGER_MS)
                              : LINGER_MS);
}

void connection_close(struct connection *connection)
{
    connection->handlers = NULL;
    connection->closing = true;
    connection_set_idle(connection, true);
    stream_shutdown(connection->info.stream);
    linger(connection);
}

void listener_close_all(struct listener *listener, const char *why)
{
    AUTO_BUF struct buf refusal = { 0 };
    connection_encode_refusal(&refusal, CONNECTION_FRAMES, REFUSAL_CODE_UNAVAILABLE, why);
    LIST_EACH (connection, &listener->connections, struct connection, link) {
        struct stream *stream = connection->info.stream;
        if (!connection->handlers)
            continue;
        /* What has not been sent yet might be an offer or a launch, so it is discarded. */
        if (stream_backlog(stream)) {
            destroy(connection, CONNECTION_CLOSED_BY_DAEMON);
            continue;
        }
        detach(connection, CONNECTION_CLOSED_BY_DAEMON);
        if (connection->info.protocol == CONNECTION_FRAMES)
            evbuffer_add(stream_output(stream), refusal.data, refusal.length);
        connection_close(connection);
    }
}

void connection_log_refusal(struct connection *connection, const char *reason)
{
    listener_log_refusal(connection->listener, connection->info.source, reason);
}

void connection_refuse(struct connection *connection, RefusalCode code, const char *message)
{
    AUTO_BUF struct buf answer = { 0 };
    connection_encode_refusal(&answer, connection->info.protocol, code, message);
    evbuffer_add(stream_output(connection->info.stream), answer.data, answer.length);
    connection_log_refusal(connection, message);
    connection_close(connection);
}

static void on_deadline(CALLBACK_OF(argument))
{
    struct connection *connection = argument;
    const struct listener_limits *limits = &connection->listener->limits;
    struct error why;
    if (connection->closing) {
        if (stream_backlog(connection->info.stream))
            connection_log_refusal(
                connection, "the caller did not read the end of its answer (--stall_timeout)");
        destroy(connection, CONNECTION_CLOSED_BY_PEER);
        return;
    }
    if (may_stay_silent(connection)) {
        stop_counting_as_pending(connection);
        return;
    }
    if (connection->backed_up)
        error_set(
            &why,
            "the caller is not reading: %s is waiting for it (--stall_timeout, --max_backlog)",
            format_size((int64_t)stream_backlog(connection->info.stream)).text);
    else
        error_set(&why, "the caller did not authenticate within %s (--handshake_timeout)",
                  format_duration(limits->handshake_timeout_ms).text);
    if (connection->info.protocol == CONNECTION_UNKNOWN) {
        connection_log_refusal(connection, why.text);
        destroy(connection, CONNECTION_DROPPED);
    } else if (connection->handlers && connection->handlers->on_dropping) {
        connection->handlers->on_dropping(connection->context, why.text);
    } else {
        detach(connection, CONNECTION_DROPPED);
        connection_refuse(connection, REFUSAL_CODE_LIMIT, why.text);
    }
}

bool connection_may_read(const struct connection *connection)
{
    return !connection->paused && !connection->yielding && !connection->backed_up &&
           !connection->closing;
}

bool connection_is_backed_up(const struct connection *connection)
{
    return connection->backed_up;
}

static void update_reading(struct connection *connection)
{
    stream_set_reading(connection->info.stream, connection_may_read(connection));
    if (connection_may_read(connection))
        event_soon(connection->resume);
}

void connection_set_paused(struct connection *connection, bool paused)
{
    if (connection->paused == paused)
        return;
    connection->paused = paused;
    update_reading(connection);
}

void connection_yield(struct connection *connection)
{
    connection->yielding = true;
    update_reading(connection);
    event_after(connection->resume, 0);
}

void connection_allow_stalls(struct connection *connection)
{
    connection->may_stall = true;
}

void connection_allow_pauses(struct connection *connection)
{
    connection->may_pause = true;
}

static bool is_past_limit(const struct connection *connection)
{
    return !connection->may_stall && stream_backlog(connection->info.stream) >
                                         (size_t)connection->listener->limits.max_backlog;
}

static void await_progress(struct connection *connection)
{
    if (!connection->pending && !connection->may_stall && !connection->may_pause)
        event_after(connection->deadline, connection->listener->limits.stall_timeout_ms);
}

void connection_wrote(struct connection *connection)
{
    if (stream_backlog(connection->info.stream) > BACKLOG_HIGH && !connection->backed_up) {
        connection->backed_up = true;
        update_reading(connection);
        await_progress(connection);
    }
    if (is_past_limit(connection))
        event_soon(connection->deadline);
}

static void on_sent(void *argument)
{
    struct connection *connection = argument;
    if (connection->closing && !connection->pending)
        linger(connection);
    if (!connection->backed_up || connection->closing || connection->pending ||
        is_past_limit(connection))
        return;
    event_del(connection->deadline);
    connection->backed_up = stream_backlog(connection->info.stream) > BACKLOG_LOW;
    if (connection->backed_up)
        await_progress(connection);
    else
        update_reading(connection);
}

static void on_input(void *argument)
{
    struct connection *connection = argument;
    if (connection->handlers && connection_may_read(connection))
        connection->handlers->on_input(connection->context);
}

static void on_resume(CALLBACK_OF(argument))
{
    struct connection *connection = argument;
    connection->yielding = false;
    if (connection_may_read(connection))
        stream_set_reading(connection->info.stream, true);
    on_input(connection);
}

static void on_end(void *argument, const char *error)
{
    struct connection *connection = argument;
    if (error && connection->info.protocol == CONNECTION_UNKNOWN && !connection->closing)
        connection_log_refusal(connection, error);
    destroy(connection, CONNECTION_CLOSED_BY_PEER);
}

void connection_redispatch(struct connection *connection)
{
    connection->listener->on_arrival(connection->listener->context, connection);
}

static void arrive(struct connection *connection, enum connection_protocol protocol)
{
    connection->info.protocol = protocol;
    connection_redispatch(connection);
}

static void on_secure(void *argument)
{
    struct connection *connection = argument;
    arrive(connection, tls_chose_frames(stream_tls(connection->info.stream)) ? CONNECTION_FRAMES
                                                                             : CONNECTION_HTTP);
}

static void open_stream(struct connection *connection, int fd, bool secure)
{
    static const struct stream_handlers handlers = {
        .on_secure = on_secure, .on_input = on_input, .on_sent = on_sent, .on_end = on_end
    };
    SSL *tls = secure ? SSL_new(connection->listener->tls) : NULL;
    if (tls)
        SSL_set_accept_state(tls);
    event_free(connection->first_byte);
    connection->first_byte = NULL;
    connection->info.stream =
        stream_create(connection->listener->base, fd, tls, &handlers, connection);
}

static void on_first_byte(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct connection *connection = argument;
    unsigned char first = 0;
    ssize_t got = recv(fd, &first, 1, MSG_PEEK);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        destroy(connection, CONNECTION_CLOSED_BY_PEER);
        return;
    }
    if (!connection->pending)
        start_handshake(connection);
    bool secure = first == TLS_HANDSHAKE_BYTE && connection->listener->tls &&
                  !connection->info.on_unix_socket;
    open_stream(connection, fd, secure);
    if (secure)
        return;
    if (isupper(first)) {
        arrive(connection, CONNECTION_HTTP);
    } else if (connection->info.on_unix_socket) {
        arrive(connection, CONNECTION_FRAMES);
    } else if (first == 0) {
        connection->info.protocol = CONNECTION_FRAMES;
        connection_refuse(
            connection, REFUSAL_CODE_MALFORMED,
            "over TCP, frames are spoken only to a master, and only inside TLS 1.3 with "
            "ALPN " FRAMES_ALPN);
    } else {
        connection_refuse(connection, REFUSAL_CODE_MALFORMED,
                          first == TLS_HANDSHAKE_BYTE
                              ? "this is a Mezzo agent, which speaks TLS only once it has joined"
                              : "this is a Mezzo daemon, and that was neither TLS nor HTTP");
    }
}

void connection_start(struct listener *listener, int fd, struct source *source,
                      struct connection_info info)
{
    struct connection *connection =
        NEW(struct connection, .info = info, .listener = listener, .source = source);
    list_append(&listener->connections, &connection->link);
    connection_groups_add(&listener->unidentified, source->name, &connection->entry);
    connection_set_idle(connection, true);
    connection->first_byte =
        event_new(listener->base, fd, EV_READ | EV_PERSIST, on_first_byte, connection);
    connection->deadline = evtimer_new(listener->base, on_deadline, connection);
    connection->resume = evtimer_new(listener->base, on_resume, connection);
    event_add(connection->first_byte, NULL);
    start_handshake(connection);
}

const struct connection_info *connection_info(const struct connection *connection)
{
    return &connection->info;
}

void connection_attach(struct connection *connection, const struct connection_handlers *handlers,
                       void *context)
{
    assert(!connection->closing);
    connection->handlers = handlers;
    connection->context = context;
}

int connection_charge(struct connection *connection, const struct identity *identity,
                      struct error *err)
{
    return listener_charge(connection->listener, &connection->entry, identity, err);
}

void connection_set_idle(struct connection *connection, bool is_idle)
{
    connection_groups_set_idle(&connection->entry, is_idle);
}

void connection_admit(struct connection *connection)
{
    if (connection->pending)
        event_del(connection->deadline);
    stop_counting_as_pending(connection);
}
