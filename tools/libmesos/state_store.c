#include "tools/libmesos/state_store.h"

#include <pthread.h>
#include <signal.h>

#include "common/base/list.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/zk/session.h"
#include "tools/libmesos/java.h"
#include "tools/libmesos/mailbox.h"

/* A server whose limit on requests has been lowered drops the connection at every try. */
enum { MAX_UNANSWERED_WRITES = 5 };

static const char TOO_BIG[] = "it is too big (> 1 MB), with its name; split or compress it";

struct state_op {
    enum state_verb verb;
    struct arena arena;
    StateEntry *given;

    /* The lock guards these. */
    enum state_outcome outcome;
    unsigned references;
    bool has_written;
    struct link link;

    /* Only the store's thread uses these, until there is an outcome. */
    const char *path;
    StateEntry *next; /* what a store writes */
    unsigned unanswered_writes;
    bool has_made_parents;
    int parent_code; /* why one could not be made */
    struct state_result result;
};

struct state_store {
    struct zk_url url;
    int64_t session_timeout_ms;
    pthread_t thread;
    struct mailbox *mailbox; /* its mail only wakes the thread */

    /* The lock guards these. */
    struct list queue;
    bool is_closing;

    /* Only the store's thread uses these. */
    struct zk *zk;
    struct state_op *current;
    bool has_told_outage;
};

/* All stores share these, so that an operation needs nothing of a store that has gone. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

/* ---- Operations, as their callers see them */

struct state_op *state_op_start(struct state_store *store, enum state_verb verb,
                                const StateEntry *entry)
{
    struct state_op *op = NEW(struct state_op, .verb = verb, .references = 2);
    op->given = pb_clone(entry, &op->arena);
    op->path = entry ? arena_printf(&op->arena, "%s/%s", store->url.path, entry->name)
                     : arena_strdup(&op->arena, text_or(store->url.path, "/"));
    pthread_mutex_lock(&lock);
    list_append(&store->queue, &op->link);
    pthread_mutex_unlock(&lock);
    mailbox_send(store->mailbox, 0, NULL);
    return op;
}

void state_op_release(struct state_op *op)
{
    if (!op)
        return;
    pthread_mutex_lock(&lock);
    bool is_last = --op->references == 0;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    arena_free(&op->arena);
    free(op);
}

bool state_op_cancel(struct state_op *op)
{
    pthread_mutex_lock(&lock);
    bool is_cancelled = op->outcome == STATE_PENDING && !op->has_written;
    bool was_queued = is_cancelled && op->link.list;
    if (is_cancelled) {
        op->outcome = STATE_CANCELLED;
        list_remove(&op->link);
    }
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
    if (was_queued)
        state_op_release(op);
    return is_cancelled;
}

enum state_outcome state_op_wait(struct state_op *op, int64_t timeout_ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + timeout_ms % SECOND_MS * 1000000;
    deadline.tv_sec += timeout_ms / SECOND_MS + nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    pthread_mutex_lock(&lock);
    while (op->outcome == STATE_PENDING &&
           pthread_cond_clockwait(&ended, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    enum state_outcome outcome = op->outcome;
    pthread_mutex_unlock(&lock);
    return outcome;
}

const struct state_result *state_op_result(const struct state_op *op)
{
    return &op->result;
}

/* ---- Carrying out the current operation. Each but STATE_NAMES begins by reading its znode, and
 * begins again after an outage or a write that lost a race. */

static void finish(struct state_store *store)
{
    struct state_op *op = store->current;
    pthread_mutex_lock(&lock);
    if (op->outcome == STATE_PENDING)
        op->outcome = op->result.error ? STATE_FAILED : STATE_DONE;
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
    state_op_release(op);
    store->current = NULL;
    mailbox_send(store->mailbox, 0, NULL);
}

static void fail(struct state_store *store, const char *cause)
{
    static const char *const verbs[] = { [STATE_FETCH] = "fetch",
                                         [STATE_STORE] = "store",
                                         [STATE_EXPUNGE] = "expunge",
                                         [STATE_NAMES] = "list" };
    struct state_op *op = store->current;
    op->result.error = arena_printf(&op->arena, "cannot %s '%.500s' in ZooKeeper at %s: %s",
                                    verbs[op->verb], op->path, store->url.shown, cause);
    finish(store);
}

static const char *explain(int code)
{
    if (code == ZNOAUTH)
        return "it is not allowed; give the digest credentials that the znodes were made with";
    if (code == ZBADARGUMENTS)
        return "that is not a valid path; choose another name";
    if (code == ZNONODE)
        return "its parent does not exist; choose a name without '/'";
    return zerror(code);
}

static void read_current(struct state_store *store);

static enum znode_kind kind_of_znodes(const struct state_store *store)
{
    return store->url.credentials ? ZK_PUBLIC : ZK_OPEN;
}

static void on_parent_made(void *context, const struct zk_reply *reply)
{
    struct state_op *op = context;
    if (reply->code != ZNONODE) /* that only follows from an earlier failure */
        op->parent_code = reply->code == ZNODEEXISTS ? ZOK : reply->code;
}

/* ZooKeeper answers in order, so these replies come before that of the read which follows. */
static void make_parents(struct state_store *store)
{
    const char *path = store->url.path;
    store->current->has_made_parents = true;
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        AUTO_FREE char *parent = xstrndup(path, end);
        struct zk_batch batch = { 0 };
        zk_batch_create(&batch, store->zk, parent, "", 0, kind_of_znodes(store));
        zk_commit(store->zk, &batch, on_parent_made, store->current);
    }
}

static void succeed_in_writing(struct state_store *store)
{
    struct state_op *op = store->current;
    op->result.entry = op->next;
    op->result.is_expunged = op->verb == STATE_EXPUNGE;
    finish(store);
}

static void on_changed(void *context, const struct zk_reply *reply)
{
    struct state_store *store = context;
    store->current->unanswered_writes--;
    if (reply->code == ZOK)
        succeed_in_writing(store);
    else if (reply->code == ZBADVERSION || reply->code == ZNODEEXISTS || reply->code == ZNONODE)
        read_current(store);
    else
        fail(store, explain(reply->code));
}

static void on_created(void *context, const struct zk_reply *reply)
{
    struct state_store *store = context;
    struct state_op *op = store->current;
    if (reply->code == ZNONODE && op->has_made_parents) {
        fail(store, explain(op->parent_code != ZOK ? op->parent_code : ZNONODE));
        return;
    }
    if (reply->code == ZNONODE)
        make_parents(store);
    on_changed(store, reply);
}

/* Returns false if the operation has been cancelled. Otherwise it no longer can be. */
static bool commit_to_writing(struct state_op *op)
{
    pthread_mutex_lock(&lock);
    bool may_write = op->outcome == STATE_PENDING;
    op->has_written = may_write;
    pthread_mutex_unlock(&lock);
    return may_write;
}

static void write_current(struct state_store *store, const struct zk_reply *found)
{
    struct state_op *op = store->current;
    bool creates = found->code == ZNONODE;
    struct zk_batch batch = { 0 };
    AUTO_BUF struct buf packed = { 0 };
    if (op->unanswered_writes == MAX_UNANSWERED_WRITES) {
        fail(store, "it drops the connection at every try; check its jute.maxbuffer");
        return;
    }
    if (op->verb == STATE_EXPUNGE) {
        zk_batch_check(&batch, op->path, found->version);
        zk_batch_delete(&batch, op->path);
    } else {
        pb_pack(op->next, &packed);
        if (creates)
            zk_batch_create(&batch, store->zk, op->path, packed.data, packed.length,
                            kind_of_znodes(store));
        else
            zk_batch_set(&batch, op->path, packed.data, packed.length, found->version);
    }
    if (batch.size > ZK_MAX_REQUEST_SIZE) {
        fail(store, TOO_BIG);
    } else if (commit_to_writing(op)) {
        op->unanswered_writes++;
        zk_commit(store->zk, &batch, creates ? on_created : on_changed, store);
    } else {
        finish(store);
    }
    arena_free(&batch.arena);
}

static StateEntry *new_version(struct state_op *op)
{
    uint8_t *uuid = arena_alloc(&op->arena, UUID_SIZE);
    rng_uuid(&(struct rng){ .state = random_seed() }, uuid);
    return ARENA_MSG(&op->arena, StateEntry, .name = op->given->name, .value = op->given->value,
                     .uuid = { .len = UUID_SIZE, .data = uuid });
}

static bool is_same_version(const StateEntry *a, const StateEntry *b)
{
    return a && b && a->uuid.len == b->uuid.len &&
           (!a->uuid.len || memcmp(a->uuid.data, b->uuid.data, a->uuid.len) == 0);
}

static void on_read(void *context, const struct zk_reply *reply)
{
    struct state_store *store = context;
    struct state_op *op = store->current;
    if (reply->code != ZOK && reply->code != ZNONODE) {
        fail(store, explain(reply->code));
        return;
    }
    struct error err;
    StateEntry *stored = NULL;
    if (reply->code == ZOK) {
        stored = pb_decode(StateEntry_DESCRIPTOR, reply->data, reply->length, PB_MAX_FIELDS,
                           &op->arena, &err);
        if (!stored) {
            error_wrap(&err, "it holds no variable; move it out of the state's znode");
            fail(store, err.text);
            return;
        }
        stored->name = op->given->name; /* the znode may be a copy of another */
    }
    if (op->verb == STATE_STORE && !op->next)
        op->next = new_version(op);
    /* A write whose reply was lost may have taken effect. */
    bool is_written = op->verb == STATE_STORE ? is_same_version(stored, op->next) : !stored;
    if (op->verb == STATE_FETCH) {
        op->result.entry = stored ? stored : new_version(op);
        finish(store);
    } else if (is_written && op->unanswered_writes) {
        succeed_in_writing(store);
    } else if (stored ? is_same_version(stored, op->given) : op->verb == STATE_STORE) {
        write_current(store, reply);
    } else {
        finish(store);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void on_listed(void *context, const struct zk_reply *reply)
{
    struct state_store *store = context;
    struct state_op *op = store->current;
    struct state_result *result = &op->result;
    if (reply->code != ZOK && reply->code != ZNONODE) {
        fail(store, explain(reply->code));
        return;
    }
    for (int i = 0; reply->code == ZOK && i < reply->children->count; i++) {
        char *name = arena_strdup(&op->arena, reply->children->data[i]);
        ARENA_APPEND(&op->arena, result->names, result->name_count, name);
    }
    if (result->name_count)
        qsort(result->names, result->name_count, sizeof(*result->names), by_name);
    finish(store);
}

static void read_current(struct state_store *store)
{
    if (strlen(store->current->path) > ZK_MAX_BATCH_SIZE)
        fail(store, TOO_BIG);
    else if (store->current->verb == STATE_NAMES)
        zk_list(store->zk, store->current->path, NULL, on_listed, store);
    else
        zk_get(store->zk, store->current->path, NULL, on_read, store);
}

/* ---- The store's thread */

static struct state_op *take_next(struct state_store *store)
{
    pthread_mutex_lock(&lock);
    struct state_op *op = LIST_HEAD_OF(&store->queue, struct state_op, link);
    if (op)
        list_remove(&op->link);
    pthread_mutex_unlock(&lock);
    return op;
}

static void advance(void *context, int kind UNUSED, void *message UNUSED)
{
    struct state_store *store = context;
    pthread_mutex_lock(&lock);
    bool is_closing = store->is_closing;
    pthread_mutex_unlock(&lock);
    bool is_connected = zk_is_connected(store->zk);
    if (is_connected && store->current)
        return;
    struct state_op *next = is_connected ? take_next(store) : NULL;
    if (next) {
        store->current = next;
        read_current(store);
    } else if (is_closing) {
        event_base_loopbreak(mailbox_base(store->mailbox));
    }
}

static void on_connected(void *context)
{
    struct state_store *store = context;
    if (store->has_told_outage)
        java_tell_user("the framework's state has reached ZooKeeper at %s", store->url.shown);
    store->has_told_outage = false;
    if (store->current) {
        store->current->has_made_parents = false;
        read_current(store);
    }
    mailbox_send(store->mailbox, 0, NULL);
}

static void on_lost(void *context, const char *why)
{
    struct state_store *store = context;
    if (!store->has_told_outage)
        java_tell_user("the framework's state %s; trying again", why);
    store->has_told_outage = true;
    mailbox_send(store->mailbox, 0, NULL);
}

static void *run(void *argument)
{
    static const struct zk_handlers handlers = { .on_connected = on_connected, .on_lost = on_lost };
    struct state_store *store = argument;
    struct event_base *base = mailbox_base(store->mailbox);
    sigset_t all; /* the JVM handles signals on its own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    store->zk = zk_create(base, &store->url, store->session_timeout_ms, &handlers, store);
    event_base_dispatch(base);
    zk_destroy(store->zk);
    while (store->current || (store->current = take_next(store)))
        fail(store, "the ZooKeeperState was finalized during an outage");
    return NULL;
}

/* ---- The store's life */

static int read_settings(struct zk_url *url, const struct state_settings *settings,
                         struct error *err)
{
    url->shown = xstrndup(settings->servers, strcspn(settings->servers, "/"));
    url->credentials = xstrdup(settings->credentials);
    if (zk_is_url(settings->servers) || strchr(settings->servers, '@'))
        return error_set(err, "give ZooKeeper's servers as HOST:PORT,HOST:PORT, not as a URL");
    if (endpoints_parse(&url->servers, url->shown, ZK_USUAL_PORT, err) < 0)
        return error_wrap(err, "ZooKeeper's servers");
    if (*settings->znode && *settings->znode != '/')
        return error_set(err, "the znode '%s' must begin with '/'", settings->znode);
    const char *root = settings->servers + strlen(url->shown);
    url->path = xasprintf("%s%s", text_equal(root, "/") ? "" : root, settings->znode);
    for (size_t end = strlen(url->path); end && url->path[end - 1] == '/'; end--)
        url->path[end - 1] = '\0';
    return 0;
}

static int start_thread(struct state_store *store, struct error *err)
{
    store->mailbox = mailbox_create(advance, store);
    if (!store->mailbox)
        return error_set(err, "no more files can be opened; raise `ulimit -n`");
    int code = pthread_create(&store->thread, NULL, run, store);
    return code ? error_sys(err, code, "start a thread") : 0;
}

static void free_store(struct state_store *store)
{
    mailbox_destroy(store->mailbox);
    zk_url_free(&store->url);
    free(store);
}

struct state_store *state_store_create(const struct state_settings *settings, struct error *err)
{
    /* The server has narrower bounds of its own. These keep the number within an int. */
    int64_t timeout_ms = MIN(MAX(settings->session_timeout_ms, SECOND_MS), DAY_MS);
    struct state_store *store = NEW(struct state_store, .session_timeout_ms = timeout_ms);
    if (read_settings(&store->url, settings, err) == 0 && start_thread(store, err) == 0)
        return store;
    free_store(store);
    return NULL;
}

void state_store_destroy(struct state_store *store)
{
    if (!store)
        return;
    pthread_mutex_lock(&lock);
    store->is_closing = true;
    pthread_mutex_unlock(&lock);
    mailbox_send(store->mailbox, 0, NULL);
    pthread_join(store->thread, NULL);
    free_store(store);
}
