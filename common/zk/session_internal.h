/* The state of a session, which session.c and requests.c share. session.c keeps the connection and
 * is the only writer. */
#pragma once

#include "common/base/buf.h"
#include "common/loop/worker.h"
#include "common/zk/session.h"

struct zk {
    struct event_base *base;
    const struct zk_url *url;
    int64_t timeout_ms;
    const struct zk_handlers *handlers;
    void *context;

    char *owner; /* as given to zk_set_credentials */
    char *other;
    bool has_had_other;

    zhandle_t *handle; /* NULL while the servers are being looked up */
    bool is_connected;
    uint64_t connections;        /* how many it has had */
    size_t first_server;         /* the index of the server to try first */
    size_t silent_servers;       /* tried in vain since it was last connected */
    struct event *io_event;      /* what zookeeper_interest asks for */
    struct event *connect_timer; /* runs while it is not connected */
    int64_t started_ms;          /* when it last connected, lost that, or restarted */

    /* During a look-up, `addresses` and `lookup_error` belong to the resolver's thread. */
    struct worker *resolver;
    struct work_item lookup;
    bool is_looking_up;
    struct buf addresses;
    struct error lookup_error;
};
