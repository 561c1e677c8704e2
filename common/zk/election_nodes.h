/* The masters' election, in the form that Mesos's clients look for: each has an ephemeral node
 * json.info_NUMBER that describes it, and the lowest number leads. Any other node is skipped. */
#pragma once

#include "common/codec/pb.h"
#include "common/zk/session.h"

struct contender {
    const char *node;
    uint64_t number;
    MasterInfo *info; /* It is not authenticated. */
    bool is_own;      /* this session has entered it */
};

struct contenders {
    struct contender *items; /* the leader first */
    size_t count;
    const char *trouble; /* why they cannot be read; or NULL */
};

struct election_nodes;

/* `on_change` is called whenever they have been read anew. Destroy it after `zk`. */
struct election_nodes *election_nodes_create(struct event_base *base, struct zk *zk,
                                             const char *path, void (*on_change)(void *context),
                                             void *context);
void election_nodes_destroy(struct election_nodes *nodes); /* accepts NULL */
/* Call at each connection. It goes on by itself from there. */
void election_nodes_start(struct election_nodes *nodes);
/* As last read, until the next on_change. NULL before the first of this connection. */
const struct contenders *election_nodes_contenders(const struct election_nodes *nodes);

void election_nodes_enter(const struct election_nodes *nodes, const MasterInfo *info,
                          struct zk_batch *batch);
