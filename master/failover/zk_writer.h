/* Writes a leader's records to ZooKeeper, one request at a time. Each request replaces the head, on
 * the condition that nobody else has, and that the leader's znode is still in the election. So a
 * leader that has been replaced can write nothing, and each write that succeeds renews its lease.
 *
 * A journal's batch is never divided, unless it is too large for one request by itself. The writer
 * borrows the replica and the handlers. */
#pragma once

#include "master/failover/replica.h"

struct scribe_handlers {
    /* A write has been committed, and with it every batch up to `batch`. The first write of a term
     * claims the head. */
    void (*on_written)(void *context, int64_t sent_ms, uint64_t batch);
    /* Nothing more will be written. `why` completes "The master ...", and is NULL after
     * zk_writer_finish. */
    void (*on_end)(void *context, const char *why);
};

struct scribe;

struct scribe *scribe_create(struct replica *replica, const struct scribe_handlers *handlers,
                             void *context);
/* Call this after the replica is closed. Accepts NULL. */
void scribe_destroy(struct scribe *scribe);

/* Begins a term. `head` gives the epoch and the rest, and is copied. The replica must be current,
 * unless the head has no `node`: then this is an import, which makes ZooKeeper match the
 * replica. */
void scribe_begin(struct scribe *scribe, const SharedHead *head);
/* Writes what is queued, and then a head that names no leader. */
void scribe_finish(struct scribe *scribe);
/* Drops what is queued. No handler is called. */
void scribe_abandon(struct scribe *scribe);
/* Returns true if there is no term, and no reply is still to come. */
bool scribe_is_idle(const struct scribe *scribe);
void scribe_reconnected(struct scribe *scribe);

/* Sets SharedHead's `acl_owner` from the next write on. Call this only during a term. */
void scribe_set_acl_owner(struct scribe *scribe, const char *acl_owner);
/* Writes each record that the other key has sealed again with the current key, between other
 * writes. */
void scribe_reseal(struct scribe *scribe);
bool scribe_is_resealing(const struct scribe *scribe);

void scribe_write(struct scribe *scribe, const MasterRecord *record);
void scribe_end_batch(struct scribe *scribe, uint64_t batch);
bool scribe_has_unwritten(const struct scribe *scribe);
