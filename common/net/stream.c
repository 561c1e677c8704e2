#include "common/net/stream.h"

#include <assert.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/list.h"

/* A turn of the loop moves at most this much for one stream, so that none can starve the rest. */
enum { CHUNK = 16 << 10, CHUNKS_PER_TURN = 16 };
enum { WOULD_BLOCK = -1, FAILED = -2 };

/* The kernel would take megabytes of bulk data, which nothing could then overtake. */
enum { MAX_UNSENT_IN_KERNEL = 128 << 10 };

struct bulk_piece {
    struct evbuffer *data;
    struct link link;
};

struct stream {
    int fd;
    SSL *tls;
    struct event *readable;
    struct event *writable;
    struct evbuffer *input;
    struct evbuffer *output;
    struct list bulk;
    size_t bulk_bytes;
    bool carries_bulk;
    const struct stream_handlers *handlers;
    void *context;
    char *error;
    bool handshaking;
    bool blocked;      /* waiting for room in the socket */
    bool cannot_write; /* the peer may still have said why: reading goes on */
    bool closing;
    bool ended;
};

/* OpenSSL's own socket BIO uses write(), and a library may not ignore SIGPIPE for its host. */
static BIO_METHOD *quiet_socket;

static int send_quietly(BIO *bio, const char *data, int length)
{
    ssize_t sent = send((int)BIO_get_fd(bio, NULL), data, (size_t)length, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    if (sent < 0 && BIO_sock_should_retry(-1))
        BIO_set_retry_write(bio);
    return (int)sent;
}

static void define_quiet_socket(void)
{
    const BIO_METHOD *plain = BIO_s_socket();
    quiet_socket = BIO_meth_new(BIO_TYPE_SOCKET, "socket without SIGPIPE");
    BIO_meth_set_write(quiet_socket, send_quietly);
    BIO_meth_set_read(quiet_socket, BIO_meth_get_read(plain));
    BIO_meth_set_ctrl(quiet_socket, BIO_meth_get_ctrl(plain));
    BIO_meth_set_create(quiet_socket, BIO_meth_get_create(plain));
    BIO_meth_set_destroy(quiet_socket, BIO_meth_get_destroy(plain));
}

static ssize_t fail(struct stream *stream, const char *reason)
{
    char space[128];
    if (!stream->error)
        stream->error = reason ? xasprintf("TLS: %s", reason)
                               : xstrdup(strerror_r(errno, space, sizeof(space)));
    return FAILED;
}

static ssize_t socket_result(struct stream *stream, ssize_t result)
{
    if (result >= 0)
        return result;
    return errno == EAGAIN || errno == EINTR ? WOULD_BLOCK : fail(stream, NULL);
}

static ssize_t tls_result(struct stream *stream, int result)
{
    switch (SSL_get_error(stream->tls, result)) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_WANT_WRITE:
        stream->blocked = true;
        event_add(stream->writable, NULL);
        return WOULD_BLOCK;
    case SSL_ERROR_WANT_READ:
        return WOULD_BLOCK;
    case SSL_ERROR_SYSCALL:
        return errno ? fail(stream, NULL) : 0;
    default: {
        const char *reason = ERR_reason_error_string(ERR_peek_error());
        return fail(stream, reason ? reason : "protocol error");
    }
    }
}

static ssize_t receive(struct stream *stream, void *space, size_t size)
{
    if (!stream->tls || stream->closing)
        return socket_result(stream, recv(stream->fd, space, size, 0));
    ERR_clear_error();
    errno = 0;
    return tls_result(stream, SSL_read(stream->tls, space, (int)size));
}

static ssize_t transmit(struct stream *stream, const void *data, size_t size)
{
    if (!stream->tls)
        return socket_result(stream, send(stream->fd, data, size, MSG_NOSIGNAL));
    ERR_clear_error();
    return tls_result(stream, SSL_write(stream->tls, data, (int)size));
}

static void report_end(struct stream *stream)
{
    AUTO_FREE char *error = xstrdup(stream->error);
    event_del(stream->readable);
    event_del(stream->writable);
    stream->cannot_write = true;
    stream->blocked = true;
    stream->handlers->on_end(stream->context, error);
}

/* TLS may have read more than it has given us, and then the socket will not say so. */
static bool has_unread(const struct stream *stream)
{
    return stream->tls && !stream->closing && SSL_has_pending(stream->tls);
}

static void continue_handshake(struct stream *stream)
{
    ERR_clear_error();
    errno = 0;
    ssize_t result = tls_result(stream, SSL_do_handshake(stream->tls));
    if (result == WOULD_BLOCK)
        return;
    if (result <= 0) {
        fail(stream, "the connection was closed during the handshake");
        report_end(stream);
        return;
    }
    stream->handshaking = false;
    if (has_unread(stream))
        event_active(stream->readable, EV_READ, 0);
    stream->handlers->on_secure(stream->context);
}

static bool send_some(struct stream *stream);

static void on_readable(CALLBACK_OF(argument))
{
    struct stream *stream = argument;
    if (stream->handshaking) {
        continue_handshake(stream);
        return;
    }
    bool has_new_input = false;
    ssize_t got = 0;
    for (int i = 0; i < CHUNKS_PER_TURN && !stream->ended; i++) {
        char chunk[CHUNK];
        got = receive(stream, chunk, sizeof(chunk));
        stream->ended = got == 0 || got == FAILED;
        if (got > 0 && !stream->closing) {
            evbuffer_add(stream->input, chunk, (size_t)got);
            has_new_input = true;
        }
        if (got == WOULD_BLOCK || (got < CHUNK && !has_unread(stream)))
            break;
    }
    if (stream->ended && !has_new_input) {
        /* The peer may have closed only its own half, and be waiting for our answer. */
        if (!stream->error)
            send_some(stream);
        report_end(stream);
        return;
    }
    if (stream->ended || (got > 0 && has_unread(stream)))
        event_active(stream->readable, EV_READ, 0);
    if (has_new_input)
        stream->handlers->on_input(stream->context);
}

/* Moves the first bulk piece to `into`, or drops it if that is NULL. */
static void take_bulk_piece(struct stream *stream, struct evbuffer *into)
{
    struct bulk_piece *piece = LIST_HEAD_OF(&stream->bulk, struct bulk_piece, link);
    assert(piece);
    stream->bulk_bytes -= evbuffer_get_length(piece->data);
    if (into)
        evbuffer_add_buffer(into, piece->data);
    list_remove(&piece->link);
    evbuffer_free(piece->data);
    free(piece);
}

static void drop_bulk(struct stream *stream)
{
    while (stream->bulk.count)
        take_bulk_piece(stream, NULL);
}

static bool send_some(struct stream *stream)
{
    size_t before = stream_backlog(stream);
    for (int i = 0; i < CHUNKS_PER_TURN && stream_backlog(stream) && !stream->cannot_write; i++) {
        if (!evbuffer_get_length(stream->output))
            take_bulk_piece(stream, stream->output);
        size_t size = MIN(evbuffer_get_length(stream->output), (size_t)CHUNK);
        ssize_t sent = transmit(stream, evbuffer_pullup(stream->output, (ssize_t)size), size);
        if (sent == WOULD_BLOCK)
            break;
        if (sent > 0)
            evbuffer_drain(stream->output, (size_t)sent);
        stream->cannot_write = sent <= 0;
    }
    if (stream->cannot_write) {
        drop_bulk(stream);
        evbuffer_drain(stream->output, stream_backlog(stream));
        stream_set_reading(stream, true);
    }
    return stream_backlog(stream) < before;
}

static void on_writable(CALLBACK_OF(argument))
{
    struct stream *stream = argument;
    stream->blocked = false;
    if (stream->handshaking) {
        continue_handshake(stream);
        return;
    }
    bool progressed = send_some(stream);
    if (stream_backlog(stream)) {
        stream->blocked = true;
        event_add(stream->writable, NULL);
    } else if (stream->closing && !stream->cannot_write) {
        if (stream->tls)
            SSL_shutdown(stream->tls);
        shutdown(stream->fd, SHUT_WR);
        stream->cannot_write = true;
    }
    if (progressed && stream->handlers->on_sent)
        stream->handlers->on_sent(stream->context);
}

struct stream *stream_create(struct event_base *base, int fd, SSL *tls,
                             const struct stream_handlers *handlers, void *context)
{
    struct stream *stream =
        NEW(struct stream, .fd = fd, .tls = tls, .input = evbuffer_new(), .output = evbuffer_new(),
            .handlers = handlers, .context = context, .handshaking = tls != NULL);
    stream->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, stream);
    stream->writable = event_new(base, fd, EV_WRITE, on_writable, stream);
    event_add(stream->readable, NULL);
    if (tls) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, define_quiet_socket);
        BIO *bio = BIO_new(quiet_socket);
        BIO_set_fd(bio, fd, BIO_NOCLOSE);
        SSL_set_bio(tls, bio, bio);
        event_add(stream->writable, NULL);
    }
    return stream;
}

void stream_destroy(struct stream *stream)
{
    if (!stream)
        return;
    event_free(stream->readable);
    event_free(stream->writable);
    drop_bulk(stream);
    evbuffer_free(stream->input);
    evbuffer_free(stream->output);
    SSL_free(stream->tls);
    close(stream->fd);
    free(stream->error);
    free(stream);
}

struct evbuffer *stream_input(struct stream *stream)
{
    return stream->input;
}

struct evbuffer *stream_output(struct stream *stream)
{
    if (!stream->blocked)
        event_active(stream->writable, EV_WRITE, 0);
    return stream->output;
}

void stream_add_bulk(struct stream *stream, struct evbuffer *data)
{
    if (!stream->carries_bulk)
        setsockopt(stream->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ MAX_UNSENT_IN_KERNEL },
                   sizeof(int));
    stream->carries_bulk = true;
    stream->bulk_bytes += evbuffer_get_length(data);
    struct bulk_piece *piece = NEW(struct bulk_piece, .data = data);
    list_append(&stream->bulk, &piece->link);
    stream_output(stream);
}

size_t stream_backlog(const struct stream *stream)
{
    return evbuffer_get_length(stream->output) + stream->bulk_bytes;
}

void stream_flush(struct stream *stream)
{
    if (!stream->handshaking)
        send_some(stream);
}

void stream_set_reading(struct stream *stream, bool reading)
{
    bool was_reading = event_pending(stream->readable, EV_READ, NULL);
    if (reading)
        event_add(stream->readable, NULL);
    else
        event_del(stream->readable);
    if (reading && (stream->ended || (!was_reading && !stream->handshaking && has_unread(stream))))
        event_active(stream->readable, EV_READ, 0);
}

void stream_shutdown(struct stream *stream)
{
    stream->closing = true;
    drop_bulk(stream);
    evbuffer_drain(stream->input, evbuffer_get_length(stream->input));
    stream_set_reading(stream, true);
    stream_output(stream);
}

SSL *stream_tls(const struct stream *stream)
{
    return stream->tls;
}

int stream_fd(const struct stream *stream)
{
    return stream->fd;
}
