/* One connection that a listener has accepted. The listener owns it; a protocol's code attaches
 * handlers to it, and reads and writes its stream. The connection watches its own backlog, so that
 * a peer that stops reading costs a bounded amount of memory. */
#pragma once

#include <sys/types.h>

#include "common/model/identity.h"
#include "common/net/frames.h"

struct connection;

enum connection_protocol { CONNECTION_UNKNOWN, CONNECTION_FRAMES, CONNECTION_HTTP };

struct connection_info {
    enum connection_protocol protocol;
    bool on_unix_socket;
    uid_t uid;          /* of the peer, on the Unix socket only */
    const char *source; /* an IP address, or "uid N" for a peer on this host */
    struct stream *stream;
};

enum close_reason {
    CONNECTION_CLOSED_BY_PEER,
    CONNECTION_DROPPED,          /* it has passed a limit */
    CONNECTION_CLOSED_BY_DAEMON, /* the daemon is stopping, or no longer leads */
};

struct connection_handlers {
    /* Is called when input has arrived, and when the connection may be read again. It must read
     * only while connection_may_read is true. */
    void (*on_input)(void *context);
    /* Is the last call. The connection must not be used after it. */
    void (*on_gone)(void *context, enum close_reason reason);
    /* May be NULL. Is called in place of on_gone when the connection has passed a limit, and must
     * tell the peer why and close the connection. */
    void (*on_dropping)(void *context, const char *why);
};

const struct connection_info *connection_info(const struct connection *connection);
/* Borrows `handlers`. */
void connection_attach(struct connection *connection, const struct connection_handlers *handlers,
                       void *context);
/* Passes the connection to its listener's arrival function again, for other handlers to attach. */
void connection_redispatch(struct connection *connection);
/* Marks the peer as authenticated, so that the handshake timeout no longer applies. */
void connection_admit(struct connection *connection);
/* Counts the connection towards that user's share, or as part of the reserve. That may end another
 * user's connection, whose on_gone is then called. On failure, refuse the connection. */
int connection_charge(struct connection *connection, const struct identity *identity,
                      struct error *err);
/* When connections run out, an idle one is closed before the same user's busy ones. */
void connection_set_idle(struct connection *connection, bool is_idle);

bool connection_may_read(const struct connection *connection);
/* Returns whether so much output is waiting that the connection's input is not read. */
bool connection_is_backed_up(const struct connection *connection);
void connection_set_paused(struct connection *connection, bool paused);
/* Lets the loop serve the other connections, and then calls on_input again. */
void connection_yield(struct connection *connection);
/* Applies the limits on the backlog. Call it after adding to the stream's output. */
void connection_wrote(struct connection *connection);
/* Lifts --stall_timeout and --max_backlog, for an owner that bounds its own output. */
void connection_allow_stalls(struct connection *connection);
/* Lifts --stall_timeout alone: the peer may read nothing for any time, with a bounded backlog. */
void connection_allow_pauses(struct connection *connection);
/* Logs the refusal, unless the listener has logged too many in this second. */
void connection_log_refusal(struct connection *connection, const char *reason);

/* After either of these two, no handler is called and the connection must not be used. */
void connection_close(struct connection *connection);
/* Tells the peer why in its own protocol, logs that, and closes. */
void connection_refuse(struct connection *connection, RefusalCode code, const char *message);
