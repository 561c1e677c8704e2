/* Where callers come in. The gate listens, applies the limits that hold before anyone is known,
 * does the TLS handshake, and tells frames from HTTP. It then watches over each caller's output,
 * so that one who stops reading costs a bounded amount of memory. When connections run out, it
 * closes one of whoever holds the most. */
#pragma once

#include <sys/types.h>

#include "common/flags/flags.h"
#include "common/model/identity.h"
#include "common/net/frames.h"

struct address;
struct listener;
struct caller;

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

enum connection_protocol { CONNECTION_UNKNOWN, CONNECTION_FRAMES, CALLER_HTTP };

struct caller_facts {
    enum connection_protocol protocol;
    bool on_unix_socket;
    uid_t uid;          /* if so */
    const char *source; /* an IP address, or "uid N" for a caller on this host */
    struct stream *stream;
};

enum departure {
    CONNECTION_CLOSED_BY_PEER,
    CONNECTION_DROPPED,          /* for passing a limit */
    CONNECTION_CLOSED_BY_DAEMON, /* the daemon is stopping, or no longer leads */
};

struct connection_handlers {
    /* Also called when the caller may be read again. Read only while connection_may_read. */
    void (*on_input)(void *context);
    void (*on_gone)(void *context, enum departure reason); /* the last call */
    /* Optional, in place of on_gone for a caller that has passed a limit: says so, and closes. */
    void (*on_dropping)(void *context, const char *why);
};

/* Must either attach to the caller or refuse it. */
typedef void listener_arrival_fn(void *context, struct caller *connection);

struct listener *listener_create(struct event_base *base, const struct listener_limits *limits,
                                 listener_arrival_fn *on_arrival, void *context);
void listener_destroy(
    struct listener *listener); /* tells every attached caller's on_gone; accepts NULL */
/* Tells every attached caller's on_gone, and closes them, saying why where their protocol allows.
 */
void listener_close_all(struct listener *listener, const char *why);
/* On `ip` and on loopback; on every address if `ip` is NULL. Returns the port, which matters
 * when 0 was asked for. Like listener_listen_unix, it prefers a socket that systemd has passed. */
int listener_listen_tcp(struct listener *listener, const char *ip, uint16_t port,
                        struct error *err);
/* On that address alone. */
int listener_listen_at(struct listener *listener, const struct address *address, struct error *err);
int listener_listen_unix(struct listener *listener, const char *path, struct error *err);
/* For the connections that follow. Takes over the reference. */
void listener_set_tls(struct listener *listener, SSL_CTX *tls);
/* Returns -1, and names the largest holders, if few connections are left. */
int listener_check_crowding(const struct listener *listener, struct error *err);

const struct caller_facts *caller_facts(const struct caller *connection);
void connection_attach(struct caller *connection, const struct connection_handlers *handlers,
                       void *context);
/* The caller is known: the handshake timeout no longer applies. */
void connection_admit(struct caller *connection);
/* Counts the connection towards that user's share, or as part of the reserve. That may end another
 * user's connection, whose on_gone is then called. On failure, the caller is to be refused. */
int connection_charge(struct caller *connection, const struct identity *identity,
                      struct error *err);
/* Nothing is under way on it, so it is closed before its holder's busy connections. */
void connection_set_idle(struct caller *connection, bool is_idle);
bool connection_may_read(const struct caller *connection);
bool connection_is_backed_up(const struct caller *connection); /* much is waiting for it */
void connection_set_paused(struct caller *connection, bool paused);
/* Lets the loop serve the others, and then calls on_input again. */
void connection_yield(struct caller *connection);
/* Call after adding to the stream's output. */
void connection_wrote(struct caller *connection);
/* For an owner that writes only while connection_may_read: the caller may take as long as it likes.
 */
void connection_allow_stalls(struct caller *connection);
/* The caller may read nothing for any time, but its backlog is still bounded. */
void connection_allow_pauses(struct caller *connection);
/* Within the gate's limit on log lines. */
void connection_log_refusal(struct caller *connection, const char *reason);

/* After either of these, no handler is called and the caller must not be used. */
void connection_close(struct caller *connection);
/* Tells the caller why in its own protocol, logs that, and closes. */
void caller_refuse(struct caller *connection, RefusalCode code, const char *message);
