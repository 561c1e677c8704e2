/* Drives the master's core from the event loop. */
#pragma once

#include "common/base/list.h"
#include "common/daemon/daemon.h"
#include "common/http/server.h"
#include "common/net/cidr.h"
#include "master/auth/keyring.h"
#include "master/auth/passwords.h"
#include "master/core/master.h"

struct server_options {
    const char *operator_group;
    bool private_cluster;
    int64_t max_frame_size;
    int64_t max_subscribers;
    struct networks plain_http_from;
    struct loopback_rule loopback;
};

/* What the core knows as a connection: a member of each transport's own struct. */
struct transport {
    void (*send)(struct transport *transport, const Frame *frame);
    void (*close)(struct transport *transport, const Refusal *refusal);
    size_t (*backlog)(struct transport *transport); /* only where agents connect */
};

struct server {
    struct event_base *base;
    struct server_options options;
    const struct listener_limits *limits;
    const struct listener *gate;
    struct flag_values flags;
    char *flags_json; /* as a member of an object */
    struct master *master;
    const struct keyring *keyring;
    struct election *election; /* NULL for a single master */
    struct worker *lookups;
    struct event *settle;
    struct passwords *passwords; /* NULL without --credentials */
    struct http_server *http;
    char *socket_path; /* absolute */
    char *database_path;
    bool store_is_failing;
    struct event *tick;
    int64_t tick_due_ms;
    int64_t certificate_expires_ms;
    int64_t clock_offset_ms;     /* of the wall clock from the monotonic one */
    struct event *on_clock_step; /* borrowed; made active when that changes */

    struct list closed_sessions; /* native.c */
    struct list finished_calls;  /* errands.c */
    struct list subscriptions;   /* scheduler_api.c */
    struct list unsettled_subscriptions;
    struct list subscribers; /* subscribers.c */

    /* standby.c */
    MasterInfo *leader;     /* another master; or NULL */
    char *no_leader_reason; /* why there is none */
    bool leader_is_expected;
    struct list waiters;
    struct list proxy_sessions; /* vouching.c */

    /* snapshots.c */
    struct list waiting_snapshots;
    struct list forked_snapshots;
    struct event *child_ended;

    /* backups.c */
    struct list backups;
    uint64_t backups_made;
    struct worker *backup_worker;
};

/* `master` is set afterwards, because creating it needs the port. */
void server_init(struct server *server, struct event_base *base,
                 const struct server_options *options, const struct listener_limits *limits);
void server_start(struct server *server, struct flag_values flags); /* once it is */
void server_free(struct server *server); /* after the gate is destroyed */

/* Ends every connection to the core, which the caller then destroys. */
void server_drop_core(struct server *server, struct listener *gate, const char *why);
bool server_leads(const struct server *server);

/* Call after any input to the core. */
void server_settle_soon(struct server *server);

/* For `struct master_io`. */
void server_send(void *connection, const Frame *frame);
void server_close(void *connection, const Refusal *refusal);
size_t server_backlog(void *connection);

/* For the gate, and for the database. Their context is the server. */
void server_on_arrival(void *context, struct caller *connection);
void server_on_committed(void *context, uint64_t batch);
void server_on_store_trouble(void *context, const char *error);
