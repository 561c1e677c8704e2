/* A non-blocking connection, plain or TLS, with a buffer in each direction. What is written goes
 * out at the end of the loop's turn, so many small messages share one system call.
 *
 * Handlers are called only from the loop, never from within a stream_ function, and each may
 * destroy the stream. Writing never raises SIGPIPE. */
#pragma once

#include <event2/buffer.h>
#include <openssl/types.h>

#include "common/loop/loop.h"

struct stream;

struct stream_handlers {
    void (*on_secure)(void *context); /* the TLS handshake is over; verify the peer now */
    void (*on_input)(void *context);
    void (*on_sent)(void *context);                   /* some output has left; may be NULL */
    void (*on_end)(void *context, const char *error); /* NULL if the peer closed in good order */
};

/* Takes over `fd`, and `tls` if that is not NULL. `handlers` must outlive the stream. */
struct stream *stream_create(struct event_base *base, int fd, SSL *tls,
                             const struct stream_handlers *handlers, void *context);
void stream_destroy(struct stream *stream); /* accepts NULL */

struct evbuffer *stream_input(struct stream *stream);
/* Schedules a write, so add to the result before returning to the loop. */
struct evbuffer *stream_output(struct stream *stream);
/* Takes over `data`, which is not empty. It goes out in one piece, once all other output has. */
void stream_add_bulk(struct stream *stream, struct evbuffer *data);
size_t stream_backlog(const struct stream *stream); /* bulk data included */
/* Sends what the socket takes right now, for a process that is about to exit. */
void stream_flush(struct stream *stream);
void stream_set_reading(struct stream *stream, bool reading);
/* Sends the rest, closes our half, and discards input until on_end. Closing at once could make the
 * peer's kernel throw away the last bytes that we sent. */
void stream_shutdown(struct stream *stream);

SSL *stream_tls(const struct stream *stream);
int stream_fd(const struct stream *stream);
