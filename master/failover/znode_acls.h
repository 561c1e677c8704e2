/* With a URL that has no password, the leader restricts each of our znodes to the password that
 * derives from the current key. That is needed after an upgrade from 0.1.0, which left them open to
 * all, and when the CA is rotated. The head says whether the pass is complete, so the next leader
 * repeats one that is not. */
#pragma once

#include "common/zk/election_nodes.h"
#include "master/failover/zk_writer.h"

/* The struct is idle when all but its first two members are zeroed. */
struct znode_acls {
    struct replica *replica;
    struct zk_writer *writer;
    char owner[DIGEST_TEXT_SIZE]; /* of the pass that was begun last; or empty */
    size_t next_bucket;
    size_t awaited; /* replies that are still to come */
    bool has_failed;
};

bool znode_acls_are_current(const struct replica *replica);
/* Begins a pass over the znodes, unless one is under way or needless. The caller leads, and is
 * connected. */
void znode_acls_update(struct znode_acls *acls, const struct contenders *masters);
/* Call this when a term ends, and with `is_reconnected` when replies have been lost. */
void znode_acls_stop(struct znode_acls *acls, bool is_reconnected);
