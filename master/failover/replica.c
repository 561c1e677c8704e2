#include "master/failover/replica.h"

#include "common/base/text.h"
#include "common/net/certificate.h"
#include "master/store/table_classes.h"

struct opening {
    struct replica *replica;
    enum replica_source source;
    bool has_state;
};

static int take_row(void *context, const void *message, struct error *err UNUSED)
{
    struct opening *opening = context;
    struct zk_state *state = &opening->replica->state;
    const MasterRecord *record = message;
    if (record->row_case == MASTER_RECORD_ROW_ZOOKEEPER) {
        pb_free(opening->replica->copied);
        opening->replica->copied = pb_clone(record->zookeeper, NULL);
    }
    if (!table_classes_is_shared(record))
        return 0;
    struct stored_record *stored = zk_state_make_record(state, record);
    zk_state_put(state, stored);
    if (opening->source == FROM_ZOOKEEPER)
        zk_state_erase(state, stored);
    if (!table_classes_find(record->row_case)->is_expendable)
        opening->has_state = true;
    return 0;
}

int replica_open(struct replica *replica, struct db *db, const struct shared_keys *keys,
                 enum replica_source source, struct error *err)
{
    struct opening opening = { .replica = replica, .source = source };
    zk_state_init(&replica->state, replica->url->path, keys);
    replica->copy.sink = db_sink(db);
    if (db_load(db, take_row, &opening, err) < 0)
        return -1;
    if (source == FROM_ZOOKEEPER && opening.has_state && !replica->copied)
        return error_set(err, "master.db holds a single master's state, which ZooKeeper's would "
                              "replace. Move it there first, by running this command once with "
                              "--zk_import; or move the file away");
    return 0;
}

void replica_close(struct replica *replica)
{
    zk_destroy(replica->zk);
    zk_state_free(&replica->state);
    pb_free(replica->head);
    pb_free(replica->copied);
}

void replica_set_keys(struct replica *replica, const struct shared_keys *keys)
{
    AUTO_FREE char *owner = shared_key_credentials(keys->current);
    AUTO_FREE char *other = shared_key_credentials(keys->other);
    replica->state.keys = *keys;
    if (!replica->url->credentials)
        zk_set_credentials(replica->zk, owner, other);
}

void replica_name_acl_owner(const struct replica *replica, char owner[DIGEST_TEXT_SIZE])
{
    AUTO_FREE char *credentials = shared_key_credentials(replica->state.keys.current);
    digest_bytes(credentials, strlen(credentials), owner);
}

static bool is_before(const SharedHead *head, uint64_t epoch, uint64_t sequence)
{
    return head->epoch != epoch ? head->epoch < epoch : head->sequence < sequence;
}

/* Returns whether `head` lacks that write. The head of a later term lacks it too, if that term
 * began from a state before the write. */
static bool lacks_write(const SharedHead *head, uint64_t epoch, uint64_t sequence)
{
    const SharedHead *prior =
        MSG(SharedHead, .epoch = head->prior_epoch, .sequence = head->prior_sequence);
    return is_before(head->epoch > epoch && head->has_prior_epoch ? prior : head, epoch, sequence);
}

int replica_check_head(const struct replica *replica, const SharedHead *head, struct error *err)
{
    const CopyRow *copied = replica->copied;
    const SharedHead *seen = replica->head;
    const char *problem = NULL;
    if (!head)
        problem = "was not written with this master's key: give every master the same CA";
    else if (head->format > SHARED_FORMAT)
        problem = "was written by a newer Mezzo: upgrade this master";
    else if (head->is_partial)
        problem = "is being imported; if that has stopped, run --zk_import again";
    else if (copied && !text_equal(copied->origin, head->origin))
        problem =
            "is another cluster's than master.db is a copy of; to adopt it, move that file away";
    else if ((copied && lacks_write(head, (uint64_t)copied->epoch, (uint64_t)copied->sequence)) ||
             (seen && lacks_write(head, seen->epoch, seen->sequence)))
        problem = "is older than what this master has seen; see --zk_import in mezzo-master(8)";
    if (!problem)
        return 0;
    return error_set(err, "will not use the state in ZooKeeper at %s, which %s",
                     replica->url->shown, problem);
}

void replica_set_head(struct replica *replica, SharedHead *head, int32_t version)
{
    if (!replica->head || is_before(replica->head, head->epoch, head->sequence))
        replica->head_changed_ms = clock_monotonic_ms();
    pb_free(replica->head);
    replica->head = head;
    replica->head_version = version;
}

uint64_t replica_next_epoch(const struct replica *replica)
{
    uint64_t last = MAX(replica->head ? replica->head->epoch : 0,
                        replica->copied ? (uint64_t)replica->copied->epoch : 0);
    return MAX(last + 1, (uint64_t)clock_now().wall_ms / SECOND_MS);
}

void replica_save(struct replica *replica)
{
    const SharedHead *head = replica->head;
    for (size_t i = 0; i < BUCKETS; i++) {
        if (!replica->state.buckets[i].is_committed)
            return;
    }
    bool is_same_term = replica->copied && (uint64_t)replica->copied->epoch == head->epoch;
    size_t saved = zk_state_save(&replica->state, &replica->copy);
    if (!saved && is_same_term)
        return;
    pb_free(replica->copied);
    replica->copied =
        pb_clone(MSG(CopyRow, .origin = head->origin, SET(epoch, (int64_t)head->epoch),
                     SET(sequence, (int64_t)head->sequence)),
                 NULL);
    journal_write(&replica->copy, MSG(MasterRecord, .row_case = MASTER_RECORD_ROW_ZOOKEEPER,
                                      .zookeeper = replica->copied));
    journal_end_batch(&replica->copy);
}

void replica_create_state(struct replica *replica, bool is_partial, zk_reply_fn *on_reply,
                          void *context)
{
    struct zk_state *state = &replica->state;
    struct zk_batch batch = { 0 };
    /* The parents are created one by one, since any of them may be there already. */
    for (const char *slash = strchr(state->path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *parent = xstrndup(state->path, (size_t)(slash - state->path));
        /* Clusters that share a parent can share a URL's password, but not a derived one. */
        bool is_open = !replica->url->credentials && !text_equal(parent, replica->url->path);
        zk_batch_create(&batch, replica->zk, parent, "", 0, is_open ? ZK_OPEN : ZK_PUBLIC);
        zk_commit(replica->zk, &batch, NULL, NULL);
    }
    char acl_owner[DIGEST_TEXT_SIZE] = "";
    if (!replica->url->credentials) {
        replica_name_acl_owner(replica, acl_owner);
        /* The path may have been there already, with another ACL. */
        zk_set_acl(replica->zk, replica->url->path, ZK_PUBLIC, NULL, NULL);
    }
    char origin[UUID_TEXT_SIZE];
    rng_uuid_text(&(struct rng){ .state = random_seed() }, origin);
    AUTO_BUF struct buf head = { 0 };
    zk_state_seal_head(state,
                       *MSG(SharedHead,
                            .origin = replica->copied ? replica->copied->origin : origin,
                            MAYBE(is_partial, is_partial, true), .acl_owner = acl_owner),
                       &head);
    zk_batch_create(&batch, replica->zk, state->path, head.data, head.length, ZK_PRIVATE);
    for (size_t i = 0; i < BUCKETS; i++) {
        AUTO_FREE char *path = zk_state_path(state, i, NULL);
        zk_batch_create(&batch, replica->zk, path, "", 0, ZK_PRIVATE);
    }
    zk_commit(replica->zk, &batch, on_reply, context);
}
