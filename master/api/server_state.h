/* What the transports and endpoints of master/api share: the current core, the settings, and the
 * request for a settle. It is the lowest layer of this folder and calls none of them; server.h is
 * the highest, and calls them all. An HTTP request's `context` is the server. */
#pragma once

#include "common/base/list.h"
#include "common/daemon/daemon.h"
#include "common/http/server.h"
#include "common/net/cidr.h"
#include "master/api/transport.h"
#include "master/auth/keyring.h"
#include "master/auth/local_users.h"
#include "master/auth/passwords.h"

struct server_options {
    const char *operator_group;
    bool private_cluster;
    int64_t max_frame_size;
    int64_t max_subscribers;
    struct cidr_list plain_http_from;
    struct loopback_rule loopback;
};

struct server {
    /* The program sets these, in master/main.c and master/leadership.c. server_free frees the
     * passwords, agent_requests and the two paths, and the rest are borrowed. */
    struct master *master;     /* is replaced whenever this master begins or ceases to lead */
    struct election *election; /* NULL for a single master */
    const struct listener *listener;
    const struct keyring *keyring;
    struct agent_requests *agent_requests;
    struct passwords *passwords; /* NULL without --credentials */
    char *socket_path;           /* absolute */
    char *database_path;
    int64_t certificate_expires_ms;
    struct event *on_clock_step; /* is made active when the wall clock has been set */

    /* Each group from here on is written only by the file that it names. */

    /* server.c */
    struct event_base *base;
    struct server_options options;
    struct local_user_policy local_users;
    const struct listener_limits *limits;
    struct flag_values flags;
    char *flags_json; /* as a member of an object */
    struct http_server *http;
    struct worker *lookups;
    struct event *settle;
    bool store_is_failing;
    struct event *tick;
    int64_t tick_due_ms;
    int64_t clock_offset_ms; /* of the wall clock from the monotonic one */

    /* native.c */
    struct list closed_sessions;

    /* http_call.c */
    struct list finished_calls;

    /* scheduler_api.c */
    struct list subscriptions;
    struct list unsettled_subscriptions;

    /* operator_events.c */
    struct list subscribers;

    /* standby.c */
    MasterInfo *leader;     /* another master; or NULL */
    char *no_leader_reason; /* completes "this master ..."; may be NULL */
    bool leader_is_expected;
    struct list waiters;

    /* standby_proxy.c */
    struct list proxy_sessions;

    /* forked_reads.c */
    struct list waiting_snapshots;
    struct list forked_snapshots;
    struct event *child_ended;

    /* backups.c */
    struct list backups;
    uint64_t backups_made;
    struct worker *backup_worker;
};

/* Returns whether the core may act: it is no standby's, and its lease has not run out. */
static inline bool server_leads(const struct server *server)
{
    return master_may_act(server->master, clock_now());
}

/* Has the core settled later in this turn of the loop. Call it after any input to the core. */
static inline void server_settle_soon(struct server *server)
{
    event_soon(server->settle);
}
