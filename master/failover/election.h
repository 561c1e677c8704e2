/* Takes part in the election, follows the leader, and leads when its turn comes. The election owns
 * this master's replica, its follower and its ZooKeeper writer.
 *
 * Safety does not rest on ZooKeeper's ending a session. A leader acts only until its lease runs
 * out, counted from before its last write. The next leader begins only once that lease is over,
 * counted from after it saw that write, unless the leader has written that it has stepped down. */
#pragma once

#include "master/failover/replica.h"

/* Who leads, as this master sees it. Exactly one pointer is set: `leader` if another master leads,
 * `term` if this one does, and otherwise `no_leader_reason`, which completes "The master ...".
 * `is_passing` says that a leader is to be expected soon. */
struct election_status {
    const MasterInfo *leader;
    const char *no_leader_reason;
    bool is_passing;
    const Term *term;
    const MasterInfo **masters; /* all that stand in the election, as far as is known */
    size_t master_count;
};

struct election_handlers {
    /* Called when this master does not lead, or no longer does. Returns the identity under which it
     * stands next. `why` completes "The master ...", and is NULL unless it has led. */
    const MasterInfo *(*stand_by)(void *context, const char *why);
    /* Called when this master is elected. The handler restores the state with election_load, and
     * on_lease follows. */
    int (*lead)(void *context, uint64_t epoch, struct error *err);
    void (*on_lease)(void *context, int64_t until_ms);
    void (*on_status)(void *context, const struct election_status *announced);
    /* Called on a standby when election_find shows all that was committed. It may be repeated. */
    void (*on_current)(void *context);
    /* These serve the journal of a term. Their context is passed to the handlers above too. */
    struct db_handlers store;
};

struct election_settings {
    const struct zk_url *url;
    int64_t timeout_ms;
    struct shared_keys keys;
    struct db *db;
};

struct election;

struct election *election_create(struct event_base *base, const struct election_settings *settings,
                                 const struct election_handlers *handlers, struct error *err);
void election_destroy(struct election *election); /* accepts NULL */

int election_load(struct election *election, db_record_fn *restore, void *context,
                  struct error *err);
/* Returns the sink for a term's journal. A batch counts as committed once ZooKeeper has its records
 * of shared tables. master.db gets a copy, for which nothing waits. */
struct journal_sink election_sink(struct election *election);
/* Says why master.db cannot be written, or with NULL that it can again. */
void election_set_copy_error(struct election *election, const char *error);
/* Returns the record of that shared table with that key, or NULL if there is none. */
const MasterRecord *election_find(const struct election *election, MasterRecordRowCase table,
                                  const char *key, struct arena *arena);
bool election_knows_revoked(const struct election *election, const char *certificate_serial);

void election_set_keys(struct election *election, const struct shared_keys *keys);
/* Returns why the masters cannot take the next step in rotating the CA, or NULL. Only the leader
 * may ask. */
const char *election_rotation_obstacle(struct election *election, bool needs_newest_key,
                                       struct arena *arena);

/* Lets the next master lead at once. The caller is stopping, and has stopped acting. Breaks the
 * loop when the handover is written, or after a second. */
void election_retire(struct election *election);
