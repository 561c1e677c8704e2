/* Watches the znodes of the masters' election, which have the form that Mesos's clients look for:
 * each master has an ephemeral znode json.info_NUMBER that describes it, and the lowest number
 * leads. Any other znode is skipped. The watcher owns the list of contenders, and borrows the
 * session and the path. */
#pragma once

#include "common/codec/pb.h"
#include "common/zk/session.h"

struct contender {
    const char *znode;
    uint64_t number;
    MasterInfo *info; /* not authenticated */
    bool is_own;      /* this session made the znode */
};

struct contenders {
    struct contender *items; /* the leader first */
    size_t count;
    const char *error; /* why they cannot be read; or NULL */
};

struct election_nodes;

/* `on_change` is called whenever the znodes have been read again. Destroy the watcher after
 * `zk`. */
struct election_nodes *election_nodes_create(struct event_base *base, struct zk *zk,
                                             const char *path, void (*on_change)(void *context),
                                             void *context);
void election_nodes_destroy(struct election_nodes *nodes); /* accepts NULL */
/* Starts to read and watch the znodes. Call it each time that the session connects. */
void election_nodes_start(struct election_nodes *nodes);
/* Returns the contenders as last read, which are valid until the next on_change. Returns NULL until
 * they have been read on this connection. */
const struct contenders *election_nodes_contenders(const struct election_nodes *nodes);

/* Adds the creation of this master's own znode to `batch`. */
void election_nodes_enter(const struct election_nodes *nodes, const MasterInfo *info,
                          struct zk_batch *batch);
