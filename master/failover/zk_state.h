/* The shared state, in memory, and its form in ZooKeeper. The state owns the records that are put
 * into it, and does no I/O.
 *
 * Under PATH/state are 128 buckets, and in those one znode for each record. A znode is named after
 * its table and a keyed digest (a seal) of its content, so it never changes: another takes its
 * place. The znode PATH/state itself is the head, which holds a digest of the names in each bucket,
 * under a seal of its own. Without the key, no record can be forged, brought back or removed
 * unnoticed; and one read of the head tells which buckets have changed. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/db/db.h"
#include "master/auth/shared_keys.h"

enum { BUCKETS = 128, BUCKET_DIGEST_SIZE = 16, SHARED_FORMAT = 1 };

struct stored_record {
    char *name;
    char *key; /* "TABLE/KEY" */
    size_t bucket;
    uint64_t order;
    MasterRecordRowCase table;
    struct buf bytes;
    bool is_erased;           /* kept only until master.db has been told */
    struct link link;         /* in its bucket */
    struct link unsaved_link; /* in zk_state.unsaved */
};

struct zk_state {
    struct shared_keys keys;
    char *path; /* of the head */
    struct map by_name;
    struct map by_key;
    struct list unsaved;
    uint64_t last_order;
    struct bucket {
        struct list records;
        uint8_t digest[BUCKET_DIGEST_SIZE];
        bool has_digest;
        bool is_committed; /* the bucket matches a head that was committed */
    } buckets[BUCKETS];
};

void zk_state_init(struct zk_state *state, const char *zk_path, const struct shared_keys *keys);
void zk_state_free(struct zk_state *state);
/* Returns the path of a record's znode or, if `name` is NULL, of the bucket. The caller frees
 * it. */
char *zk_state_path(const struct zk_state *state, size_t bucket, const char *name);
size_t zk_state_bucket_of(const struct zk_state *state, const char *path);

/* Returns whether a znode's name has the form of a record's. No other znode in a bucket is ours. */
bool zk_state_is_record_name(const char *name);

/* These two return a record that is not in the state yet. The first keeps the order of any record
 * with the same key. The second returns NULL unless a master has made that znode. */
struct stored_record *zk_state_make_record(struct zk_state *state, const MasterRecord *record);
struct stored_record *zk_state_read_record(const struct zk_state *state, const char *name,
                                           const char *data, size_t length);
bool zk_state_has_current_seal(const struct zk_state *state, const struct stored_record *stored);
void zk_state_free_record(struct stored_record *stored);
const MasterRecord *zk_state_open_record(const struct stored_record *stored, struct arena *arena);

/* Returns NULL if no record has that key, which is "TABLE/KEY". */
struct stored_record *zk_state_find(const struct zk_state *state, const char *key);
/* Takes over `stored`, in place of any record with the same key. */
void zk_state_put(struct zk_state *state, struct stored_record *stored);
void zk_state_erase(struct zk_state *state, struct stored_record *stored);

/* Sorts `names`, and gives the digest that a bucket of those znodes has. */
void zk_state_digest_names(const char **names, size_t count, uint8_t digest[BUCKET_DIGEST_SIZE]);
const uint8_t *zk_state_bucket_digest(struct zk_state *state, size_t bucket);

/* Passes the records to `restore` table by table, oldest first. */
int zk_state_load(const struct zk_state *state, db_record_fn *restore, void *context,
                  struct error *err);
/* Writes the records that have changed since the last call to `journal`. Returns their number. */
size_t zk_state_save(struct zk_state *state, struct journal *journal);

/* Packs and seals `head`, with the digests of the state's buckets. */
void zk_state_seal_head(struct zk_state *state, SharedHead head, struct buf *out);
/* Returns NULL unless a master with one of the state's keys has sealed the head. The caller frees
 * it with pb_free. */
SharedHead *zk_state_open_head(const struct zk_state *state, const char *data, size_t length);
