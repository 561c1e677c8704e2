#include "common/zk/election_nodes.h"

#include "common/base/text.h"
#include "common/codec/json.h"

/* A path that does not exist cannot be watched for children. */
enum { RETRY_MS = 250, MAX_CONTENDERS = 1000 };

static const char NODE_PREFIX[] = "json.info_";

struct reading {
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
    struct reading known;

    struct reading next;
    size_t described; /* of its contenders */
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

static void finish(struct election_nodes *contest)
{
    contest->is_reading = false;
    if (contest->is_outdated) {
        event_soon(contest->watch);
        return;
    }
    drop_undescribed(&contest->next.contenders);
    arena_free(&contest->known.arena);
    contest->known = contest->next;
    contest->next = (struct reading){ 0 };
    contest->is_known = true;
    contest->on_change(contest->context);
}

static void on_description(void *context, const struct zk_reply *reply)
{
    struct election_nodes *contest = context;
    struct contender *contender = &contest->next.contenders.items[contest->described++];
    struct error foreign;
    MasterInfo *info = reply->code == ZOK && reply->is_ephemeral
                           ? json_read_message(MasterInfo_DESCRIPTOR, reply->data, reply->length,
                                               &contest->next.arena, &foreign)
                           : NULL;
    if (info && info->hostname && info->address && info->address->ip && info->port <= UINT16_MAX)
        contender->info = info;
    contender->is_own = reply->is_own;
    contest->is_outdated |= reply->code == ZNONODE;
    if (contest->described == contest->next.contenders.count)
        finish(contest);
}

static int by_number(const void *left, const void *right)
{
    const struct contender *a = left;
    const struct contender *b = right;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : strcmp(a->node, b->node);
}

static void add_if_numbered(struct reading *reading, const char *node)
{
    const char *digits = text_starts_with(node, NODE_PREFIX) ? node + strlen(NODE_PREFIX) : "";
    if (*digits && !digits[strspn(digits, "0123456789")])
        ARENA_APPEND(&reading->arena, reading->contenders.items, reading->contenders.count,
                     ((struct contender){ arena_strdup(&reading->arena, node),
                                          strtoull(digits, NULL, 10) }));
}

static void on_children(void *context, const struct zk_reply *reply)
{
    struct election_nodes *contest = context;
    struct contenders *found = &contest->next.contenders;
    struct error err;
    if (reply->code != ZOK)
        event_after(contest->watch, RETRY_MS);
    if (reply->code != ZOK && reply->code != ZNONODE) {
        zk_explain(contest->zk, reply->code, "list the masters", &err);
        found->trouble = arena_strdup(&contest->next.arena, err.text);
    }
    for (int i = 0; reply->code == ZOK && i < reply->children->count; i++)
        add_if_numbered(&contest->next, reply->children->data[i]);
    if (!found->count) {
        finish(contest);
        return;
    }
    qsort(found->items, found->count, sizeof(*found->items), by_number);
    size_t count = found->count = MIN(found->count, (size_t)MAX_CONTENDERS);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", contest->path, found->items[i].node);
        zk_get(contest->zk, path, NULL, on_description, contest);
    }
}

static void read_again(CALLBACK_OF(argument))
{
    struct election_nodes *contest = argument;
    contest->is_outdated = contest->is_reading;
    if (contest->is_reading || !zk_is_connected(contest->zk))
        return;
    arena_free(&contest->next.arena);
    contest->next = (struct reading){ 0 };
    contest->described = 0;
    contest->is_reading = true;
    zk_list(contest->zk, contest->path, contest->watch, on_children, contest);
}

void election_nodes_start(struct election_nodes *contest)
{
    contest->is_reading = contest->is_known = false;
    event_soon(contest->watch);
}

const struct contenders *election_nodes_contenders(const struct election_nodes *contest)
{
    return contest->is_known ? &contest->known.contenders : NULL;
}

void election_nodes_enter(const struct election_nodes *contest, const MasterInfo *info,
                          struct zk_batch *batch)
{
    AUTO_FREE char *path = xasprintf("%s/%s", contest->path, NODE_PREFIX);
    AUTO_BUF struct buf json = { 0 };
    json_write_message(&json, info, NULL);
    /* By hand, since the last of them is in Mesos's old schema only. */
    buf_truncate(&json, json.length - strlen("}"));
    json_raw(
        &json, "capabilities",
        "[{\"type\":\"AGENT_UPDATE\"},{\"type\":\"AGENT_DRAINING\"},{\"type\":\"QUOTA_V2\"}]}");
    zk_batch_create(batch, contest->zk, path, json.data, json.length, ZK_CONTENDER);
}

struct election_nodes *election_nodes_create(struct event_base *base, struct zk *zk,
                                             const char *path, void (*on_change)(void *context),
                                             void *context)
{
    struct election_nodes *contest = NEW(struct election_nodes, zk, path, on_change, context);
    contest->watch = evtimer_new(base, read_again, contest);
    return contest;
}

void election_nodes_destroy(struct election_nodes *contest)
{
    if (!contest)
        return;
    event_free(contest->watch);
    arena_free(&contest->known.arena);
    arena_free(&contest->next.arena);
    free(contest);
}
