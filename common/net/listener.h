/* Accepts a daemon's connections, and owns them. The listener applies the limits that hold before a
 * peer is authenticated, does the TLS handshake, and tells frames from HTTP. When connections run
 * out, it closes one of the user or address that has the most. */
#pragma once

#include "common/flags/flags.h"
#include "common/net/connection.h"

struct address;
struct listener;

struct listener_limits {
    int64_t max_connections;
    int64_t max_pending_connections;
    int64_t max_connection_rate;
    int64_t handshake_timeout_ms;
    int64_t stall_timeout_ms;
    int64_t max_backlog;
    int64_t max_request_size;
};

extern const struct flag listener_flags[];

/* Is called once the connection's protocol is known, and must attach to it or refuse it. */
typedef void listener_arrival_fn(void *context, struct connection *connection);

struct listener *listener_create(struct event_base *base, const struct listener_limits *limits,
                                 listener_arrival_fn *on_arrival, void *context);
/* Calls every attached connection's on_gone. Accepts NULL. */
void listener_destroy(struct listener *listener);
/* Calls every attached connection's on_gone and closes it, saying why where its protocol allows.
 * The listener goes on accepting. */
void listener_close_all(struct listener *listener, const char *why);
/* Listens on `ip` and on loopback, or on every address if `ip` is NULL. Returns the port, which
 * matters when 0 was asked for. Like listener_listen_unix, it prefers a socket from systemd. */
int listener_listen_tcp(struct listener *listener, const char *ip, uint16_t port,
                        struct error *err);
/* Listens on that address alone. */
int listener_listen_at(struct listener *listener, const struct address *address, struct error *err);
int listener_listen_unix(struct listener *listener, const char *path, struct error *err);
/* Uses `tls` for the connections that follow, and takes over the reference. */
void listener_set_tls(struct listener *listener, SSL_CTX *tls);
/* Returns -1, and names those who have the most connections, if few are left. */
int listener_check_crowding(const struct listener *listener, struct error *err);
