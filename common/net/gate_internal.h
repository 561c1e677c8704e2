/* Shared by gate.c, which lets callers in, and caller.c, which looks after each. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/net/gate.h"

/* Counts events within the current second. */
struct rate {
    int64_t second;
    int64_t count;
};

/* All connections from one IP address, or from one user on the Unix socket. */
struct source {
    char *name;
    int64_t connections;
    int64_t pending; /* not yet admitted */
    struct rate arrivals;
    struct link idle_link;
};

struct gate {
    struct event_base *base;
    struct gate_limits limits;
    gate_arrival_fn *on_arrival;
    void *context;
    SSL_CTX *tls;
    struct evconnlistener *listeners[3];
    size_t listener_count;
    struct event *resume_accepting;
    char *socket_path;
    struct list callers;
    struct map sources;
    struct list idle_sources; /* kept while their rate still counts */
    struct rate logged;
};

void caller_start(struct gate *gate, int fd, struct source *source, struct caller_facts facts);
void caller_destroy_all(struct gate *gate);
void gate_release_source(struct gate *gate, struct source *source);
void gate_log_refusal(struct gate *gate, const char *source, const char *reason);
/* The refusal as a frame or, for anyone else, as an HTTP response, which a person can read too. */
void refusal_encode(struct buf *out, enum caller_protocol protocol, RefusalCode code,
                    const char *message);
