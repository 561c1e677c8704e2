/* How a peer reaches the master's core. The core sees no socket: to it, a peer's connection is a
 * `struct transport`, which is a member of the transport's own struct. There are three transports:
 * native.c, scheduler_api.c and http_call.c. One need not have a socket at all.
 *
 * A transport must:
 * - get a peer from master_connect or master_connect_http, passing an identity that it has
 *   authenticated and its `struct transport` as the connection. It does so only while server_leads;
 * - pass each frame to master_receive;
 * - call master_disconnect when its own side ends, unless the core has closed the peer first;
 * - call server_settle_soon after any of those;
 * - forget its peers, without master_disconnect, when the core is dropped (server_drop_core). That
 *   happens whenever this master stops leading, and the next core knows none of them.
 *
 * The core calls the functions below in the middle of its own work, so they must not call the core.
 * What they cannot finish they queue for the transport's step in server.c's `settle`. */
#pragma once

#include "master/core/master.h"

struct transport {
    /* Delivers or copies the frame, which lasts only as long as the call. */
    void (*send)(struct transport *transport, const Frame *frame);
    /* The core has dropped the peer, which must not be used again. `refusal` says why, or is NULL.
     */
    void (*close)(struct transport *transport, const Refusal *refusal);
    /* Returns the bytes that the peer has yet to take. It may be NULL if every peer comes from
     * master_connect_http. */
    size_t (*backlog)(struct transport *transport);
};

/* These are members of `struct master_io`. `connection` is a `struct transport`. */
void transport_send(void *connection, const Frame *frame);
void transport_close(void *connection, const Refusal *refusal);
size_t transport_backlog(void *connection);
