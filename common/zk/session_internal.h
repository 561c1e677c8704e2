/* Shared by session.c, which keeps the connection, and requests.c, which uses it. */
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
    uint64_t connections;        /* that it has had */
    size_t first_server;         /* that the library is to try */
    size_t silent_servers;       /* without an answer, since it was last connected */
    struct event *io_event;      /* what zookeeper_interest asks for */
    struct event *connect_timer; /* while it is not connected */
    int64_t started_ms;          /* when it was last connected, or began anew */

    /* The resolver's during a look-up. */
    struct worker *resolver;
    struct work_item lookup;
    bool is_looking_up;
    struct buf addresses;
    struct error lookup_error;
};
