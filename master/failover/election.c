#include "master/failover/election.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "master/failover/follower.h"
#include "master/failover/master_id.h"
#include "master/failover/znode_acls.h"
#include "master/store/table_classes.h"

/* ZooKeeper's library takes two thirds of the timeout to give up on a silent server, and the lease
 * leaves time to reach another. */
enum {
    LEASE_PERCENT = 80,
    RETRY_MS = SECOND_MS,
    RETRY_AFTER_BAD_STATE_MS = 5 * SECOND_MS,
    RETIRING_MS = SECOND_MS
};

enum role { FOLLOWING, CLAIMING, LEADING, RETIRING };

struct election {
    struct election_handlers handlers;
    struct replica replica;
    struct election_nodes *znodes;
    struct follower *follower;
    struct zk_writer *writer;
    enum role role;
    struct event *review;
    int64_t next_review_ms;
    int64_t connected_ms;
    char *outage;
    char *vacancy;   /* the reason that was last announced */
    char *leader_id; /* the leader that was last announced */

    MasterInfo *self;
    struct map former_ids; /* under which this process has stood before */
    struct arena arena;    /* holds the former ids */
    bool has_caught_up;
    bool is_asking;     /* to create its election znode or the first state */
    int64_t may_ask_ms; /* the earliest time for the next such request */
    int64_t may_claim_ms;
    char *failure;

    int64_t lease_ends_ms;
    uint64_t committed;
    struct event *confirm;
    bool is_copy_failing;
    struct znode_acls acls;
    int64_t may_restrict_znodes_ms;
};

static void *context_of(const struct election *election)
{
    return election->handlers.store.context;
}

static void review_soon(void *argument)
{
    const struct election *election = argument;
    event_soon(election->review);
}

/* Returns whether that time is still to come. */
static bool wait_until(struct election *election, int64_t due_ms)
{
    bool waits = due_ms > clock_monotonic_ms();
    if (waits)
        election->next_review_ms = MIN(election->next_review_ms, due_ms);
    return waits;
}

static bool was_self(const struct election *election, const MasterInfo *info)
{
    return map_get(&election->former_ids, info->id) != NULL;
}

/* Returns whether a contender is a master of this cluster. The head proves that for the leader,
 * whose id may have been sealed before the CA was rotated. */
static bool is_ours(const struct election *election, const struct contender *contender)
{
    const struct shared_keys *keys = &election->replica.state.keys;
    const SharedHead *head = election->replica.head;
    return contender->is_own || (head && text_equal(head->node, contender->znode)) ||
           master_id_is_sealed(contender->info, keys->current) ||
           master_id_is_sealed(contender->info, keys->other);
}

/* Returns the contenders that are masters of this cluster, or NULL while they are not known. */
static const struct contenders *list_masters(const struct election *election, struct arena *arena)
{
    const struct contenders *all = election_nodes_contenders(election->znodes);
    if (!all)
        return NULL;
    struct contenders ours = { .error = all->error };
    for (size_t i = 0; i < all->count; i++) {
        if (is_ours(election, &all->items[i]))
            ARENA_APPEND(arena, ours.items, ours.count, all->items[i]);
    }
    return arena_copy(arena, &ours, sizeof(ours));
}

/* ---- Leading */

static void take_new_id(struct election *election, const char *why)
{
    if (election->self) {
        char *id = arena_strdup(&election->arena, election->self->id);
        map_put(&election->former_ids, id, id);
    }
    pb_free(election->self);
    election->self = pb_clone(election->handlers.stand_by(context_of(election), why), NULL);
}

static void stand_by(struct election *election, const char *why)
{
    if (why)
        log_warn("no longer the leader reason=this master %s effect=tasks keep running", why);
    election->role = FOLLOWING;
    zk_writer_abandon(election->writer);
    znode_acls_stop(&election->acls, false);
    event_del(election->confirm);
    take_new_id(election, why);
    follower_start(election->follower);
    review_soon(election);
}

static void note_failure(struct election *election, const char *why, int64_t pause_ms)
{
    replace_string(&election->failure, why);
    election->may_ask_ms = clock_monotonic_ms() + pause_ms;
}

static bool has_lease(struct election *election)
{
    if (wait_until(election, election->lease_ends_ms))
        return true;
    AUTO_FREE char *late = xasprintf("could not renew its lease in ZooKeeper within %s",
                                     format_duration(election->replica.head->lease_ms).text);
    stand_by(election, text_or(election->outage, late));
    return false;
}

static bool begin_leading(struct election *election)
{
    struct error err;
    election->role = LEADING;
    election->committed = 0;
    election->may_restrict_znodes_ms = NEVER;
    if (election->handlers.lead(context_of(election), election->replica.head->epoch, &err) < 0) {
        error_wrap(&err, "cannot use the state in ZooKeeper");
        note_failure(election, err.text, RETRY_AFTER_BAD_STATE_MS);
        stand_by(election, err.text);
        return false;
    }
    log_info("elected the leader id=%s epoch=%" PRIu64, election->self->id,
             election->replica.head->epoch);
    review_soon(election);
    return true;
}

static void on_confirm(CALLBACK_OF(argument))
{
    struct election *election = argument;
    election->handlers.store.on_committed(context_of(election), election->committed);
}

static void announce(struct election *election, const struct contenders *all);

static void on_written(void *argument, int64_t sent_ms, uint64_t batch)
{
    struct election *election = argument;
    bool is_first = election->role != LEADING;
    if (election->role == RETIRING)
        return;
    bool is_leading = is_first ? begin_leading(election) : has_lease(election);
    if (!is_leading)
        return;
    election->lease_ends_ms = sent_ms + election->replica.head->lease_ms;
    election->handlers.on_lease(context_of(election), election->lease_ends_ms);
    AUTO_ARENA struct arena arena = { 0 };
    /* The core must know its term before it accepts any peer. */
    if (is_first)
        announce(election, list_masters(election, &arena));
    if (batch > election->committed) {
        election->committed = batch;
        event_soon(election->confirm);
    }
}

static void on_writer_end(void *argument, const char *why)
{
    struct election *election = argument;
    if (election->role == RETIRING) {
        event_base_loopbreak(election->replica.base);
    } else if (election->role == LEADING) {
        stand_by(election, why);
    } else {
        log_info("not elected yet reason=this master %s", why);
        election->may_claim_ms = clock_monotonic_ms() + RETRY_MS / 10;
        election->role = FOLLOWING;
        follower_start(election->follower);
    }
}

static void write_record(void *argument, const void *record)
{
    struct election *election = argument;
    /* Local tables are only history here, which a full disk must not keep in memory for ever. */
    if (table_classes_is_shared(record))
        zk_writer_write(election->writer, record);
    else if (!election->is_copy_failing)
        journal_write(&election->replica.copy, record);
}

static void end_batch(void *argument, uint64_t batch)
{
    struct election *election = argument;
    journal_end_batch(&election->replica.copy);
    if (zk_writer_has_unwritten(election->writer)) {
        zk_writer_end_batch(election->writer, batch);
    } else {
        election->committed = batch;
        event_soon(election->confirm);
    }
}

static const struct contender *find_old_master(const struct contenders *all)
{
    for (size_t i = 0; i < all->count; i++) {
        if (!master_id_is_upgraded(all->items[i].info))
            return &all->items[i];
    }
    return NULL;
}

/* A master of 0.1.0 has no password, and the ACLs would lock it out. So the leader waits for one
 * session timeout, in case such a master is restarting or reconnecting. */
static bool may_restrict_znodes(struct election *election, const struct contenders *all)
{
    const SharedHead *head = election->replica.head;
    if (head->acl_owner)
        return true;
    if (find_old_master(all)) {
        election->may_restrict_znodes_ms = NEVER;
        return false;
    }
    election->may_restrict_znodes_ms =
        MIN(election->may_restrict_znodes_ms, clock_monotonic_ms() + head->timeout_ms);
    return !wait_until(election, election->may_restrict_znodes_ms);
}

/* ---- Standing by */

static void on_answer(void *argument, const struct zk_reply *reply)
{
    struct election *election = argument;
    struct error err;
    bool has_lost_race =
        reply->code == ZNODEEXISTS || reply->code == ZNONODE || reply->code == ZBADVERSION;
    zk_explain(election->replica.zk, reply->code, "take part in the election", &err);
    election->is_asking = false;
    /* Even after a success, a short pause lets this master see the effect before it decides
     * again. */
    bool has_failed = reply->code != ZOK && !has_lost_race;
    note_failure(election, has_failed ? err.text : NULL, has_failed ? RETRY_MS : RETRY_MS / 10);
    follower_look_again(election->follower);
    review_soon(election);
}

static bool may_ask(struct election *election)
{
    if (election->is_asking || wait_until(election, election->may_ask_ms))
        return false;
    election->is_asking = true;
    return true;
}

/* With `is_fenced`, the znode is removed only if the head is still as it was last read. */
static void remove_znode(struct election *election, const char *znode, bool is_fenced)
{
    struct replica *replica = &election->replica;
    AUTO_FREE char *path = xasprintf("%s/%s", replica->url->path, znode);
    struct zk_batch batch = { 0 };
    if (is_fenced)
        zk_batch_check(&batch, replica->state.path, replica->head_version);
    zk_batch_delete(&batch, path);
    zk_commit(replica->zk, &batch, NULL, NULL);
}

/* Returns this master's place in the election, or the number of contenders if it has none. Removes
 * its surplus znodes: those of earlier terms or sessions, and any that a lost reply has made it
 * create twice. */
static size_t find_own_place(struct election *election, const struct contenders *all,
                             bool withdraws)
{
    size_t place = all->count;
    for (size_t i = 0; i < all->count; i++) {
        const MasterInfo *info = all->items[i].info;
        bool is_own = text_equal(info->id, election->self->id);
        if (is_own && all->items[i].is_own && place == all->count && !withdraws)
            place = i;
        else if (is_own || was_self(election, info))
            remove_znode(election, all->items[i].znode, false);
    }
    return place;
}

static void claim(struct election *election, const char *znode)
{
    struct replica *replica = &election->replica;
    const SharedHead *last = replica->head;
    int64_t timeout_ms = zk_timeout_ms(replica->zk);
    bool may_act = last->leader && !was_self(election, last->leader) &&
                   !text_equal(last->leader->id, election->self->id);
    if ((may_act && wait_until(election, replica->head_changed_ms + last->lease_ms)) ||
        wait_until(election, election->may_claim_ms))
        return;
    if (!zk_writer_is_idle(election->writer)) {
        wait_until(election, clock_monotonic_ms() + RETRY_MS / 10);
        return;
    }
    election->role = CLAIMING;
    follower_stop(election->follower);
    zk_writer_begin(election->writer,
                    MSG(SharedHead, .origin = last->origin, .epoch = replica_next_epoch(replica),
                        .sequence = last->sequence, .leader = election->self, .node = znode,
                        SET(prior_epoch, last->epoch), SET(prior_sequence, last->sequence),
                        SET(lease_ms, timeout_ms * LEASE_PERCENT / 100),
                        SET(timeout_ms, timeout_ms), .acl_owner = last->acl_owner));
}

/* ZooKeeper would end a dead leader's session too, but up to one of its ticks later. */
static void remove_if_dead(struct election *election, const char *znode)
{
    const struct replica *replica = &election->replica;
    int64_t heard_ms = MAX(replica->head_changed_ms, election->connected_ms);
    if (text_equal(replica->head->node, znode) &&
        !wait_until(election, heard_ms + replica->head->timeout_ms))
        remove_znode(election, znode, true);
}

static void take_part(struct election *election, const struct contenders *all)
{
    enum follower_state state = follower_state(election->follower);
    bool has_state = state == FOLLOWER_BEHIND || state == FOLLOWER_CURRENT;
    size_t place = find_own_place(election, all, !has_state && state != FOLLOWER_UNSURE);
    election->has_caught_up = (election->has_caught_up && has_state) || state == FOLLOWER_CURRENT;
    struct zk_batch batch = { 0 };
    if (state == FOLLOWER_NO_STATE && !election->replica.copied && may_ask(election)) {
        replica_create_state(&election->replica, false, on_answer, election);
    } else if (place == all->count && election->has_caught_up && may_ask(election)) {
        election_nodes_enter(election->znodes, election->self, &batch);
        zk_commit(election->replica.zk, &batch, on_answer, election);
    } else if (place == 0 && all->count && state == FOLLOWER_CURRENT) {
        claim(election, all->items[0].znode);
    } else if (place == 1 && all->count > 1 && has_state) {
        remove_if_dead(election, all->items[0].znode);
    }
}

/* ---- Announcing who leads */

static void describe_vacancy(struct election *election, const struct contenders *all,
                             struct election_status *announced, struct arena *arena)
{
    const struct replica *replica = &election->replica;
    const SharedHead *head = replica->head;
    const char *url = replica->url->shown;
    enum follower_state state = follower_state(election->follower);
    if (election->outage || election->failure || (all && all->error))
        announced->no_leader_reason =
            text_or(election->outage, text_or(election->failure, all ? all->error : NULL));
    else if (state == FOLLOWER_REFUSED)
        announced->no_leader_reason = follower_error(election->follower);
    else if (state == FOLLOWER_NO_STATE && replica->copied)
        announced->no_leader_reason =
            arena_printf(arena,
                         "finds no state in ZooKeeper at %s, though master.db is a "
                         "copy of one; see --zk_import in mezzo-master(8)",
                         url);
    else if (all && all->count && head && text_equal(head->node, all->items[0].znode) &&
             !was_self(election, head->leader) &&
             !text_equal(head->leader->id, election->self->id) &&
             wait_until(election, replica->head_changed_ms + head->lease_ms))
        announced->leader = head->leader;
    else
        *announced = (struct election_status){
            .no_leader_reason =
                arena_printf(arena, "is waiting for an election in ZooKeeper at %s", url),
            .is_passing = true
        };
}

static Term *describe_term(const struct election *election, const struct contenders *all,
                           struct arena *arena)
{
    const SharedHead *head = election->replica.head;
    Term *term =
        ARENA_MSG(arena, Term, .epoch = head->epoch, .timeout_ms = (uint64_t)head->timeout_ms);
    for (size_t i = 1; all && i < all->count; i++) {
        const MasterInfo *info = all->items[i].info;
        AUTO_FREE char *address = address_join(info->hostname, (uint16_t)info->port);
        PB_APPEND(arena, term, standbys, arena_strdup(arena, address));
    }
    return term;
}

static void announce(struct election *election, const struct contenders *all)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct election_status announced = { 0 };
    for (size_t i = 0; all && i < all->count; i++)
        ARENA_APPEND(&arena, announced.masters, announced.master_count, all->items[i].info);
    if (election->role == LEADING)
        announced.term = describe_term(election, all, &arena);
    else
        describe_vacancy(election, all, &announced, &arena);
    if (announced.leader && !text_equal(announced.leader->id, election->leader_id))
        log_info("standing by leader=%s:%u id=%s", announced.leader->hostname,
                 announced.leader->port, announced.leader->id);
    if (announced.no_leader_reason && !text_equal(announced.no_leader_reason, election->vacancy))
        log_write(announced.is_passing ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR,
                  "no leader reason=this master %s", announced.no_leader_reason);
    replace_string(&election->leader_id, announced.leader ? announced.leader->id : NULL);
    replace_string(&election->vacancy, announced.no_leader_reason);
    election->handlers.on_status(context_of(election), &announced);
}

/* A standby's id must show the keys that it has now. */
static void follow_keys(struct election *election)
{
    const struct shared_keys *keys = &election->replica.state.keys;
    if (follower_state(election->follower) == FOLLOWER_CURRENT)
        election->handlers.on_current(context_of(election));
    if (!master_id_is_sealed(election->self, keys->current) ||
        !master_id_names_key(election->self, shared_keys_newest(keys)))
        take_new_id(election, NULL);
}

static void on_review(CALLBACK_OF(argument))
{
    struct election *election = argument;
    bool is_connected = zk_is_connected(election->replica.zk);
    if (election->role == RETIRING) {
        event_base_loopbreak(election->replica.base);
        return;
    }
    event_del(election->review);
    election->next_review_ms = NEVER;
    if (election->role == FOLLOWING)
        follow_keys(election);
    AUTO_ARENA struct arena arena = { 0 };
    const struct contenders *all = list_masters(election, &arena);
    if (election->role == LEADING && has_lease(election) && all && !all->error &&
        (!all->count || !text_equal(all->items[0].znode, election->replica.head->node)))
        stand_by(election, "is no longer the first in ZooKeeper's election");
    if (election->role == FOLLOWING && is_connected && all) {
        take_part(election, all);
    } else if (election->role == LEADING && is_connected && all) {
        find_own_place(election, all, false);
        if (!all->error && may_restrict_znodes(election, all))
            znode_acls_update(&election->acls, all);
    }
    announce(election, all);
    /* stand_by may have asked for another review already. */
    if (!event_pending(election->review, EV_TIMEOUT, NULL))
        event_at(election->review, election->next_review_ms);
}

/* ---- The session */

static void set_outage(struct election *election, const char *why)
{
    bool has_changed = !text_equal(election->outage, why);
    replace_string(&election->outage, why);
    if (has_changed && election->role == LEADING)
        election->handlers.store.on_error(context_of(election), why);
    if (election->role != RETIRING)
        review_soon(election);
}

static void on_connected(void *argument)
{
    struct election *election = argument;
    log_info("connected to ZooKeeper url=%s timeout=%s", election->replica.url->shown,
             format_duration(zk_timeout_ms(election->replica.zk)).text);
    election->connected_ms = clock_monotonic_ms();
    election->is_asking = false;
    election_nodes_start(election->znodes);
    znode_acls_stop(&election->acls, true);
    zk_writer_reconnected(election->writer);
    if (election->role == FOLLOWING)
        follower_start(election->follower);
    set_outage(election, NULL);
}

static void on_lost(void *election, const char *why)
{
    set_outage(election, why);
}

static void on_change(void *argument)
{
    const struct election *election = argument;
    if (election->role != RETIRING)
        review_soon(argument);
}

struct election *election_create(struct event_base *base, const struct election_settings *settings,
                                 const struct election_handlers *handlers, struct error *err)
{
    static const struct zk_handlers session = { .on_connected = on_connected, .on_lost = on_lost };
    static const struct zk_writer_handlers writing = { .on_written = on_written,
                                                       .on_end = on_writer_end };
    struct election *election = NEW(struct election, .handlers = *handlers,
                                    .replica = { .base = base, .url = settings->url });
    struct replica *replica = &election->replica;
    election->review = evtimer_new(base, on_review, election);
    election->confirm = evtimer_new(base, on_confirm, election);
    if (replica_open(replica, settings->db, &settings->keys, FROM_ZOOKEEPER, err) < 0) {
        election_destroy(election);
        return NULL;
    }
    replica->zk = zk_create(base, settings->url, settings->timeout_ms, &session, election);
    replica_set_keys(replica, &settings->keys);
    election->znodes =
        election_nodes_create(base, replica->zk, settings->url->path, on_change, election);
    election->follower = follower_create(replica, on_change, election);
    election->writer = zk_writer_create(replica, &writing, election);
    election->acls = (struct znode_acls){ .replica = replica, .writer = election->writer };
    stand_by(election, NULL);
    return election;
}

void election_destroy(struct election *election)
{
    if (!election)
        return;
    replica_close(&election->replica);
    zk_writer_destroy(election->writer);
    follower_destroy(election->follower);
    election_nodes_destroy(election->znodes);
    event_free(election->review);
    event_free(election->confirm);
    pb_free(election->self);
    map_free(&election->former_ids);
    arena_free(&election->arena);
    free(election->outage);
    free(election->vacancy);
    free(election->leader_id);
    free(election->failure);
    free(election);
}

int election_load(struct election *election, db_record_fn *restore, void *context,
                  struct error *err)
{
    return zk_state_load(&election->replica.state, restore, context, err);
}

struct journal_sink election_sink(struct election *election)
{
    return (
        struct journal_sink){ .context = election, .write = write_record, .end_batch = end_batch };
}

void election_set_copy_error(struct election *election, const char *error)
{
    election->is_copy_failing = error != NULL;
}

const MasterRecord *election_find(const struct election *election, MasterRecordRowCase table,
                                  const char *key, struct arena *arena)
{
    AUTO_FREE char *record_key = xasprintf("%s/%s", table_classes_name(table), key);
    const struct stored_record *stored = zk_state_find(&election->replica.state, record_key);
    return stored ? zk_state_open_record(stored, arena) : NULL;
}

bool election_knows_revoked(const struct election *election, const char *certificate_serial)
{
    AUTO_ARENA struct arena arena = { 0 };
    const MasterRecord *record =
        election_find(election, MASTER_RECORD_ROW_CERTIFICATES, certificate_serial, &arena);
    return record && record->certificates->revoked;
}

void election_set_keys(struct election *election, const struct shared_keys *keys)
{
    const struct shared_keys *before = &election->replica.state.keys;
    if (text_equal(before->current, keys->current) && text_equal(before->other, keys->other))
        return;
    replica_set_keys(&election->replica, keys);
    zk_writer_reseal(election->writer);
    on_change(election);
}

const char *election_rotation_obstacle(struct election *election, bool needs_newest_key,
                                       struct arena *arena)
{
    const struct contenders *all = list_masters(election, arena);
    const char *newest = shared_keys_newest(&election->replica.state.keys);
    if (!all || all->error)
        return "the leader cannot list the masters in ZooKeeper";
    const struct contender *old = find_old_master(all);
    if (old)
        return arena_printf(arena, "the master on %s must be upgraded", old->info->hostname);
    for (size_t i = 1; needs_newest_key && i < all->count; i++) {
        const MasterInfo *standby = all->items[i].info;
        if (!master_id_names_key(standby, newest))
            return arena_printf(arena,
                                "the master on %s lacks the new CA: copy tls/next-ca.pem and "
                                "tls/next-ca.key to each standby's work directory, and reload it",
                                standby->hostname);
    }
    if (needs_newest_key &&
        (zk_writer_is_resealing(election->writer) || !znode_acls_are_current(&election->replica)))
        return "the leader is still rewriting the nodes in ZooKeeper; try again in a moment";
    return NULL;
}

void election_retire(struct election *election)
{
    bool hands_over = election->role == LEADING && zk_is_connected(election->replica.zk);
    election->role = RETIRING;
    znode_acls_stop(&election->acls, false);
    event_del(election->confirm);
    event_del(election->review);
    event_after(election->review, hands_over ? RETIRING_MS : 0);
    if (hands_over)
        zk_writer_finish(election->writer);
}
