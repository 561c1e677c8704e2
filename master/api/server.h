/* Drives the master's core from the event loop. */
#pragma once

#include "common/base/list.h"
#include "common/net/gate.h"
#include "master/core/master.h"

struct server_options {
    const char *operator_group;
    bool private_cluster;
    int64_t max_frame_size;
};

struct server {
    struct event_base *base;
    struct server_options options;
    struct master *master;
    struct worker *lookups;
    struct event *settle;
    struct list closed_connections;
};

/* `master` is set afterwards, because creating it needs the port. */
void server_init(struct server *server, struct event_base *base,
                 const struct server_options *options);
void server_free(struct server *server); /* after the gate is destroyed */

/* Call after any input to the core. */
void server_settle_soon(struct server *server);

/* For the gate, and for the database. Their context is the server. */
void server_on_arrival(void *server, struct caller *caller);
void server_on_committed(void *context, uint64_t batch);
void server_on_store_trouble(void *context, const char *trouble);
