#include "master/failover/zk_state.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "common/base/text.h"
#include "common/net/secret_proof.h"
#include "master/store/table_classes.h"

enum { NAME_DIGITS = 32, SEAL_SIZE = DIGEST_TEXT_SIZE - 1 };

void zk_state_init(struct zk_state *state, const char *zk_path, const struct shared_keys *keys)
{
    *state = (struct zk_state){ .keys = *keys, .path = xasprintf("%s/state", zk_path) };
}

char *zk_state_path(const struct zk_state *state, size_t bucket, const char *name)
{
    return xasprintf("%s/%02zx%s%s", state->path, bucket, name ? "/" : "", text_or(name, ""));
}

size_t zk_state_bucket_of(const struct zk_state *state, const char *path)
{
    return strtoul(path + strlen(state->path) + 1, NULL, 16);
}

/* The key depends on the purpose, so that a record cannot pass for a head. */
static void seal(const char *key, const char *purpose, const void *data, size_t length,
                 char digest[DIGEST_TEXT_SIZE])
{
    AUTO_FREE char *purpose_key = xasprintf("%s %s", purpose, key);
    keyed_digest(purpose_key, data, length, digest);
}

/* Returns the key whose seal begins with those digits, or NULL. */
static const char *find_sealer(const struct zk_state *state, const char *purpose, const void *data,
                               size_t length, const char *digits, size_t digit_count)
{
    const char *const keys[] = { state->keys.current, state->keys.other };
    for (size_t i = 0; i < COUNT_OF(keys) && *keys[i]; i++) {
        char digest[DIGEST_TEXT_SIZE];
        seal(keys[i], purpose, data, length, digest);
        if (CRYPTO_memcmp(digits, digest, digit_count) == 0)
            return keys[i];
    }
    return NULL;
}

/* ---- One record */

bool zk_state_is_record_name(const char *name)
{
    const char *dash = strchr(name, '-');
    return dash && strlen(dash + 1) == NAME_DIGITS &&
           strspn(dash + 1, "0123456789abcdef") == NAME_DIGITS;
}

static const char *find_record_sealer(const struct zk_state *state, const char *name,
                                      const void *data, size_t length)
{
    if (!zk_state_is_record_name(name))
        return NULL;
    return find_sealer(state, "record", data, length, strchr(name, '-') + 1, NAME_DIGITS);
}

/* Returns a record without content or name, or NULL if it is of no table that this version has. */
static struct stored_record *describe(const struct zk_state *state, const MasterRecord *record)
{
    if (!table_classes_find(record->row_case))
        return NULL;
    char *key = table_classes_record_key(record);
    const struct stored_record *earlier = zk_state_find(state, key);
    return NEW(struct stored_record, .key = key, .bucket = hash_text(key, 0) % BUCKETS,
               .order = earlier ? earlier->order : 0, .table = record->row_case);
}

static void give_name(const char *key, struct stored_record *stored)
{
    char digest[DIGEST_TEXT_SIZE];
    seal(key, "record", stored->bytes.data, stored->bytes.length, digest);
    stored->name =
        xasprintf("%.*s-%.*s", (int)strcspn(stored->key, "/"), stored->key, NAME_DIGITS, digest);
}

struct stored_record *zk_state_make_record(struct zk_state *state, const MasterRecord *record)
{
    struct stored_record *stored = describe(state, record);
    if (!stored->order)
        stored->order = ++state->last_order;
    MasterRecord plain = *record;
    plain.has_erase = false;
    pb_pack(MSG(SharedRecord, .order = stored->order, .record = &plain), &stored->bytes);
    give_name(state->keys.current, stored);
    return stored;
}

struct stored_record *zk_state_read_record(const struct zk_state *state, const char *name,
                                           const char *data, size_t length)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *key = find_record_sealer(state, name, data, length);
    if (!key)
        return NULL;
    const SharedRecord *shared = pb_unpack(SharedRecord_DESCRIPTOR, data, length, &arena);
    struct stored_record *stored = shared ? describe(state, shared->record) : NULL;
    if (!stored)
        return NULL;
    stored->order = shared->order;
    buf_add(&stored->bytes, data, length);
    give_name(key, stored);
    if (text_equal(stored->name, name))
        return stored;
    zk_state_free_record(stored);
    return NULL;
}

bool zk_state_has_current_seal(const struct zk_state *state, const struct stored_record *stored)
{
    return find_record_sealer(state, stored->name, stored->bytes.data, stored->bytes.length) ==
           state->keys.current;
}

void zk_state_free_record(struct stored_record *stored)
{
    list_remove(&stored->link);
    list_remove(&stored->unsaved_link);
    buf_free(&stored->bytes);
    free(stored->name);
    free(stored->key);
    free(stored);
}

const MasterRecord *zk_state_open_record(const struct stored_record *stored, struct arena *arena)
{
    const SharedRecord *shared =
        pb_unpack(SharedRecord_DESCRIPTOR, stored->bytes.data, stored->bytes.length, arena);
    return shared->record;
}

/* ---- All records */

struct stored_record *zk_state_find(const struct zk_state *state, const char *key)
{
    struct stored_record *stored = map_get(&state->by_key, key);
    return stored && !stored->is_erased ? stored : NULL;
}

static void note_change(struct zk_state *state, struct stored_record *stored)
{
    state->buckets[stored->bucket].has_digest = false;
    state->buckets[stored->bucket].is_committed = false;
    list_append(&state->unsaved, &stored->unsaved_link);
}

void zk_state_erase(struct zk_state *state, struct stored_record *stored)
{
    stored->is_erased = true;
    list_remove(&stored->link);
    map_remove(&state->by_name, stored->name);
    note_change(state, stored);
}

void zk_state_put(struct zk_state *state, struct stored_record *stored)
{
    struct stored_record *earlier = map_get(&state->by_key, stored->key);
    map_put(&state->by_key, stored->key, stored);
    if (earlier) {
        map_remove(&state->by_name, earlier->name);
        zk_state_free_record(earlier);
    }
    map_put(&state->by_name, stored->name, stored);
    list_append(&state->buckets[stored->bucket].records, &stored->link);
    state->last_order = MAX(state->last_order, stored->order);
    note_change(state, stored);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void zk_state_digest_names(const char **names, size_t count, uint8_t digest[BUCKET_DIGEST_SIZE])
{
    AUTO_BUF struct buf all = { 0 };
    uint8_t sum[SHA256_DIGEST_LENGTH];
    if (count)
        qsort(names, count, sizeof(*names), by_text);
    for (size_t i = 0; i < count; i++)
        buf_add(&all, names[i], strlen(names[i]) + 1);
    SHA256((const uint8_t *)buf_text(&all), all.length, sum);
    memcpy(digest, sum, BUCKET_DIGEST_SIZE);
}

const uint8_t *zk_state_bucket_digest(struct zk_state *state, size_t bucket)
{
    struct bucket *own = &state->buckets[bucket];
    if (own->has_digest)
        return own->digest;
    AUTO_FREE const char **names = xcalloc(own->records.count, sizeof(*names));
    size_t count = 0;
    LIST_EACH (stored, &own->records, struct stored_record, link)
        names[count++] = stored->name;
    zk_state_digest_names(names, count, own->digest);
    own->has_digest = true;
    return own->digest;
}

struct sequence {
    struct stored_record **items;
    size_t count;
    struct arena arena;
};

static int by_order(const void *left, const void *right)
{
    const struct stored_record *a = *(struct stored_record *const *)left;
    const struct stored_record *b = *(struct stored_record *const *)right;
    if (a->table != b->table)
        return a->table < b->table ? -1 : 1;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    return 0;
}

static void sort(struct sequence *all)
{
    if (all->count)
        qsort(all->items, all->count, sizeof(struct stored_record *), by_order);
}

int zk_state_load(const struct zk_state *state, db_record_fn *restore, void *context,
                  struct error *err)
{
    struct sequence all = { 0 };
    for (size_t i = 0; i < BUCKETS; i++) {
        LIST_EACH (stored, &state->buckets[i].records, struct stored_record, link)
            ARENA_APPEND(&all.arena, all.items, all.count, stored);
    }
    sort(&all);
    int result = 0;
    for (size_t i = 0; result == 0 && i < all.count; i++) {
        AUTO_ARENA struct arena arena = { 0 };
        if (restore(context, zk_state_open_record(all.items[i], &arena), err) < 0)
            result = error_wrap(err, "the record %s", all.items[i]->key);
    }
    arena_free(&all.arena);
    return result;
}

size_t zk_state_save(struct zk_state *state, struct journal *journal)
{
    struct sequence all = { 0 };
    LIST_EACH (stored, &state->unsaved, struct stored_record, unsaved_link)
        ARENA_APPEND(&all.arena, all.items, all.count, stored);
    sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO_ARENA struct arena arena = { 0 };
        struct stored_record *stored = all.items[i];
        MasterRecord record = *zk_state_open_record(stored, &arena);
        record.has_erase = record.erase = stored->is_erased;
        journal_write(journal, &record);
        list_remove(&stored->unsaved_link);
        if (stored->is_erased) {
            map_remove(&state->by_key, stored->key);
            zk_state_free_record(stored);
        }
    }
    arena_free(&all.arena);
    return all.count;
}

void zk_state_free(struct zk_state *state)
{
    LIST_DRAIN (stored, &state->unsaved, struct stored_record, unsaved_link)
        zk_state_free_record(stored);
    for (size_t i = 0; i < BUCKETS; i++) {
        LIST_DRAIN (stored, &state->buckets[i].records, struct stored_record, link)
            zk_state_free_record(stored);
    }
    map_free(&state->by_name);
    map_free(&state->by_key);
    free(state->path);
}

/* ---- The head */

void zk_state_seal_head(struct zk_state *state, SharedHead head, struct buf *out)
{
    uint8_t digests[BUCKETS][BUCKET_DIGEST_SIZE];
    char digest[DIGEST_TEXT_SIZE];
    for (size_t i = 0; i < BUCKETS; i++)
        memcpy(digests[i], zk_state_bucket_digest(state, i), BUCKET_DIGEST_SIZE);
    head.format = SHARED_FORMAT;
    head.digests = (ProtobufCBinaryData){ sizeof(digests), digests[0] };
    pb_pack(&head, out);
    seal(state->keys.current, "head", out->data, out->length, digest);
    buf_puts(out, digest);
}

SharedHead *zk_state_open_head(const struct zk_state *state, const char *data, size_t length)
{
    if (length < SEAL_SIZE)
        return NULL;
    length -= SEAL_SIZE;
    return find_sealer(state, "head", data, length, data + length, SEAL_SIZE)
               ? pb_unpack(SharedHead_DESCRIPTOR, data, length, NULL)
               : NULL;
}
