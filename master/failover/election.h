/* Takes part in the election, follows the leader, and leads when its turn comes.
 *
 * Safety does not rest on ZooKeeper's ending a session. A leader acts only until its lease runs
 * out, counted from before its last write. The next begins only once that lease is over, counted
 * from after it saw that write, unless the leader has written that it has stepped down. */
#pragma once

#include "master/failover/replica.h"

struct leadership {
    const MasterInfo *leader; /* another master that leads; or NULL */
    const char *trouble; /* without one, and unless this one leads: completes "The master ..." */
    bool is_passing;     /* a leader is to be expected soon */
    const Term *term;    /* if this one leads */
};

struct election_handlers {
    /* It does not lead, or no longer. Returns who it is to be in its next term. `why` completes
     * "The master ...", and is NULL unless it has led. */
    const MasterInfo *(*stand_by)(void *context, const char *why);
    /* Restore with election_load. Its lease is given next. */
    int (*lead)(void *context, uint64_t epoch, struct error *err);
    void (*on_lease)(void *context, int64_t until_ms);
    void (*on_news)(void *context, const struct leadership *news);
    /* It stands by, and election_find shows all that was committed. May be repeated. */
    void (*on_current)(void *context);
    struct db_handlers store; /* for the journal of a term. Its context serves all of these. */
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
/* A batch counts as committed once ZooKeeper has its share. The file follows, as a copy. */
struct journal_sink election_sink(struct election *election);
void election_set_copy_trouble(struct election *election, const char *trouble);
/* `key` is "TABLE/KEY". NULL if there is no such record. */
const MasterRecord *election_find(const struct election *election, const char *key,
                                  struct arena *arena);
bool election_knows_revoked(const struct election *election, const char *certificate_serial);

void election_set_keys(struct election *election, const struct shared_keys *keys);
/* For the leader: why the masters cannot take the next step in rotating the CA, or NULL. */
const char *election_rotation_obstacle(struct election *election, bool needs_newest_key,
                                       struct arena *arena);

/* For a master that is stopping, and has stopped acting: lets the next one lead at once. Breaks the
 * loop when that is done, or after a second. */
void election_retire(struct election *election);
