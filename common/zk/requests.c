/* Makes the requests of a ZooKeeper session: reads, ACLs and atomic batches. A reply reaches its
 * callback only on the connection that the request was made on. Its functions are declared in
 * session.h. */
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/zk/session_internal.h"

enum { OPERATION_OVERHEAD = 100 }; /* its header, lengths and ACL */

struct request {
    struct zk *zk;
    zk_reply_fn *on_reply;
    void *context;
    char *path;
    uint64_t connection;
    zoo_op_result_t *results;
};

static struct request *begin(struct zk *zk, const char *path, zk_reply_fn *on_reply, void *context)
{
    event_soon(zk->io_event);
    return NEW(struct request, .zk = zk, .on_reply = on_reply, .context = context,
               .path = xstrdup(path), .connection = zk->connections);
}

static void finish(const void *argument, struct zk_reply reply)
{
    struct request *request = (struct request *)argument;
    struct zk *zk = request->zk;
    reply.path = request->path;
    /* The library fails the requests that are under way just before it counts the connection as
     * lost. Those that it could not even send, it sends on the next connection. */
    bool is_cut_off = reply.code == ZCONNECTIONLOSS || reply.code == ZOPERATIONTIMEOUT ||
                      reply.code == ZRUNTIMEINCONSISTENCY || !zk->is_connected ||
                      request->connection != zk->connections ||
                      zoo_state(zk->handle) != ZOO_CONNECTED_STATE;
    if (request->on_reply && !is_cut_off)
        request->on_reply(request->context, &reply);
    free(request->path);
    free(request->results);
    free(request);
}

/* The library refuses a request at once for want of memory, or for a name that is not a path. */
static void check_sent(struct request *request, int code)
{
    if (code != ZOK)
        finish(request, (struct zk_reply){ .code = code });
}

static void on_watch(zhandle_t *handle UNUSED, int type, int state UNUSED, const char *path UNUSED,
                     void *watch)
{
    if (type != ZOO_SESSION_EVENT)
        event_soon(watch);
}

static void on_data(int code, const char *data, int length, const struct Stat *stat,
                    const void *request)
{
    zhandle_t *handle = ((const struct request *)request)->zk->handle;
    int64_t owner = stat ? stat->ephemeralOwner : 0;
    finish(request,
           (struct zk_reply){ .code = code,
                              .data = data ? data : "",
                              .length = (size_t)MAX(length, 0),
                              .version = stat ? stat->version : 0,
                              .is_ephemeral = owner != 0,
                              .is_own = owner && owner == zoo_client_id(handle)->client_id });
}

void zk_get(struct zk *zk, const char *path, struct event *watch, zk_reply_fn *on_reply,
            void *context)
{
    struct request *request = begin(zk, path, on_reply, context);
    check_sent(request,
               zoo_awget(zk->handle, path, watch ? on_watch : NULL, watch, on_data, request));
}

static void on_children(int code, const struct String_vector *children, const void *request)
{
    static const struct String_vector none;
    finish(request, (struct zk_reply){ .code = code, .children = children ? children : &none });
}

void zk_list(struct zk *zk, const char *path, struct event *watch, zk_reply_fn *on_reply,
             void *context)
{
    struct request *request = begin(zk, path, on_reply, context);
    check_sent(request, zoo_awget_children(zk->handle, path, watch ? on_watch : NULL, watch,
                                           on_children, request));
}

static void on_done(int code, const void *request)
{
    finish(request, (struct zk_reply){ .code = code });
}

/* ---- ACLs */

/* ZOO_AUTH_IDS stands for all the credentials that the session has sent, and a session cannot take
 * any back. So once it has sent another's, the owner's id is computed here. */
static struct Id owner_id(const struct zk *zk, struct arena *arena)
{
    if (!zk->has_had_other)
        return ZOO_AUTH_IDS;
    unsigned char sum[SHA_DIGEST_LENGTH];
    unsigned char base64[2 * SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)zk->owner, strlen(zk->owner), sum);
    EVP_EncodeBlock(base64, sum, sizeof(sum));
    int user_length = (int)strcspn(zk->owner, ":");
    return (struct Id){ .scheme = arena_strdup(arena, "digest"),
                        .id = arena_printf(arena, "%.*s:%s", user_length, zk->owner, base64) };
}

static struct ACL_vector *acl_for(const struct zk *zk, enum znode_kind kind, struct arena *arena)
{
    if (kind == ZK_OPEN)
        return &ZOO_OPEN_ACL_UNSAFE;
    struct ACL entries[] = { { .perms = ZOO_PERM_ALL, .id = owner_id(zk, arena) },
                             { .perms = ZOO_PERM_READ, .id = ZOO_ANYONE_ID_UNSAFE } };
    struct ACL_vector list = { .count = kind == ZK_PRIVATE ? 1 : 2,
                               .data = arena_copy(arena, entries, sizeof(entries)) };
    return arena_copy(arena, &list, sizeof(list));
}

void zk_set_acl(struct zk *zk, const char *path, enum znode_kind kind, zk_reply_fn *on_reply,
                void *context)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct request *request = begin(zk, path, on_reply, context);
    check_sent(request, zoo_aset_acl(zk->handle, path, ZK_ANY_VERSION, acl_for(zk, kind, &arena),
                                     on_done, request));
}

/* ---- Batches */

static zoo_op_t *add(struct zk_batch *batch, const char **path, size_t length)
{
    *path = arena_strdup(&batch->arena, *path);
    batch->size += OPERATION_OVERHEAD + strlen(*path) + length;
    ARENA_APPEND(&batch->arena, batch->operations, batch->count, (zoo_op_t){ 0 });
    return &batch->operations[batch->count - 1];
}

void zk_batch_create(struct zk_batch *batch, const struct zk *zk, const char *path,
                     const void *data, size_t length, enum znode_kind kind)
{
    zoo_op_t *operation = add(batch, &path, length);
    zoo_create_op_init(operation, path, arena_copy(&batch->arena, data, length), (int)length,
                       acl_for(zk, kind, &batch->arena),
                       kind == ZK_CONTENDER ? ZOO_EPHEMERAL_SEQUENTIAL : ZOO_PERSISTENT, NULL, 0);
}

void zk_batch_set(struct zk_batch *batch, const char *path, const void *data, size_t length,
                  int32_t version)
{
    zoo_op_t *operation = add(batch, &path, length);
    zoo_set_op_init(operation, path, arena_copy(&batch->arena, data, length), (int)length, version,
                    NULL);
}

void zk_batch_check(struct zk_batch *batch, const char *path, int32_t version)
{
    zoo_op_t *operation = add(batch, &path, 0);
    zoo_check_op_init(operation, path, version);
}

void zk_batch_delete(struct zk_batch *batch, const char *path)
{
    zoo_op_t *operation = add(batch, &path, 0);
    zoo_delete_op_init(operation, path, ZK_ANY_VERSION);
}

void zk_commit(struct zk *zk, struct zk_batch *batch, zk_reply_fn *on_reply, void *context)
{
    struct request *request = begin(zk, NULL, on_reply, context);
    request->results = xcalloc(batch->count, sizeof(*request->results));
    int code = zoo_amulti(zk->handle, (int)batch->count, batch->operations, request->results,
                          on_done, request);
    arena_free(&batch->arena);
    *batch = (struct zk_batch){ 0 };
    check_sent(request, code);
}

static void prune_children(void *zk, const struct zk_reply *reply)
{
    for (int i = 0; reply->code == ZOK && i < reply->children->count; i++) {
        AUTO_FREE char *child = xasprintf("%s/%s", reply->path, reply->children->data[i]);
        struct zk_batch batch = { 0 };
        zk_prune(zk, child);
        zk_batch_delete(&batch, child);
        zk_commit(zk, &batch, NULL, NULL);
    }
}

void zk_prune(struct zk *zk, const char *path)
{
    zk_list(zk, path, NULL, prune_children, zk);
}

int zk_explain(const struct zk *zk, int code, const char *action, struct error *err)
{
    const char *cause = zerror(code);
    if (code == ZNOAUTH && zk->owner)
        cause = "it is not allowed; give every master the same CA, and check USER:PASSWORD in the "
                "URL if the others have one";
    else if (code == ZNOAUTH)
        cause = "it is not allowed; check USER:PASSWORD in the URL";
    return error_set(err, "cannot %s in ZooKeeper at %s: %s", action, zk->url->shown, cause);
}
