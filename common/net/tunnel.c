#include "common/net/tunnel.h"

#include <assert.h>

#include "common/base/text.h"
#include "common/base/units.h"

enum { MAX_UNSENT = MIB };

struct tunnel {
    struct event_base *base;
    struct connection *client;
    const struct tunnel_handlers *handlers;
    void *context;
    struct stream *upstream; /* NULL while the tunnel is stopped */
    struct event *handshake_timeout;
    bool is_open;
    bool has_answered;
};

static void open_tunnel(struct tunnel *tunnel)
{
    event_del(tunnel->handshake_timeout);
    tunnel->is_open = true;
    if (tunnel->handlers->on_open)
        tunnel->handlers->on_open(tunnel->context);
    if (tunnel->is_open)
        connection_set_paused(tunnel->client, false);
}

static void on_handshake_timeout(CALLBACK_OF(argument))
{
    const struct tunnel *tunnel = argument;
    tunnel->handlers->on_end(tunnel->context, "it did not finish the TLS handshake");
}

static void on_upstream_secure(void *argument)
{
    struct tunnel *tunnel = argument;
    struct error err;
    if (tunnel->handlers->verify(tunnel->context, stream_tls(tunnel->upstream), &err) < 0)
        tunnel->handlers->on_end(tunnel->context, err.text);
    else
        open_tunnel(tunnel);
}

static void on_upstream_input(void *argument)
{
    struct tunnel *tunnel = argument;
    tunnel->has_answered = true;
    evbuffer_add_buffer(stream_output(connection_info(tunnel->client)->stream),
                        stream_input(tunnel->upstream));
    connection_wrote(tunnel->client);
    stream_set_reading(tunnel->upstream, !connection_is_backed_up(tunnel->client));
}

static void on_upstream_sent(void *argument)
{
    struct tunnel *tunnel = argument;
    if (tunnel->is_open && stream_backlog(tunnel->upstream) < MAX_UNSENT)
        connection_set_paused(tunnel->client, false);
}

static void on_upstream_end(void *argument, const char *error)
{
    const struct tunnel *tunnel = argument;
    tunnel->handlers->on_end(tunnel->context, text_or(error, "it closed the connection"));
}

struct tunnel *tunnel_create(struct event_base *base, struct connection *client,
                             const struct tunnel_handlers *handlers, void *context)
{
    struct tunnel *tunnel = NEW(struct tunnel, .base = base, .client = client, .handlers = handlers,
                                .context = context);
    tunnel->handshake_timeout = evtimer_new(base, on_handshake_timeout, tunnel);
    return tunnel;
}

void tunnel_destroy(struct tunnel *tunnel)
{
    stream_destroy(tunnel->upstream);
    event_free(tunnel->handshake_timeout);
    free(tunnel);
}

void tunnel_start(struct tunnel *tunnel, int fd, SSL *tls, int64_t handshake_timeout_ms)
{
    static const struct stream_handlers handlers = {
        .on_secure = on_upstream_secure,
        .on_input = on_upstream_input,
        .on_sent = on_upstream_sent,
        .on_end = on_upstream_end,
    };
    assert(!tunnel->upstream);
    tunnel->upstream = stream_create(tunnel->base, fd, tls, &handlers, tunnel);
    if (tls)
        event_after(tunnel->handshake_timeout, handshake_timeout_ms);
    else
        open_tunnel(tunnel);
}

void tunnel_stop(struct tunnel *tunnel)
{
    event_del(tunnel->handshake_timeout);
    stream_destroy(tunnel->upstream);
    tunnel->upstream = NULL;
    tunnel->is_open = false;
}

void tunnel_flush(struct tunnel *tunnel)
{
    if (tunnel->is_open)
        stream_flush(tunnel->upstream);
}

bool tunnel_is_started(const struct tunnel *tunnel)
{
    return tunnel->upstream != NULL;
}

bool tunnel_is_open(const struct tunnel *tunnel)
{
    return tunnel->is_open;
}

bool tunnel_has_answered(const struct tunnel *tunnel)
{
    return tunnel->has_answered;
}

struct stream *tunnel_upstream(const struct tunnel *tunnel)
{
    assert(tunnel->is_open);
    return tunnel->upstream;
}

void tunnel_throttle_client(struct tunnel *tunnel)
{
    if (tunnel->upstream && stream_backlog(tunnel->upstream) >= MAX_UNSENT)
        connection_set_paused(tunnel->client, true);
}

void tunnel_resume_upstream(struct tunnel *tunnel)
{
    if (tunnel->upstream)
        stream_set_reading(tunnel->upstream, true);
}
