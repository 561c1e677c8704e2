/* A change goes into the state in memory first, and leaves operations: znodes to create and to
 * delete. Whenever the writer is unsure what ZooKeeper has, it lists the buckets in question, and
 * works their operations out anew. */
#include "master/failover/zk_writer.h"

#include "common/base/text.h"

enum {
    RENEWALS_PER_TIMEOUT = 10,
    AUDITED_PER_RENEWAL = 8, /* buckets, in case something else has changed them */
    RETRY_MS = 100,
    MAX_PATH_SIZE = 200, /* of a record's znode, beneath the head, and its operation */
    HEAD_ROOM = 64 << 10
};

/* A queued record or, if `record` is NULL, the end of a batch. */
struct change {
    struct pb_packed *record;
    size_t size;
    uint64_t batch;
    struct link link;
};

/* A znode that is to be created or deleted. */
struct chore {
    char *path;
    const struct stored *stored; /* NULL for a bucket, and to delete the znode */
    bool is_bucket;
    struct link link;
};

struct scribe {
    struct replica *replica;
    const struct scribe_handlers *handlers;
    void *context;
    SharedHead *head; /* NULL between terms */
    bool has_claimed;
    bool is_finishing;
    struct event *wake;
    struct event *renewal;
    bool is_renewal_due;

    struct list changes;
    size_t ended_batches; /* among the changes */
    uint64_t taken_batch;

    struct map chores_by_path;
    struct list chores;
    bool is_unsure_of_head;
    bool is_unsure_of[BUCKETS];
    size_t next_audited;
    size_t buckets_to_reseal; /* the buckets below this index */

    size_t awaited; /* replies that are still to come */
    struct list sent;
    int64_t sent_ms;
};

/* ---- Pending operations */

static void drop_chore(struct scribe *scribe, struct chore *chore)
{
    map_remove(&scribe->chores_by_path, chore->path);
    list_remove(&chore->link);
    free(chore->path);
    free(chore);
}

/* An operation that undoes a pending one cancels it instead. */
static void add_chore(struct scribe *scribe, size_t bucket, const char *name,
                      const struct stored *stored)
{
    char *path = mirror_path(&scribe->replica->mirror, bucket, name);
    struct chore *opposite = map_get(&scribe->chores_by_path, path);
    if (opposite) {
        drop_chore(scribe, opposite);
        free(path);
        return;
    }
    struct chore *chore = NEW(struct chore, path, stored, !name);
    map_put(&scribe->chores_by_path, path, chore);
    list_append(&scribe->chores, &chore->link);
}

static void apply(struct scribe *scribe, const MasterRecord *record)
{
    struct mirror *mirror = &scribe->replica->mirror;
    struct stored *stored = stored_make(mirror, record);
    struct stored *earlier = mirror_find(mirror, stored->key);
    bool is_same = earlier && text_equal(earlier->name, stored->name) && !record->erase;
    if (earlier && !is_same) {
        add_chore(scribe, earlier->bucket, earlier->name, NULL);
        mirror_erase(mirror, earlier);
    }
    if (record->erase || is_same) {
        stored_free(stored);
        return;
    }
    mirror_put(mirror, stored);
    add_chore(scribe, stored->bucket, stored->name, stored);
}

static void drop_change(struct scribe *scribe, struct change *change)
{
    scribe->ended_batches -= !change->record;
    list_remove(&change->link);
    free(change->record);
    free(change);
}

/* Returns the last change that is to go into the next request. */
static const struct change *choose_changes(const struct scribe *scribe)
{
    const struct change *last_whole = NULL;
    const struct change *last = NULL;
    size_t size = HEAD_ROOM;
    LIST_EACH (change, &scribe->changes, struct change, link) {
        size += change->size;
        if (last && size > ZK_MAX_BATCH_SIZE)
            break;
        last = change;
        last_whole = change->record ? last_whole : change;
    }
    return last_whole ? last_whole : last;
}

static void take_changes(struct scribe *scribe)
{
    const struct change *last = scribe->ended_batches ? choose_changes(scribe) : NULL;
    for (bool is_last = !last; !is_last;) {
        AUTO_ARENA struct arena arena = { 0 };
        struct change *change = LIST_HEAD_OF(&scribe->changes, struct change, link);
        is_last = change == last;
        if (change->record)
            apply(scribe, pb_open(change->record, &arena));
        else
            scribe->taken_batch = change->batch;
        drop_change(scribe, change);
    }
}

static size_t size_of_change(const struct scribe *scribe, size_t record_size)
{
    return record_size + 2 * (strlen(scribe->replica->mirror.path) + MAX_PATH_SIZE);
}

/* Reseals only what fits in one request, so that ZooKeeper matches the head after each. */
static void reseal_some(struct scribe *scribe)
{
    struct mirror *mirror = &scribe->replica->mirror;
    size_t size = HEAD_ROOM;
    for (; scribe->buckets_to_reseal; scribe->buckets_to_reseal--) {
        struct list *records = &mirror->buckets[scribe->buckets_to_reseal - 1].records;
        LIST_EACH (stored, records, struct stored, link) {
            if (stored_has_current_seal(mirror, stored))
                continue;
            size += size_of_change(scribe, stored->bytes.length);
            if (scribe->chores.count && size > ZK_MAX_BATCH_SIZE)
                return;
            AUTO_ARENA struct arena arena = { 0 };
            apply(scribe, stored_open(stored, &arena));
        }
    }
}

/* ---- Reading back what ZooKeeper has */

static void end(struct scribe *scribe, const char *why)
{
    scribe_abandon(scribe);
    scribe->handlers->on_end(scribe->context, why);
}

/* Returns whether the reply still matters. */
static bool count_reply(struct scribe *scribe)
{
    scribe->awaited--;
    event_soon(scribe->wake);
    return scribe->head != NULL;
}

static void on_head(void *context, const struct zk_reply *reply)
{
    struct scribe *scribe = context;
    struct error err;
    if (!count_reply(scribe))
        return;
    if (reply->code != ZOK) {
        zk_explain(scribe->replica->zk, reply->code, "read the state", &err);
        end(scribe, err.text);
        return;
    }
    /* Any head but one of a later epoch is this leader's own, or is damage to be written over. */
    SharedHead *head = mirror_open_head(&scribe->replica->mirror, reply->data, reply->length);
    bool is_replaced = head && head->epoch > scribe->head->epoch;
    pb_free(head);
    scribe->replica->head_version = reply->version;
    scribe->is_unsure_of_head = false;
    if (is_replaced)
        end(scribe, "has been replaced by another leader in ZooKeeper");
}

static void on_names(void *context, const struct zk_reply *reply)
{
    struct scribe *scribe = context;
    struct mirror *mirror = &scribe->replica->mirror;
    size_t bucket = mirror_bucket_of(mirror, reply->path);
    if (!count_reply(scribe))
        return;
    scribe->is_unsure_of[bucket] = false;
    LIST_EACH (chore, &scribe->chores, struct chore, link) {
        if (mirror_bucket_of(mirror, chore->path) == bucket)
            drop_chore(scribe, chore);
    }
    if (reply->code == ZNONODE)
        add_chore(scribe, bucket, NULL, NULL);
    AUTO(map_free) struct map listed = { 0 };
    for (int i = 0; i < reply->children->count; i++) {
        const char *name = reply->children->data[i];
        const struct stored *stored = map_get(&mirror->by_name, name);
        map_put(&listed, name, &listed);
        if (mirror_is_record_name(name) && (!stored || stored->bucket != bucket))
            add_chore(scribe, bucket, name, NULL);
    }
    LIST_EACH (stored, &mirror->buckets[bucket].records, struct stored, link) {
        if (!map_get(&listed, stored->name))
            add_chore(scribe, bucket, stored->name, stored);
    }
}

/* The head is read first: if an earlier write lands after that, the next write fails. */
static void find_out(struct scribe *scribe)
{
    struct replica *replica = scribe->replica;
    scribe->awaited += scribe->is_unsure_of_head;
    if (scribe->is_unsure_of_head)
        zk_get(replica->zk, replica->mirror.path, NULL, on_head, scribe);
    for (size_t i = 0; i < BUCKETS; i++) {
        if (!scribe->is_unsure_of[i])
            continue;
        AUTO_FREE char *path = mirror_path(&replica->mirror, i, NULL);
        scribe->awaited++;
        zk_list(replica->zk, path, NULL, on_names, scribe);
    }
}

static void doubt_last_write(struct scribe *scribe)
{
    scribe->is_unsure_of_head = scribe->is_renewal_due = true;
    LIST_EACH (chore, &scribe->sent, struct chore, link)
        scribe->is_unsure_of[mirror_bucket_of(&scribe->replica->mirror, chore->path)] = true;
    list_append_all(&scribe->chores, &scribe->sent);
}

/* ---- Writing */

static void note_success(struct scribe *scribe)
{
    struct replica *replica = scribe->replica;
    AUTO_BUF struct buf sealed = { 0 };
    LIST_DRAIN (chore, &scribe->sent, struct chore, link)
        drop_chore(scribe, chore);
    scribe->has_claimed = true;
    mirror_seal_head(&replica->mirror, *scribe->head, &sealed);
    replica_set_head(replica, mirror_open_head(&replica->mirror, sealed.data, sealed.length),
                     (int32_t)((uint32_t)replica->head_version + 1));
    for (size_t i = 0; i < BUCKETS; i++)
        replica->mirror.buckets[i].is_committed = !scribe->chores.count;
    replica_save(replica);
}

/* Removes the children that someone has made beneath the znodes that are to be deleted. */
static void prune_deleted(const struct scribe *scribe)
{
    LIST_EACH (chore, &scribe->sent, struct chore, link) {
        if (!chore->stored && !chore->is_bucket)
            zk_prune(scribe->replica->zk, chore->path);
    }
}

static void on_written(void *context, const struct zk_reply *reply)
{
    struct scribe *scribe = context;
    struct error err;
    if (!count_reply(scribe))
        return;
    bool may_pass = reply->code == ZBADVERSION || reply->code == ZNONODE ||
                    reply->code == ZNODEEXISTS || reply->code == ZNOTEMPTY;
    if (reply->code == ZNOTEMPTY)
        prune_deleted(scribe);
    if (reply->code == ZOK) {
        note_success(scribe);
        if (scribe->head->node || scribe->chores.count)
            scribe->handlers->on_written(scribe->context, scribe->sent_ms,
                                         scribe->chores.count ? 0 : scribe->taken_batch);
        else
            end(scribe, NULL);
    } else if (scribe->has_claimed && may_pass) {
        doubt_last_write(scribe);
        event_del(scribe->wake);
        event_after(scribe->wake, RETRY_MS);
    } else {
        zk_explain(scribe->replica->zk, reply->code, "write the state", &err);
        end(scribe, err.text);
    }
}

static void add_chores(struct scribe *scribe, struct zk_batch *batch)
{
    const struct zk *zk = scribe->replica->zk;
    bool is_open = !scribe->head->acl_owner && !scribe->replica->url->credentials;
    LIST_DRAIN (chore, &scribe->chores, struct chore, link) {
        const struct buf *bytes = chore->stored ? &chore->stored->bytes : &(struct buf){ 0 };
        if (batch->count && batch->size + bytes->length > ZK_MAX_BATCH_SIZE - HEAD_ROOM / 2)
            return;
        if (chore->stored || chore->is_bucket)
            zk_batch_create(batch, zk, chore->path, bytes->data, bytes->length,
                            is_open ? ZK_OPEN : ZK_PRIVATE);
        else
            zk_batch_delete(batch, chore->path);
        list_append(&scribe->sent, &chore->link);
    }
}

static void send_write(struct scribe *scribe)
{
    struct replica *replica = scribe->replica;
    SharedHead *head = scribe->head;
    struct zk_batch batch = { 0 };
    AUTO_BUF struct buf sealed = { 0 };
    if (!scribe->chores.count)
        take_changes(scribe);
    if (!scribe->chores.count && scribe->has_claimed && !scribe->is_finishing)
        reseal_some(scribe);
    add_chores(scribe, &batch);
    if (head->node) {
        AUTO_FREE char *node = xasprintf("%s/%s", replica->url->path, head->node);
        zk_batch_check(&batch, node, ZK_ANY_VERSION);
    }
    if (scribe->is_finishing && !scribe->chores.count && !scribe->ended_batches) {
        scribe->head = pb_clone(MSG(SharedHead, .origin = head->origin, .epoch = head->epoch,
                                    .sequence = head->sequence, COPY(prior_epoch, head),
                                    COPY(prior_sequence, head), .acl_owner = head->acl_owner),
                                NULL);
        pb_free(head);
    }
    scribe->head->sequence++;
    mirror_seal_head(&replica->mirror, *scribe->head, &sealed);
    zk_batch_set(&batch, replica->mirror.path, sealed.data, sealed.length, replica->head_version);
    scribe->is_renewal_due = false;
    scribe->sent_ms = clock_monotonic_ms();
    scribe->awaited++;
    zk_commit(replica->zk, &batch, on_written, scribe);
}

static void on_wake(CALLBACK_OF(argument))
{
    struct scribe *scribe = argument;
    if (!scribe->head || scribe->awaited || !zk_is_connected(scribe->replica->zk))
        return;
    find_out(scribe);
    if (!scribe->awaited &&
        (scribe->is_renewal_due || scribe->is_finishing || scribe->chores.count ||
         scribe->ended_batches || scribe->buckets_to_reseal))
        send_write(scribe);
}

static void on_renewal_due(CALLBACK_OF(argument))
{
    struct scribe *scribe = argument;
    scribe->is_renewal_due = true;
    for (int i = 0; i < AUDITED_PER_RENEWAL; i++)
        scribe->is_unsure_of[scribe->next_audited++ % BUCKETS] = true;
    event_after(scribe->renewal, scribe->head->timeout_ms / RENEWALS_PER_TIMEOUT);
    event_soon(scribe->wake);
}

/* ---- A term */

void scribe_begin(struct scribe *scribe, const SharedHead *head)
{
    bool is_import = !head->node;
    scribe->head = pb_clone(head, NULL);
    scribe->has_claimed = scribe->is_finishing = is_import;
    scribe->is_renewal_due = true;
    scribe->is_unsure_of_head = false;
    scribe->taken_batch = 0;
    scribe_reseal(scribe);
    for (size_t i = 0; i < BUCKETS; i++)
        scribe->is_unsure_of[i] = is_import;
    if (!is_import)
        event_after(scribe->renewal, head->timeout_ms / RENEWALS_PER_TIMEOUT);
    event_soon(scribe->wake);
}

void scribe_finish(struct scribe *scribe)
{
    scribe->is_finishing = true;
    event_del(scribe->renewal);
    event_soon(scribe->wake);
}

void scribe_abandon(struct scribe *scribe)
{
    pb_free(scribe->head);
    scribe->head = NULL;
    event_del(scribe->renewal);
    list_append_all(&scribe->chores, &scribe->sent);
    LIST_DRAIN (chore, &scribe->chores, struct chore, link)
        drop_chore(scribe, chore);
    LIST_DRAIN (change, &scribe->changes, struct change, link)
        drop_change(scribe, change);
}

bool scribe_is_idle(const struct scribe *scribe)
{
    return !scribe->head && !scribe->awaited;
}

void scribe_reconnected(struct scribe *scribe)
{
    scribe->awaited = 0;
    if (scribe->head && !scribe->has_claimed)
        end(scribe, "lost its connection to ZooKeeper as it took over");
    doubt_last_write(scribe);
    event_soon(scribe->wake);
}

void scribe_set_acl_owner(struct scribe *scribe, const char *acl_owner)
{
    SharedHead *before = scribe->head;
    SharedHead changed = *before;
    changed.acl_owner = acl_owner;
    scribe->head = pb_clone(&changed, NULL);
    pb_free(before);
    scribe->is_renewal_due = true;
    event_soon(scribe->wake);
}

void scribe_reseal(struct scribe *scribe)
{
    scribe->buckets_to_reseal = *scribe->replica->mirror.keys.other ? BUCKETS : 0;
    event_soon(scribe->wake);
}

bool scribe_is_resealing(const struct scribe *scribe)
{
    return scribe->buckets_to_reseal != 0;
}

void scribe_write(struct scribe *scribe, const MasterRecord *record)
{
    size_t size = size_of_change(scribe, protobuf_c_message_get_packed_size(&record->base));
    if (scribe->head)
        list_append(&scribe->changes, &NEW(struct change, pb_keep(record), size)->link);
}

void scribe_end_batch(struct scribe *scribe, uint64_t batch)
{
    if (!scribe->head)
        return;
    scribe->ended_batches++;
    list_append(&scribe->changes, &NEW(struct change, .batch = batch)->link);
    event_soon(scribe->wake);
}

bool scribe_has_unwritten(const struct scribe *scribe)
{
    return scribe->changes.count || scribe->chores.count || scribe->sent.count;
}

struct scribe *scribe_create(struct replica *replica, const struct scribe_handlers *handlers,
                             void *context)
{
    struct scribe *scribe = NEW(struct scribe, replica, handlers, context);
    scribe->wake = evtimer_new(replica->base, on_wake, scribe);
    scribe->renewal = evtimer_new(replica->base, on_renewal_due, scribe);
    return scribe;
}

void scribe_destroy(struct scribe *scribe)
{
    if (!scribe)
        return;
    scribe_abandon(scribe);
    map_free(&scribe->chores_by_path);
    event_free(scribe->wake);
    event_free(scribe->renewal);
    free(scribe);
}
