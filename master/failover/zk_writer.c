/* A change goes into the state in memory first, and leaves operations: znodes to create and to
 * delete. Whenever the writer is unsure what ZooKeeper has, it lists the buckets in question, and
 * works their operations out anew. */
#include "master/failover/zk_writer.h"

#include <assert.h>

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
struct znode_operation {
    char *path;
    const struct stored_record *stored; /* NULL for a bucket, and to delete the znode */
    bool is_bucket;
    struct link link;
};

struct zk_writer {
    struct replica *replica;
    const struct zk_writer_handlers *handlers;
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

    struct map operations_by_path;
    struct list operations;
    bool is_unsure_of_head;
    bool is_unsure_of[BUCKETS];
    size_t next_audited;
    size_t buckets_to_reseal; /* the buckets below this index */

    size_t awaited; /* replies that are still to come */
    struct list sent;
    int64_t sent_ms;
};

/* ---- Pending operations */

static void drop_operation(struct zk_writer *writer, struct znode_operation *operation)
{
    map_remove(&writer->operations_by_path, operation->path);
    list_remove(&operation->link);
    free(operation->path);
    free(operation);
}

/* An operation that undoes a pending one cancels it instead. */
static void add_operation(struct zk_writer *writer, size_t bucket, const char *name,
                          const struct stored_record *stored)
{
    char *path = zk_state_path(&writer->replica->state, bucket, name);
    struct znode_operation *opposite = map_get(&writer->operations_by_path, path);
    if (opposite) {
        drop_operation(writer, opposite);
        free(path);
        return;
    }
    struct znode_operation *operation =
        NEW(struct znode_operation, .path = path, .stored = stored, .is_bucket = !name);
    map_put(&writer->operations_by_path, path, operation);
    list_append(&writer->operations, &operation->link);
}

static void apply(struct zk_writer *writer, const MasterRecord *record)
{
    struct zk_state *state = &writer->replica->state;
    struct stored_record *stored = zk_state_make_record(state, record);
    struct stored_record *earlier = zk_state_find(state, stored->key);
    bool is_same = earlier && text_equal(earlier->name, stored->name) && !record->erase;
    if (earlier && !is_same) {
        add_operation(writer, earlier->bucket, earlier->name, NULL);
        zk_state_erase(state, earlier);
    }
    if (record->erase || is_same) {
        zk_state_free_record(stored);
        return;
    }
    zk_state_put(state, stored);
    add_operation(writer, stored->bucket, stored->name, stored);
}

static void drop_change(struct zk_writer *writer, struct change *change)
{
    if (!change->record)
        writer->ended_batches--;
    list_remove(&change->link);
    free(change->record);
    free(change);
}

/* Returns the last change that is to go into the next request. */
static const struct change *choose_changes(const struct zk_writer *writer)
{
    const struct change *last_whole = NULL;
    const struct change *last = NULL;
    size_t size = HEAD_ROOM;
    LIST_EACH (change, &writer->changes, struct change, link) {
        size += change->size;
        if (last && size > ZK_MAX_BATCH_SIZE)
            break;
        last = change;
        if (!change->record)
            last_whole = change;
    }
    return last_whole ? last_whole : last;
}

static void take_changes(struct zk_writer *writer)
{
    const struct change *last = writer->ended_batches ? choose_changes(writer) : NULL;
    for (bool is_last = !last; !is_last;) {
        AUTO_ARENA struct arena arena = { 0 };
        struct change *change = LIST_HEAD_OF(&writer->changes, struct change, link);
        is_last = change == last;
        if (change->record)
            apply(writer, pb_open(change->record, &arena));
        else
            writer->taken_batch = change->batch;
        drop_change(writer, change);
    }
}

static size_t size_of_change(const struct zk_writer *writer, size_t record_size)
{
    return record_size + 2 * (strlen(writer->replica->state.path) + MAX_PATH_SIZE);
}

/* Reseals only what fits in one request, so that ZooKeeper matches the head after each. */
static void reseal_some(struct zk_writer *writer)
{
    struct zk_state *state = &writer->replica->state;
    size_t size = HEAD_ROOM;
    for (; writer->buckets_to_reseal; writer->buckets_to_reseal--) {
        struct list *records = &state->buckets[writer->buckets_to_reseal - 1].records;
        LIST_EACH (stored, records, struct stored_record, link) {
            if (zk_state_has_current_seal(state, stored))
                continue;
            size += size_of_change(writer, stored->bytes.length);
            if (writer->operations.count && size > ZK_MAX_BATCH_SIZE)
                return;
            AUTO_ARENA struct arena arena = { 0 };
            apply(writer, zk_state_open_record(stored, &arena));
        }
    }
}

/* ---- Reading back what ZooKeeper has */

static void end(struct zk_writer *writer, const char *why)
{
    zk_writer_abandon(writer);
    writer->handlers->on_end(writer->context, why);
}

/* Returns whether the reply still matters. */
static bool count_reply(struct zk_writer *writer)
{
    writer->awaited--;
    event_soon(writer->wake);
    return writer->head != NULL;
}

static void on_head(void *context, const struct zk_reply *reply)
{
    struct zk_writer *writer = context;
    struct error err;
    if (!count_reply(writer))
        return;
    if (reply->code != ZOK) {
        zk_explain(writer->replica->zk, reply->code, "read the state", &err);
        end(writer, err.text);
        return;
    }
    /* Any head but one of a later epoch is this leader's own, or is damage to be written over. */
    SharedHead *head = zk_state_open_head(&writer->replica->state, reply->data, reply->length);
    bool is_replaced = head && head->epoch > writer->head->epoch;
    pb_free(head);
    writer->replica->head_version = reply->version;
    writer->is_unsure_of_head = false;
    if (is_replaced)
        end(writer, "has been replaced by another leader in ZooKeeper");
}

static void on_names(void *context, const struct zk_reply *reply)
{
    struct zk_writer *writer = context;
    struct zk_state *state = &writer->replica->state;
    size_t bucket = zk_state_bucket_of(state, reply->path);
    if (!count_reply(writer))
        return;
    writer->is_unsure_of[bucket] = false;
    LIST_EACH (operation, &writer->operations, struct znode_operation, link) {
        if (zk_state_bucket_of(state, operation->path) == bucket)
            drop_operation(writer, operation);
    }
    if (reply->code == ZNONODE)
        add_operation(writer, bucket, NULL, NULL);
    AUTO(map_free) struct map listed = { 0 };
    for (int i = 0; i < reply->children->count; i++) {
        const char *name = reply->children->data[i];
        const struct stored_record *stored = map_get(&state->by_name, name);
        map_put(&listed, name, &listed);
        if (zk_state_is_record_name(name) && (!stored || stored->bucket != bucket))
            add_operation(writer, bucket, name, NULL);
    }
    LIST_EACH (stored, &state->buckets[bucket].records, struct stored_record, link) {
        if (!map_get(&listed, stored->name))
            add_operation(writer, bucket, stored->name, stored);
    }
}

/* The head is read first: if an earlier write lands after that, the next write fails. */
static void read_back(struct zk_writer *writer)
{
    struct replica *replica = writer->replica;
    if (writer->is_unsure_of_head) {
        writer->awaited++;
        zk_get(replica->zk, replica->state.path, NULL, on_head, writer);
    }
    for (size_t i = 0; i < BUCKETS; i++) {
        if (!writer->is_unsure_of[i])
            continue;
        AUTO_FREE char *path = zk_state_path(&replica->state, i, NULL);
        writer->awaited++;
        zk_list(replica->zk, path, NULL, on_names, writer);
    }
}

static void mark_last_write_unsure(struct zk_writer *writer)
{
    writer->is_unsure_of_head = writer->is_renewal_due = true;
    LIST_EACH (operation, &writer->sent, struct znode_operation, link)
        writer->is_unsure_of[zk_state_bucket_of(&writer->replica->state, operation->path)] = true;
    list_append_all(&writer->operations, &writer->sent);
}

/* ---- Writing */

static void note_success(struct zk_writer *writer)
{
    struct replica *replica = writer->replica;
    AUTO_BUF struct buf sealed = { 0 };
    LIST_DRAIN (operation, &writer->sent, struct znode_operation, link)
        drop_operation(writer, operation);
    writer->has_claimed = true;
    zk_state_seal_head(&replica->state, *writer->head, &sealed);
    replica_set_head(replica, zk_state_open_head(&replica->state, sealed.data, sealed.length),
                     (int32_t)((uint32_t)replica->head_version + 1));
    for (size_t i = 0; i < BUCKETS; i++)
        replica->state.buckets[i].is_committed = !writer->operations.count;
    replica_save(replica);
}

/* Removes the children that someone has made beneath the znodes that are to be deleted. */
static void prune_deleted(const struct zk_writer *writer)
{
    LIST_EACH (operation, &writer->sent, struct znode_operation, link) {
        if (!operation->stored && !operation->is_bucket)
            zk_prune(writer->replica->zk, operation->path);
    }
}

static void on_written(void *context, const struct zk_reply *reply)
{
    struct zk_writer *writer = context;
    struct error err;
    if (!count_reply(writer))
        return;
    bool is_transient = reply->code == ZBADVERSION || reply->code == ZNONODE ||
                        reply->code == ZNODEEXISTS || reply->code == ZNOTEMPTY;
    if (reply->code == ZNOTEMPTY)
        prune_deleted(writer);
    if (reply->code == ZOK) {
        note_success(writer);
        if (writer->head->node || writer->operations.count)
            writer->handlers->on_written(writer->context, writer->sent_ms,
                                         writer->operations.count ? 0 : writer->taken_batch);
        else
            end(writer, NULL);
    } else if (writer->has_claimed && is_transient) {
        mark_last_write_unsure(writer);
        event_del(writer->wake);
        event_after(writer->wake, RETRY_MS);
    } else {
        zk_explain(writer->replica->zk, reply->code, "write the state", &err);
        end(writer, err.text);
    }
}

static void add_operations(struct zk_writer *writer, struct zk_batch *batch)
{
    const struct zk *zk = writer->replica->zk;
    bool is_open = !writer->head->acl_owner && !writer->replica->url->credentials;
    LIST_DRAIN (operation, &writer->operations, struct znode_operation, link) {
        const struct buf *bytes =
            operation->stored ? &operation->stored->bytes : &(struct buf){ 0 };
        if (batch->count && batch->size + bytes->length > ZK_MAX_BATCH_SIZE - HEAD_ROOM / 2)
            return;
        if (operation->stored || operation->is_bucket)
            zk_batch_create(batch, zk, operation->path, bytes->data, bytes->length,
                            is_open ? ZK_OPEN : ZK_PRIVATE);
        else
            zk_batch_delete(batch, operation->path);
        list_append(&writer->sent, &operation->link);
    }
}

static void send_write(struct zk_writer *writer)
{
    assert(writer->head && !writer->awaited);
    struct replica *replica = writer->replica;
    SharedHead *head = writer->head;
    struct zk_batch batch = { 0 };
    AUTO_BUF struct buf sealed = { 0 };
    if (!writer->operations.count)
        take_changes(writer);
    if (!writer->operations.count && writer->has_claimed && !writer->is_finishing)
        reseal_some(writer);
    add_operations(writer, &batch);
    if (head->node) {
        AUTO_FREE char *znode = xasprintf("%s/%s", replica->url->path, head->node);
        zk_batch_check(&batch, znode, ZK_ANY_VERSION);
    }
    if (writer->is_finishing && !writer->operations.count && !writer->ended_batches) {
        writer->head = pb_clone(MSG(SharedHead, .origin = head->origin, .epoch = head->epoch,
                                    .sequence = head->sequence, COPY(prior_epoch, head),
                                    COPY(prior_sequence, head), .acl_owner = head->acl_owner),
                                NULL);
        pb_free(head);
    }
    writer->head->sequence++;
    zk_state_seal_head(&replica->state, *writer->head, &sealed);
    zk_batch_set(&batch, replica->state.path, sealed.data, sealed.length, replica->head_version);
    writer->is_renewal_due = false;
    writer->sent_ms = clock_monotonic_ms();
    writer->awaited++;
    zk_commit(replica->zk, &batch, on_written, writer);
}

static void on_wake(CALLBACK_OF(argument))
{
    struct zk_writer *writer = argument;
    if (!writer->head || writer->awaited || !zk_is_connected(writer->replica->zk))
        return;
    read_back(writer);
    if (!writer->awaited &&
        (writer->is_renewal_due || writer->is_finishing || writer->operations.count ||
         writer->ended_batches || writer->buckets_to_reseal))
        send_write(writer);
}

static void on_renewal_due(CALLBACK_OF(argument))
{
    struct zk_writer *writer = argument;
    writer->is_renewal_due = true;
    for (int i = 0; i < AUDITED_PER_RENEWAL; i++)
        writer->is_unsure_of[writer->next_audited++ % BUCKETS] = true;
    event_after(writer->renewal, writer->head->timeout_ms / RENEWALS_PER_TIMEOUT);
    event_soon(writer->wake);
}

/* ---- A term */

void zk_writer_begin(struct zk_writer *writer, const SharedHead *head)
{
    bool is_import = !head->node;
    writer->head = pb_clone(head, NULL);
    writer->has_claimed = writer->is_finishing = is_import;
    writer->is_renewal_due = true;
    writer->is_unsure_of_head = false;
    writer->taken_batch = 0;
    zk_writer_reseal(writer);
    for (size_t i = 0; i < BUCKETS; i++)
        writer->is_unsure_of[i] = is_import;
    if (!is_import)
        event_after(writer->renewal, head->timeout_ms / RENEWALS_PER_TIMEOUT);
    event_soon(writer->wake);
}

void zk_writer_finish(struct zk_writer *writer)
{
    writer->is_finishing = true;
    event_del(writer->renewal);
    event_soon(writer->wake);
}

void zk_writer_abandon(struct zk_writer *writer)
{
    pb_free(writer->head);
    writer->head = NULL;
    event_del(writer->renewal);
    list_append_all(&writer->operations, &writer->sent);
    LIST_DRAIN (operation, &writer->operations, struct znode_operation, link)
        drop_operation(writer, operation);
    LIST_DRAIN (change, &writer->changes, struct change, link)
        drop_change(writer, change);
}

bool zk_writer_is_idle(const struct zk_writer *writer)
{
    return !writer->head && !writer->awaited;
}

void zk_writer_reconnected(struct zk_writer *writer)
{
    writer->awaited = 0;
    if (writer->head && !writer->has_claimed)
        end(writer, "lost its connection to ZooKeeper as it took over");
    mark_last_write_unsure(writer);
    event_soon(writer->wake);
}

void zk_writer_set_acl_owner(struct zk_writer *writer, const char *acl_owner)
{
    SharedHead *before = writer->head;
    SharedHead changed = *before;
    changed.acl_owner = acl_owner;
    writer->head = pb_clone(&changed, NULL);
    pb_free(before);
    writer->is_renewal_due = true;
    event_soon(writer->wake);
}

void zk_writer_reseal(struct zk_writer *writer)
{
    writer->buckets_to_reseal = *writer->replica->state.keys.other ? BUCKETS : 0;
    event_soon(writer->wake);
}

bool zk_writer_is_resealing(const struct zk_writer *writer)
{
    return writer->buckets_to_reseal != 0;
}

void zk_writer_write(struct zk_writer *writer, const MasterRecord *record)
{
    size_t size = size_of_change(writer, protobuf_c_message_get_packed_size(&record->base));
    if (writer->head)
        list_append(&writer->changes,
                    &NEW(struct change, .record = pb_keep(record), .size = size)->link);
}

void zk_writer_end_batch(struct zk_writer *writer, uint64_t batch)
{
    if (!writer->head)
        return;
    writer->ended_batches++;
    list_append(&writer->changes, &NEW(struct change, .batch = batch)->link);
    event_soon(writer->wake);
}

bool zk_writer_has_unwritten(const struct zk_writer *writer)
{
    return writer->changes.count || writer->operations.count || writer->sent.count;
}

struct zk_writer *zk_writer_create(struct replica *replica,
                                   const struct zk_writer_handlers *handlers, void *context)
{
    struct zk_writer *writer =
        NEW(struct zk_writer, .replica = replica, .handlers = handlers, .context = context);
    writer->wake = evtimer_new(replica->base, on_wake, writer);
    writer->renewal = evtimer_new(replica->base, on_renewal_due, writer);
    return writer;
}

void zk_writer_destroy(struct zk_writer *writer)
{
    if (!writer)
        return;
    zk_writer_abandon(writer);
    map_free(&writer->operations_by_path);
    event_free(writer->wake);
    event_free(writer->renewal);
    free(writer);
}
