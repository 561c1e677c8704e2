/* Shared by gate.c, which lets callers in, caller.c, which looks after each, and listener_shares.c.
 */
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
    struct list pending; /* callers that are not yet admitted, oldest first */
    struct rate arrivals;
    struct link idle_link;
};

struct listener {
    struct event_base *base;
    struct listener_limits limits;
    listener_arrival_fn *on_arrival;
    void *context;
    SSL_CTX *tls;
    struct evconnlistener *listeners[3];
    size_t listener_count;
    /* One that systemd holds on every address, though only `served` and loopback are wanted. */
    struct evconnlistener *wide_listener;
    struct address served;
    struct event *resume_accepting;
    char *socket_path; /* to be removed at the end */
    struct list callers;
    struct holders users;
    struct holders unidentified; /* by source. Agents and operators are in neither. */
    struct map sources;
    struct list idle_sources; /* kept while their rate still counts */
    struct rate logged;
};

void caller_start(struct listener *gate, int fd, struct source *source, struct caller_facts facts);
void caller_destroy_all(struct listener *gate);
struct caller *caller_of_holding(struct holding *holding);
/* Says why if it can, and frees the descriptor at once. */
void caller_evict(struct caller *caller, const char *why);
/* The source's oldest caller that is not admitted, if it has had that long; otherwise NULL. */
struct caller *caller_pending_for(const struct source *source, int64_t ms);

/* For one more caller. */
int listener_make_room(struct listener *gate, struct error *err);
int listener_charge(struct listener *gate, struct holding *holding, const struct identity *identity,
                    struct error *err);
/* Refuses a connection that has no stream. Does not close it. */
void listener_send_refusal(int fd, bool on_unix_socket, const char *reason);
void listener_release_source(struct listener *gate, struct source *source);
void listener_log_refusal(struct listener *gate, const char *source, const char *reason);
/* The refusal as a frame or, for anyone else, as an HTTP response, which a person can read too. */
void refusal_encode(struct buf *out, enum caller_protocol protocol, RefusalCode code,
                    const char *message);
