/* A round lists the buckets that differ from the head, fetches the znodes that are new, and reads
 * the head again. A bucket is adopted only if its names then add up to a head's digest. */
#include "master/failover/follower.h"

#include <assert.h>

#include "common/base/log.h"
#include "common/base/text.h"

/* The pause lets one round take in many of a busy leader's writes. */
enum { PAUSE_MS = 50, RETRY_MS = SECOND_MS, MAX_FETCHES_PER_ROUND = 20000 };

struct listing {
    bool is_wanted;
    const char **names; /* of the znodes that a master has made */
    size_t count;
    struct list fetched;
    bool is_whole;
};

struct follower {
    struct replica *replica;
    void (*on_change)(void *context);
    void *context;
    struct event *watch;
    struct event *next_round;
    bool is_stopped;
    enum follower_state state;
    struct error error;

    /* The rest belongs to the current round. */
    size_t awaited;
    size_t fetches;
    bool has_changed; /* since the head was asked for */
    SharedHead *head;
    int32_t version;
    int code;
    struct listing listings[BUCKETS];
    struct arena arena;
};

static void clear_round(struct follower *follower)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        LIST_DRAIN (stored, &follower->listings[i].fetched, struct stored_record, link)
            zk_state_free_record(stored);
        follower->listings[i] = (struct listing){ 0 };
    }
    arena_free(&follower->arena);
    pb_free(follower->head);
    follower->head = NULL;
    follower->awaited = follower->fetches = 0;
}

static bool head_has(const SharedHead *head, size_t bucket, const uint8_t *digest)
{
    return memcmp(head->digests.data + bucket * BUCKET_DIGEST_SIZE, digest, BUCKET_DIGEST_SIZE) ==
           0;
}

static void adopt_bucket(struct zk_state *state, size_t bucket, struct listing *listing)
{
    AUTO(map_free) struct map listed = { 0 };
    for (size_t i = 0; i < listing->count; i++)
        map_put(&listed, listing->names[i], &listed);
    LIST_EACH (stored, &state->buckets[bucket].records, struct stored_record, link) {
        if (!map_get(&listed, stored->name))
            zk_state_erase(state, stored);
    }
    LIST_DRAIN (stored, &listing->fetched, struct stored_record, link)
        zk_state_put(state, stored);
    state->buckets[bucket].is_committed = true;
}

/* Adopts a bucket whose listing matches the old or the new head. Returns false if it matches
 * neither, though the leader has not touched the bucket meanwhile. */
static bool check_listing(struct follower *follower, size_t bucket)
{
    struct replica *replica = follower->replica;
    struct listing *listing = &follower->listings[bucket];
    uint8_t digest[BUCKET_DIGEST_SIZE];
    if (!listing->is_wanted || !listing->is_whole)
        return true;
    zk_state_digest_names(listing->names, listing->count, digest);
    if (!head_has(follower->head, bucket, digest) && !head_has(replica->head, bucket, digest))
        return !head_has(follower->head, bucket,
                         replica->head->digests.data + bucket * BUCKET_DIGEST_SIZE);
    adopt_bucket(&replica->state, bucket, listing);
    return true;
}

static enum follower_state check_buckets(struct follower *follower)
{
    struct replica *replica = follower->replica;
    size_t altered = 0;
    size_t behind = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        if (!check_listing(follower, i))
            altered++;
        bool matches = head_has(follower->head, i, zk_state_bucket_digest(&replica->state, i));
        if (matches)
            replica->state.buckets[i].is_committed = true;
        else
            behind++;
    }
    replica_set_head(replica, follower->head, follower->version);
    follower->head = NULL;
    replica_save(replica);
    if (!altered)
        return behind ? FOLLOWER_BEHIND : FOLLOWER_CURRENT;
    error_set(
        &follower->error,
        "will not use the state in ZooKeeper at %s, in which something other than a master has "
        "changed records. A leader repairs that; if there is none, see --zk_import in "
        "mezzo-master(8)",
        replica->url->shown);
    return FOLLOWER_REFUSED;
}

static enum follower_state conclude_round(struct follower *follower)
{
    struct replica *replica = follower->replica;
    if (follower->code == ZNONODE)
        return FOLLOWER_NO_STATE;
    if (follower->code != ZOK) {
        zk_explain(replica->zk, follower->code, "read the state", &follower->error);
        return FOLLOWER_REFUSED;
    }
    if (replica_check_head(replica, follower->head, &follower->error) < 0)
        return FOLLOWER_REFUSED;
    return check_buckets(follower);
}

static void count_reply(struct follower *follower)
{
    follower->awaited--;
    if (follower->awaited)
        return;
    bool was_behind = follower->state == FOLLOWER_BEHIND;
    bool was_refused = follower->state == FOLLOWER_REFUSED;
    follower->state = conclude_round(follower);
    clear_round(follower);
    if (follower->state == FOLLOWER_BEHIND || follower->has_changed)
        event_after(follower->next_round, was_behind || was_refused ? PAUSE_MS : 0);
    else if (follower->state != FOLLOWER_CURRENT)
        event_after(follower->next_round, RETRY_MS);
    follower->on_change(follower->context);
}

static void on_record(void *context, const struct zk_reply *reply)
{
    struct follower *follower = context;
    struct replica *replica = follower->replica;
    struct listing *listing = &follower->listings[zk_state_bucket_of(&replica->state, reply->path)];
    const char *name = strrchr(reply->path, '/') + 1;
    struct stored_record *stored =
        reply->code == ZOK ? zk_state_read_record(&replica->state, name, reply->data, reply->length)
                           : NULL;
    if (stored) {
        list_append(&listing->fetched, &stored->link);
        ARENA_APPEND(&follower->arena, listing->names, listing->count, stored->name);
    } else if (reply->code == ZOK) {
        /* If the znode was a record once, the leader then sees that it is missing. */
        struct zk_batch batch = { 0 };
        log_warn("forged node removed from ZooKeeper path=%s", reply->path);
        zk_batch_delete(&batch, reply->path);
        zk_commit(replica->zk, &batch, NULL, NULL);
    }
    /* A znode that has just been replaced leaves the listing incomplete, so that it proves
     * nothing. */
    listing->is_whole &= reply->code != ZNONODE;
    count_reply(follower);
}

static void on_names(void *context, const struct zk_reply *reply)
{
    struct follower *follower = context;
    struct replica *replica = follower->replica;
    size_t bucket = zk_state_bucket_of(&replica->state, reply->path);
    struct listing *listing = &follower->listings[bucket];
    listing->is_whole = follower->fetches < MAX_FETCHES_PER_ROUND;
    for (int i = 0; listing->is_whole && i < reply->children->count; i++) {
        const char *name = reply->children->data[i];
        if (!zk_state_is_record_name(name))
            continue;
        const struct stored_record *known = map_get(&replica->state.by_name, name);
        if (known) {
            ARENA_APPEND(&follower->arena, listing->names, listing->count,
                         arena_strdup(&follower->arena, name));
            continue;
        }
        AUTO_FREE char *path = zk_state_path(&replica->state, bucket, name);
        follower->awaited++;
        follower->fetches++;
        zk_get(replica->zk, path, NULL, on_record, follower);
    }
    count_reply(follower);
}

static void on_head(void *context, const struct zk_reply *reply)
{
    struct follower *follower = context;
    follower->code = reply->code;
    follower->version = reply->version;
    follower->head = zk_state_open_head(&follower->replica->state, reply->data, reply->length);
    count_reply(follower);
}

static void begin_round(CALLBACK_OF(argument))
{
    struct follower *follower = argument;
    struct replica *replica = follower->replica;
    if (follower->is_stopped || follower->awaited || !zk_is_connected(replica->zk))
        return;
    follower->has_changed = false;
    follower->awaited = 1;
    for (size_t i = 0; replica->head && i < BUCKETS; i++) {
        AUTO_FREE char *path = zk_state_path(&replica->state, i, NULL);
        follower->listings[i].is_wanted =
            !head_has(replica->head, i, zk_state_bucket_digest(&replica->state, i));
        if (!follower->listings[i].is_wanted)
            continue;
        follower->awaited++;
        zk_list(replica->zk, path, NULL, on_names, follower);
    }
    zk_get(replica->zk, replica->state.path, follower->watch, on_head, follower);
}

static void on_watch(CALLBACK_OF(argument))
{
    struct follower *follower = argument;
    follower->has_changed = true;
    if (!follower->awaited && !evtimer_pending(follower->next_round, NULL))
        event_after(follower->next_round, PAUSE_MS);
}

void follower_start(struct follower *follower)
{
    clear_round(follower);
    follower->is_stopped = false;
    follower->state = FOLLOWER_UNSURE;
    event_after(follower->next_round, 0);
}

void follower_look_again(struct follower *follower)
{
    follower->has_changed = true;
    event_after(follower->next_round, 0);
}

void follower_stop(struct follower *follower)
{
    assert(follower_state(follower) == FOLLOWER_CURRENT);
    follower->is_stopped = true;
}

enum follower_state follower_state(const struct follower *follower)
{
    /* What a round finds must not land in a state that a leader has begun to change. */
    return follower->state == FOLLOWER_CURRENT && follower->awaited ? FOLLOWER_BEHIND
                                                                    : follower->state;
}

const char *follower_error(const struct follower *follower)
{
    return follower->error.text;
}

struct follower *follower_create(struct replica *replica, void (*on_change)(void *context),
                                 void *context)
{
    struct follower *follower =
        NEW(struct follower, .replica = replica, .on_change = on_change, .context = context);
    follower->watch = evtimer_new(replica->base, on_watch, follower);
    follower->next_round = evtimer_new(replica->base, begin_round, follower);
    return follower;
}

void follower_destroy(struct follower *follower)
{
    if (!follower)
        return;
    clear_round(follower);
    event_free(follower->watch);
    event_free(follower->next_round);
    free(follower);
}
