/* Writes a leader's records to ZooKeeper, one request at a time. Each request replaces the head, on
 * the condition that nobody else has, and that the leader's znode is still in the election. So a
 * leader that has been replaced can write nothing, and each write that succeeds renews its lease.
 *
 * A journal's batch is never divided, unless it is too large for one request by itself. The writer
 * borrows the replica and the handlers. */
#pragma once

#include "master/failover/replica.h"

struct zk_writer_handlers {
    /* A write has been committed, and with it every batch up to `batch`. The first write of a term
     * claims the head. */
    void (*on_written)(void *context, int64_t sent_ms, uint64_t batch);
    /* Nothing more will be written. `why` completes "The master ...", and is NULL after
     * zk_writer_finish. */
    void (*on_end)(void *context, const char *why);
};

struct zk_writer;

struct zk_writer *zk_writer_create(struct replica *replica,
                                   const struct zk_writer_handlers *handlers, void *context);
/* Call this after the replica is closed. Accepts NULL. */
void zk_writer_destroy(struct zk_writer *writer);

/* Begins a term. `head` gives the epoch and the rest, and is copied. The replica must be current,
 * unless the head has no `node`: then this is an import, which makes ZooKeeper match the
 * replica. */
void zk_writer_begin(struct zk_writer *writer, const SharedHead *head);
/* Writes what is queued, and then a head that names no leader. */
void zk_writer_finish(struct zk_writer *writer);
/* Drops what is queued. No handler is called. */
void zk_writer_abandon(struct zk_writer *writer);
/* Returns true if there is no term, and no reply is still to come. */
bool zk_writer_is_idle(const struct zk_writer *writer);
void zk_writer_reconnected(struct zk_writer *writer);

/* Sets SharedHead's `acl_owner` from the next write on. Call this only during a term. */
void zk_writer_set_acl_owner(struct zk_writer *writer, const char *acl_owner);
/* Writes each record that the other key has sealed again with the current key, between other
 * writes. */
void zk_writer_reseal(struct zk_writer *writer);
bool zk_writer_is_resealing(const struct zk_writer *writer);

void zk_writer_write(struct zk_writer *writer, const MasterRecord *record);
void zk_writer_end_batch(struct zk_writer *writer, uint64_t batch);
bool zk_writer_has_unwritten(const struct zk_writer *writer);
