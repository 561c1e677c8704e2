/* A session with ZooKeeper, on the loop, that renews itself for as long as it is kept.
 *
 * A request is made only while connected. If the connection is lost first, it is never answered and
 * may or may not have taken effect: the owner hears on_lost, and starts afresh at on_connected.
 * No callback may destroy the session. */
#pragma once

#include <zookeeper/zookeeper.h>

#include "common/loop/loop.h"
#include "common/zk/url.h"

struct zk;

struct zk_handlers {
    void (*on_connected)(void *context);
    /* This is also called when it could not connect at all, and may be repeated. `why` completes
     * "The master ...". */
    void (*on_lost)(void *context, const char *why);
};

/* Borrows `url` and `handlers`. Starts with the loop. */
struct zk *zk_create(struct event_base *base, const struct zk_url *url, int64_t timeout_ms,
                     const struct zk_handlers *handlers, void *context);
/* Ends the session, which removes its ephemeral znodes. Accepts NULL. */
void zk_destroy(struct zk *zk);

/* Sets the credentials where the URL has none. Each is "USER:PASSWORD", and `other` may be NULL.
 * The session authenticates with both, and gives the znodes that it makes to `owner`. */
void zk_set_credentials(struct zk *zk, const char *owner, const char *other);

bool zk_is_connected(const struct zk *zk);
int64_t zk_timeout_ms(const struct zk *zk); /* as the server has granted it */

struct zk_reply {
    int code; /* ZOK, ZNONODE... */
    const char *path;
    const char *data; /* of zk_get, with the next four */
    size_t length;
    int32_t version;
    bool is_ephemeral;
    bool is_own;                          /* it is an ephemeral znode of this very session */
    const struct String_vector *children; /* of zk_list */
};

typedef void zk_reply_fn(void *context, const struct zk_reply *reply);

/* `watch` may be NULL. It is activated once, when what was read changes, and must outlive `zk`. */
void zk_get(struct zk *zk, const char *path, struct event *watch, zk_reply_fn *on_reply,
            void *context);
void zk_list(struct zk *zk, const char *path, struct event *watch, zk_reply_fn *on_reply,
             void *context);

/* A batch holds changes that are made all together, or not at all. A zeroed struct is empty. */
struct zk_batch {
    zoo_op_t *operations;
    size_t count;
    size_t size; /* of the request, or a little more */
    struct arena arena;
};

/* ZooKeeper drops a connection whose request has 1 MiB. */
enum { ZK_MAX_REQUEST_SIZE = (1 << 20) - 1, ZK_MAX_BATCH_SIZE = 1000 << 10, ZK_ANY_VERSION = -1 };

/* Only the session's credentials can change a znode, and unless it is public, read it. Anyone can
 * do both to an open one. A contender is public, ephemeral and sequential. */
enum znode_kind { ZK_PRIVATE, ZK_PUBLIC, ZK_CONTENDER, ZK_OPEN };

/* Gives an existing znode the ACL of that kind. */
void zk_set_acl(struct zk *zk, const char *path, enum znode_kind kind, zk_reply_fn *on_reply,
                void *context);
/* Deletes the deepest znodes beneath `path`, as far as it is allowed to. There is no reply. */
void zk_prune(struct zk *zk, const char *path);

/* These copy their arguments. */
void zk_batch_create(struct zk_batch *batch, const struct zk *zk, const char *path,
                     const void *data, size_t length, enum znode_kind kind);
void zk_batch_set(struct zk_batch *batch, const char *path, const void *data, size_t length,
                  int32_t version);
void zk_batch_check(struct zk_batch *batch, const char *path, int32_t version);
void zk_batch_delete(struct zk_batch *batch, const char *path);
/* Sends `batch` and empties it. `on_reply` may be NULL. */
void zk_commit(struct zk *zk, struct zk_batch *batch, zk_reply_fn *on_reply, void *context);

/* Sets the error for a code other than ZOK, with its remedy. The text completes "The master ...".
 * Returns -1. */
int zk_explain(const struct zk *zk, int code, const char *action, struct error *err);
