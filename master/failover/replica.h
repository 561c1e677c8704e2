/* One master's replica of the shared state. It owns the ZooKeeper session and the records in
 * memory, and copies them to master.db. The follower keeps it up to date on a standby, and the
 * ZooKeeper writer on the leader. */
#pragma once

#include "common/zk/session.h"
#include "master/failover/zk_state.h"

struct replica {
    struct event_base *base;
    const struct zk_url *url;
    struct zk *zk;
    struct zk_state state;

    SharedHead *head; /* the newest that was read or written; NULL before the first */
    int32_t head_version;
    int64_t head_changed_ms; /* when this master saw it change, on the monotonic clock */

    struct journal copy;
    CopyRow *copied; /* as the file has it; NULL if it is no copy yet */
};

enum replica_source {
    FROM_ZOOKEEPER, /* ZooKeeper's rows replace the file's; a single master's file is refused */
    FROM_FILE
};

/* Loads the file's shared rows. The caller then sets `zk`, and calls replica_set_keys. */
int replica_open(struct replica *replica, struct db *db, const struct shared_keys *keys,
                 enum replica_source source, struct error *err);
void replica_close(struct replica *replica);
/* Sets the keys, and gives the session the passwords that derive from them, unless the URL has
 * one. */
void replica_set_keys(struct replica *replica, const struct shared_keys *keys);
/* Gives the value that the head's `acl_owner` has once every znode belongs to the current key's
 * password. */
void replica_name_acl_owner(const struct replica *replica, char owner[DIGEST_TEXT_SIZE]);

/* Checks that a head is from this cluster, and no older than what was seen before. The error
 * completes "The master ...". */
int replica_check_head(const struct replica *replica, const SharedHead *head, struct error *err);
/* Takes over `head`. */
void replica_set_head(struct replica *replica, SharedHead *head, int32_t version);
/* Returns an epoch greater than any before, even if ZooKeeper's content was once lost. */
uint64_t replica_next_epoch(const struct replica *replica);
/* Brings the file up to date, unless the state in memory holds what may never have been
 * committed. */
void replica_save(struct replica *replica);
/* Makes the path, the buckets and the first head, or fails with ZNODEEXISTS. */
void replica_create_state(struct replica *replica, bool is_partial, zk_reply_fn *on_reply,
                          void *context);
