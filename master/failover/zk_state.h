/* The shared state, in memory, and its form in ZooKeeper.
 *
 * Under PATH/state are 128 buckets, and in those one node for each record. A node is named after
 * its table and a keyed digest of its content, so it never changes: another takes its place. The
 * node PATH/state itself is the head, which holds a digest of the names in each bucket, under a
 * keyed digest of its own. Without the key, no record can be forged, brought back or removed
 * unnoticed; and one look at the head tells which buckets have changed. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/db/db.h"
#include "master/failover/shared_keys.h"

enum { BUCKETS = 128, BUCKET_DIGEST_SIZE = 16, SHARED_FORMAT = 1 };

struct stored {
    char *name;
    char *key; /* its table's name, and its key there */
    size_t bucket;
    uint64_t order;
    int table;
    struct buf bytes;
    bool is_erased;           /* kept only until the local copy has heard of that */
    struct link link;         /* in its bucket */
    struct link unsaved_link; /* in mirror.unsaved */
};

struct mirror {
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
        bool is_committed; /* it is as some head has had it */
    } buckets[BUCKETS];
};

void mirror_init(struct mirror *mirror, const char *zk_path, const struct shared_keys *keys);
void mirror_free(struct mirror *mirror);
char *mirror_path(const struct mirror *mirror, size_t bucket,
                  const char *name); /* `name` may be NULL */
size_t mirror_bucket_of(const struct mirror *mirror, const char *path);

/* Whether a node has the form of a record's name. No other node in a bucket is ours. */
bool mirror_is_record_name(const char *name);
/* Whether that kind of record belongs in ZooKeeper. */
bool record_is_shared(const MasterRecord *record);

/* Neither is in the mirror yet. The first keeps the order of any record with the same key. The
 * second returns NULL unless a master has made that node. */
struct stored *stored_make(struct mirror *mirror, const MasterRecord *record);
struct stored *stored_read(const struct mirror *mirror, const char *name, const char *data,
                           size_t length);
bool stored_has_current_seal(const struct mirror *mirror, const struct stored *stored);
void stored_free(struct stored *stored);
const MasterRecord *stored_open(const struct stored *stored, struct arena *arena);

struct stored *mirror_find(const struct mirror *mirror, const char *key); /* or NULL */
void mirror_put(struct mirror *mirror, struct stored *stored);            /* takes it over */
void mirror_erase(struct mirror *mirror, struct stored *stored);

/* Sorts `names`. */
void names_digest(const char **names, size_t count, uint8_t digest[BUCKET_DIGEST_SIZE]);
const uint8_t *mirror_digest(struct mirror *mirror, size_t bucket);

/* Table by table, oldest first. */
int mirror_load(const struct mirror *mirror, db_record_fn *restore, void *context,
                struct error *err);
/* Writes what has changed since the last time. Returns how much that was. */
size_t mirror_save(struct mirror *mirror, struct journal *journal);

/* With the mirror's digests. */
void mirror_seal_head(struct mirror *mirror, SharedHead head, struct buf *out);
/* The caller frees it with pb_free. NULL unless a master with one of these keys has made it. */
SharedHead *mirror_open_head(const struct mirror *mirror, const char *data, size_t length);
