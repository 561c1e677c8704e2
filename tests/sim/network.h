/* Connections. Frames cross them packed, in order, each after a delay of its own. */
#pragma once

#include "common/base/list.h"
#include "common/base/timers.h"
#include "common/codec/pb.h"

struct world;
struct socket;

struct socket_handlers {
    void (*on_frame)(struct socket *socket, const Frame *frame);
    /* Called when the other end has closed, or this one has noticed a break. The socket is already
     * closed. */
    void (*on_end)(struct socket *socket);
};

/* One end of a connection. It stays valid until the world ends. */
struct socket {
    struct world *world;
    const char *name;
    const struct socket_handlers *handlers;
    void *owner;
    struct socket *other;
    bool open;
    bool broken;
    struct list inbox;
    struct timer delivery;
    const int64_t *asleep_until_ms; /* its process reads nothing before then; may be NULL */
    int64_t blocked_until_ms;       /* nothing gets through to this end before then */
    struct link link;
};

struct socket *socket_create(struct world *world, const char *name,
                             const struct socket_handlers *handlers, void *owner);
void socket_pair(struct socket *a, struct socket *b);
void socket_send(struct socket *socket, const Frame *frame);
/* Closes this end. What it has sent still arrives. */
void socket_close(struct socket *socket);
/* Loses what is in flight both ways. Each end learns of it after its own delay. */
void socket_break(struct socket *socket, int64_t notice_ms, int64_t other_notice_ms);
