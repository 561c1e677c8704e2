/* Carries one accepted connection's bytes to and from a server, the upstream, with back-pressure in
 * both directions. The owner dials the upstream, and chooses what of the client's input goes there.
 * Everything that the upstream sends goes to the client unchanged.
 *
 * The owner keeps the client's connection and its handlers, and pauses it until the tunnel opens.
 */
#pragma once

#include "common/net/connection.h"

struct tunnel;

/* A handler may stop the tunnel or start it again, but must not destroy it. */
struct tunnel_handlers {
    /* Checks the upstream's certificate, before any data is exchanged. */
    int (*verify)(void *context, SSL *tls, struct error *err);
    /* Is called when the tunnel has opened, just before the client is resumed. May be NULL. */
    void (*on_open)(void *context);
    /* Is called when the upstream has closed, has broken or cannot be trusted. It must call
     * tunnel_stop. */
    void (*on_end)(void *context, const char *cause);
};

/* Borrows `client` and `handlers`. Stop the tunnel as soon as the client is closed or gone. */
struct tunnel *tunnel_create(struct event_base *base, struct connection *client,
                             const struct tunnel_handlers *handlers, void *context);
void tunnel_destroy(struct tunnel *tunnel);

/* Takes over `fd`, which is connected to the upstream, and `tls`. If `tls` is NULL, the tunnel
 * opens before this returns. */
void tunnel_start(struct tunnel *tunnel, int fd, SSL *tls, int64_t handshake_timeout_ms);
/* Closes the upstream, if there is one, and drops what has not been sent to it. */
void tunnel_stop(struct tunnel *tunnel);
/* Sends what the upstream's socket takes right now, so that a client's last bytes are not lost. */
void tunnel_flush(struct tunnel *tunnel);

bool tunnel_is_started(const struct tunnel *tunnel);
bool tunnel_is_open(const struct tunnel *tunnel);
/* Returns whether an upstream has sent anything. A refusal can then no longer be sent. */
bool tunnel_has_answered(const struct tunnel *tunnel);

/* Returns the stream to write the client's input to. The tunnel must be open. */
struct stream *tunnel_upstream(const struct tunnel *tunnel);
/* Pauses the client while much is waiting for the upstream. Call it after writing there. */
void tunnel_throttle_client(struct tunnel *tunnel);
/* Reads from the upstream again. Call it from the client's on_input, which also runs when a client
 * that was behind has caught up. */
void tunnel_resume_upstream(struct tunnel *tunnel);
