/* For a URL without a password: has the leader give every node of ours to the password that derives
 * from the current key. That is needed after an upgrade from 0.1.0, which left them open to all,
 * and when the CA is rotated. The head says how far this has come, so the next leader goes on with
 * it. */
#pragma once

#include "common/zk/election_nodes.h"
#include "master/failover/zk_writer.h"

/* Zeroed but for the first two members, it is idle. */
struct node_acls {
    struct replica *replica;
    struct scribe *scribe;
    char owner[DIGEST_TEXT_SIZE]; /* of the pass that was begun last; or empty */
    size_t next_bucket;
    size_t awaited; /* replies */
    bool has_failed;
};

bool node_acls_are_current(const struct replica *replica);
/* For a leader that is connected. Begins a pass, unless one is under way or needless. */
void node_acls_update(struct node_acls *acls, const struct contenders *masters);
/* Call when a term ends, and with `is_reconnected` when replies have been lost. */
void node_acls_stop(struct node_acls *acls, bool is_reconnected);
