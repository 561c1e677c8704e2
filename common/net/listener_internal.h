/* What the listener's three files share: listener.c accepts connections, connection.c serves each
 * one, and listener_shares.c divides them among users. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/net/address.h"
#include "common/net/connection_groups.h"
#include "common/net/listener.h"

/* Counts events within the current second. */
struct rate {
    int64_t second;
    int64_t count;
};

/* All connections from one IP address, or from one user of this host. */
struct source {
    char *name;
    int64_t connections;
    struct list pending; /* connections that are not yet admitted, oldest first */
    struct rate arrivals;
    struct link idle_link;
};

struct listener {
    struct event_base *base;
    struct listener_limits limits;
    listener_arrival_fn *on_arrival;
    void *context;
    SSL_CTX *tls;
    struct evconnlistener *acceptors[3];
    size_t acceptor_count;
    /* The acceptor that systemd has bound to every address, though only `served` and loopback are
     * wanted; or NULL. */
    struct evconnlistener *wildcard_acceptor;
    struct address served;
    struct event *resume_accepting;
    char *socket_path; /* to be removed at the end */
    struct list connections;
    struct connection_groups users;
    /* These are grouped by source. Agents and operators are in neither table. */
    struct connection_groups unidentified;
    struct map sources;
    struct list idle_sources; /* kept while their rate still counts */
    struct rate logged;
};

void connection_start(struct listener *listener, int fd, struct source *source,
                      struct connection_info info);
void connection_destroy_all(struct listener *listener);
struct connection *connection_of_entry(struct group_entry *entry);
/* Tells the peer why if it can, and frees the descriptor at once. */
void connection_evict(struct connection *connection, const char *why);
/* Returns the source's oldest connection that is not admitted, if it is at least `ms` old;
 * otherwise NULL. */
struct connection *connection_pending_for(const struct source *source, int64_t ms);

/* Makes room for one more connection, by closing another if necessary. */
int listener_make_room(struct listener *listener, struct error *err);
int listener_charge(struct listener *listener, struct group_entry *entry,
                    const struct identity *identity, struct error *err);
/* Refuses a connection that has no stream. Does not close it. */
void listener_send_refusal(int fd, bool on_unix_socket, const char *reason);
void listener_release_source(struct listener *listener, struct source *source);
void listener_log_refusal(struct listener *listener, const char *source, const char *reason);
/* Encodes the refusal as a frame or, for any other protocol, as an HTTP response, which a person
 * can read too. */
void connection_encode_refusal(struct buf *out, enum connection_protocol protocol, RefusalCode code,
                               const char *message);
