#include "common/zk/election_nodes.h"

#include <assert.h>

#include "common/base/text.h"
#include "common/codec/json.h"

/* A path that does not exist cannot be watched for children, so it is polled. */
enum { RETRY_MS = 250, MAX_CONTENDERS = 1000 };

static const char ZNODE_PREFIX[] = "json.info_";

struct snapshot {
    struct contenders contenders;
    struct arena arena;
};

struct election_nodes {
    struct zk *zk;
    const char *path;
    void (*on_change)(void *context);
    void *context;
    struct event *watch;
    bool is_known;
    struct snapshot known;

    struct snapshot next;
    size_t described; /* how many contenders of `next` have had their reply */
    bool is_reading;
    bool is_outdated;
};

static void drop_undescribed(struct contenders *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].info)
            all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

static void finish(struct election_nodes *nodes)
{
    nodes->is_reading = false;
    if (nodes->is_outdated) {
        event_soon(nodes->watch);
        return;
    }
    drop_undescribed(&nodes->next.contenders);
    arena_free(&nodes->known.arena);
    nodes->known = nodes->next;
    nodes->next = (struct snapshot){ 0 };
    nodes->is_known = true;
    nodes->on_change(nodes->context);
}

static void on_description(void *context, const struct zk_reply *reply)
{
    struct election_nodes *nodes = context;
    assert(nodes->described < nodes->next.contenders.count);
    struct contender *contender = &nodes->next.contenders.items[nodes->described];
    nodes->described++;
    struct error not_a_master;
    MasterInfo *info = NULL;
    if (reply->code == ZOK && reply->is_ephemeral)
        info = json_read_message(MasterInfo_DESCRIPTOR, reply->data, reply->length,
                                 &nodes->next.arena, &not_a_master);
    if (info && info->hostname && info->address && info->address->ip && info->port <= UINT16_MAX)
        contender->info = info;
    contender->is_own = reply->is_own;
    nodes->is_outdated |= reply->code == ZNONODE;
    if (nodes->described == nodes->next.contenders.count)
        finish(nodes);
}

static int by_number(const void *left, const void *right)
{
    const struct contender *left_contender = left;
    const struct contender *right_contender = right;
    if (left_contender->number == right_contender->number)
        return strcmp(left_contender->znode, right_contender->znode);
    return left_contender->number < right_contender->number ? -1 : 1;
}

static void add_if_numbered(struct snapshot *snapshot, const char *name)
{
    const char *digits = text_starts_with(name, ZNODE_PREFIX) ? name + strlen(ZNODE_PREFIX) : "";
    if (!*digits || digits[strspn(digits, "0123456789")])
        return;
    struct contender contender = { .number = strtoull(digits, NULL, 10) };
    contender.znode = arena_strdup(&snapshot->arena, name);
    ARENA_APPEND(&snapshot->arena, snapshot->contenders.items, snapshot->contenders.count,
                 contender);
}

static void on_children(void *context, const struct zk_reply *reply)
{
    struct election_nodes *nodes = context;
    struct contenders *found = &nodes->next.contenders;
    struct error err;
    if (reply->code != ZOK)
        event_after(nodes->watch, RETRY_MS);
    if (reply->code != ZOK && reply->code != ZNONODE) {
        zk_explain(nodes->zk, reply->code, "list the masters", &err);
        found->error = arena_strdup(&nodes->next.arena, err.text);
    }
    for (int i = 0; reply->code == ZOK && i < reply->children->count; i++)
        add_if_numbered(&nodes->next, reply->children->data[i]);
    if (!found->count) {
        finish(nodes);
        return;
    }
    qsort(found->items, found->count, sizeof(*found->items), by_number);
    size_t count = MIN(found->count, (size_t)MAX_CONTENDERS);
    found->count = count;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", nodes->path, found->items[i].znode);
        zk_get(nodes->zk, path, NULL, on_description, nodes);
    }
}

static void read_again(CALLBACK_OF(argument))
{
    struct election_nodes *nodes = argument;
    nodes->is_outdated = nodes->is_reading;
    if (nodes->is_reading || !zk_is_connected(nodes->zk))
        return;
    arena_free(&nodes->next.arena);
    nodes->next = (struct snapshot){ 0 };
    nodes->described = 0;
    nodes->is_reading = true;
    zk_list(nodes->zk, nodes->path, nodes->watch, on_children, nodes);
}

void election_nodes_start(struct election_nodes *nodes)
{
    nodes->is_reading = nodes->is_known = false;
    event_soon(nodes->watch);
}

const struct contenders *election_nodes_contenders(const struct election_nodes *nodes)
{
    return nodes->is_known ? &nodes->known.contenders : NULL;
}

void election_nodes_enter(const struct election_nodes *nodes, const MasterInfo *info,
                          struct zk_batch *batch)
{
    AUTO_FREE char *path = xasprintf("%s/%s", nodes->path, ZNODE_PREFIX);
    AUTO_BUF struct buf json = { 0 };
    json_write_message(&json, info, NULL);
    /* The capabilities are written by hand, since the last of them is only in Mesos's old
     * schema. */
    buf_truncate(&json, json.length - strlen("}"));
    json_raw(
        &json, "capabilities",
        "[{\"type\":\"AGENT_UPDATE\"},{\"type\":\"AGENT_DRAINING\"},{\"type\":\"QUOTA_V2\"}]}");
    zk_batch_create(batch, nodes->zk, path, json.data, json.length, ZK_CONTENDER);
}

struct election_nodes *election_nodes_create(struct event_base *base, struct zk *zk,
                                             const char *path, void (*on_change)(void *context),
                                             void *context)
{
    struct election_nodes *nodes = NEW(struct election_nodes, .zk = zk, .path = path,
                                       .on_change = on_change, .context = context);
    nodes->watch = evtimer_new(base, read_again, nodes);
    return nodes;
}

void election_nodes_destroy(struct election_nodes *nodes)
{
    if (!nodes)
        return;
    event_free(nodes->watch);
    arena_free(&nodes->known.arena);
    arena_free(&nodes->next.arena);
    free(nodes);
}
