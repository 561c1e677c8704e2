/* Writes a leader's records to ZooKeeper, one request at a time. Each request replaces the head,
 * on the condition that nobody else has, and that the leader's node is still in the election. So a
 * leader that has been replaced can write nothing, and each write that succeeds renews its lease.
 *
 * A journal's batch is never divided, unless it is too large for one request by itself. */
#pragma once

#include "master/failover/replica.h"

struct scribe_handlers {
    /* A write has been committed, and with it every batch up to `batch`. The first claims the head.
     */
    void (*on_written)(void *context, int64_t sent_ms, uint64_t batch);
    /* Nothing more will be written. `why` completes "The master ...", and is NULL if it was asked
     * to finish. */
    void (*on_end)(void *context, const char *why);
};

struct scribe;

struct scribe *scribe_create(struct replica *replica, const struct scribe_handlers *handlers,
                             void *context);
void scribe_destroy(struct scribe *scribe); /* after the replica; accepts NULL */

/* `head` gives the epoch and the rest, and is copied. The mirror must be current, unless the head
 * has no `node`: then it is an import, which makes ZooKeeper match the mirror. */
void scribe_begin(struct scribe *scribe, const SharedHead *head);
/* Writes what is queued, and then a head that names no leader. */
void scribe_finish(struct scribe *scribe);
/* Drops what is queued. No handler is called. */
void scribe_abandon(struct scribe *scribe);
bool scribe_is_idle(const struct scribe *scribe); /* no term, and no reply to come */
void scribe_reconnected(struct scribe *scribe);

/* During a term: see SharedHead. */
void scribe_set_acl_owner(struct scribe *scribe, const char *acl_owner);
/* Has each record that the mirror's other key has sealed written again, between other writes. */
void scribe_reseal(struct scribe *scribe);
bool scribe_is_resealing(const struct scribe *scribe);

void scribe_write(struct scribe *scribe, const MasterRecord *record);
void scribe_end_batch(struct scribe *scribe, uint64_t batch);
bool scribe_has_unwritten(const struct scribe *scribe);
