#include "master/core/alloc/drf.h"

#include <assert.h>

static int compare(const struct drf_node *a, const struct drf_node *b)
{
    if (a->share != b->share)
        return a->share < b->share ? -1 : 1;
    if (a->allocations != b->allocations)
        return a->allocations < b->allocations ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_entries(const void *a, const void *b)
{
    return compare(*(struct drf_node *const *)a, *(struct drf_node *const *)b);
}

static size_t rank_of(const struct ranking *ranking, const struct drf_node *node)
{
    size_t low = 0;
    size_t high = ranking->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(ranking->items[middle], node) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whatever decides a node's place among its siblings may change only between unrank and rerank. */
static void unrank(struct drf_node *node)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &node->parent->rankings[tier];
        if (!node->is_ranked[tier])
            continue;
        size_t at = rank_of(ranking, node);
        assert(at < ranking->count && ranking->items[at] == node);
        ranking->count--;
        memmove(&ranking->items[at], &ranking->items[at + 1],
                (ranking->count - at) * sizeof(struct drf_node *));
    }
}

static void rerank(struct drf_node *node)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &node->parent->rankings[tier];
        if (!node->is_ranked[tier])
            continue;
        size_t at = rank_of(ranking, node);
        memmove(&ranking->items[at + 1], &ranking->items[at],
                (ranking->count - at) * sizeof(struct drf_node *));
        ranking->count++;
        ranking->items[at] = node;
    }
}

static void adopt(struct drf_node *parent, struct drf_node *child)
{
    child->parent = parent;
    map_put(&parent->children, child->name, child);
    parent->references++;
    for (size_t tier = 0; tier < TIERS; tier++)
        parent->rankings[tier].items = xreallocarray(
            parent->rankings[tier].items, parent->children.count, sizeof(struct drf_node *));
}

struct drf_node *drf_node_acquire(struct master *master, struct drf_node *parent, const char *name)
{
    struct drf_node *node = map_get(&parent->children, name);
    if (!node) {
        node = NEW(struct drf_node, .name = xstrdup(name), .weight = 1);
        list_append(&master->allocator->drf_nodes, &node->link);
        adopt(parent, node);
    }
    node->references++;
    return node;
}

static void free_contents(struct drf_node *node)
{
    for (size_t tier = 0; tier < TIERS; tier++)
        free(node->rankings[tier].items);
    map_free(&node->children);
    resources_free(&node->charged);
    free(node->name);
}

void drf_node_release(struct master *master, struct drf_node *node)
{
    for (;;) {
        assert(node->references);
        node->references--;
        if (node->references || node == &master->allocator->root)
            return;
        struct drf_node *parent = node->parent;
        map_remove(&parent->children, node->name);
        list_remove(&node->link);
        list_remove(&node->role_link);
        free_contents(node);
        free(node);
        node = parent;
    }
}

double drf_share(const struct master *master, const struct resources *amounts)
{
    double share = 0;
    for (size_t i = 0; i < amounts->count; i++) {
        const char *name = amounts->items[i].kind->name;
        int64_t total = resources_amount(&master->allocator->capacity, name);
        if (total && !text_lists(master->config.unshared_resources, name))
            share = MAX(share, (double)amounts->items[i].milli / (double)total);
    }
    return share;
}

void drf_set_weight(struct master *master, struct drf_node *node, double weight)
{
    node->weight = weight;
    master->allocator->ranking_stale = true;
}

void drf_change_capacity(struct master *master, const struct resources *resources,
                         enum direction direction)
{
    amounts_change(&master->allocator->capacity, resources, direction);
    master->allocator->ranking_stale = true;
}

static void change(struct master *master, struct drf_node *leaf, const struct resources *resources,
                   enum direction direction, bool is_allocation)
{
    for (struct drf_node *node = leaf; node->parent; node = node->parent) {
        unrank(node);
        amounts_change(&node->charged, resources, direction);
        node->share = drf_share(master, &node->charged) / node->weight;
        if (is_allocation) {
            node->allocations++;
            node->parent->latest_allocations =
                MAX(node->parent->latest_allocations, node->allocations);
        }
        rerank(node);
    }
}

void drf_charge(struct master *master, struct drf_node *leaf, const struct resources *resources,
                enum direction direction)
{
    change(master, leaf, resources, direction, false);
}

void drf_allocate(struct master *master, struct drf_node *leaf, const struct resources *offered)
{
    change(master, leaf, offered, ACQUIRE, true);
}

void drf_queue_last(struct drf_node *leaf)
{
    unrank(leaf);
    leaf->allocations = MAX(leaf->allocations, leaf->parent->latest_allocations);
    rerank(leaf);
}

void drf_queue_last_if_new(struct drf_node *leaf)
{
    if (!leaf->allocations)
        drf_queue_last(leaf);
}

/* Returns TIERS if the leaf is in no tier. */
static enum tier tier_of(const struct drf_node *leaf)
{
    enum tier tier = 0;
    while (tier < TIERS && !leaf->is_ranked[tier])
        tier++;
    return tier;
}

void drf_set_tier(struct master *master, struct drf_node *leaf, enum tier tier)
{
    if (tier_of(leaf) != TIERS)
        master->allocator->ranked_framework_roles--;
    if (tier != TIERS)
        master->allocator->ranked_framework_roles++;
    for (struct drf_node *node = leaf; node->parent; node = node->parent) {
        unrank(node);
        for (size_t each = 0; each < TIERS; each++)
            node->is_ranked[each] = node == leaf ? each == tier : node->rankings[each].count > 0;
        rerank(node);
    }
}

void drf_move(struct master *master, struct drf_node *leaf, struct drf_node *parent)
{
    struct drf_node *former = leaf->parent;
    if (former == parent)
        return;
    enum tier tier = tier_of(leaf);
    AUTO_RESOURCES struct resources charged = resources_copy(&leaf->charged);
    drf_set_tier(master, leaf, TIERS);
    drf_charge(master, leaf, &charged, RELEASE);
    map_remove(&former->children, leaf->name);
    adopt(parent, leaf);
    drf_node_release(master, former);
    drf_charge(master, leaf, &charged, ACQUIRE);
    drf_set_tier(master, leaf, tier);
}

static void sort_children(struct drf_node *node)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &node->rankings[tier];
        if (ranking->count > 1)
            qsort(ranking->items, ranking->count, sizeof(struct drf_node *), compare_entries);
    }
}

void drf_refresh(struct master *master)
{
    struct allocator *allocator = master->allocator;
    if (!allocator->ranking_stale || !allocator->ranked_framework_roles)
        return;
    allocator->ranking_stale = false;
    LIST_EACH (node, &allocator->drf_nodes, struct drf_node, link)
        node->share = drf_share(master, &node->charged) / node->weight;
    LIST_EACH (node, &allocator->drf_nodes, struct drf_node, link)
        sort_children(node);
    sort_children(&allocator->root);
}

static struct framework_role *first_leaf(const struct ranking *ranking, bool only_launchers,
                                         const struct drf_search *search)
{
    for (size_t i = 0; i < ranking->count; i++) {
        struct framework_role *framework_role = ranking->items[i]->framework_role;
        if ((!only_launchers || framework_role->framework->allocation->has_launched) &&
            search->takes(search->context, framework_role))
            return framework_role;
    }
    return NULL;
}

/* After a user has wasted an offer, and until the user's next launch, the frameworks that have
 * launched before go first. Those that hang have no share and have declined nothing, so a supply of
 * them would otherwise always come first. */
static struct framework_role *first_of_user(const struct drf_node *user, enum tier tier,
                                            const struct drf_search *search)
{
    const struct framework *any = user->rankings[tier].items[0]->framework_role->framework;
    struct framework_role *first = NULL;
    for (enum tier each = tier; any->user->has_wasted_offer && !first && each < TIER_SILENT; each++)
        first = first_leaf(&user->rankings[each], true, search);
    return first ? first : first_leaf(&user->rankings[tier], false, search);
}

static bool may_enter(const struct drf_node *node, const struct drf_search *search)
{
    if (!search->enters || !node->parent)
        return true;
    /* At the top, only "*" can be without its role, and then it has no settings. */
    return node->role ? search->enters(node->role) : node->parent->parent != NULL;
}

static struct framework_role *first_beneath(const struct drf_node *node, enum tier tier,
                                            const struct drf_search *search)
{
    const struct ranking *ranking = &node->rankings[tier];
    if (!ranking->count || !may_enter(node, search))
        return NULL;
    if (ranking->items[0]->framework_role)
        return first_of_user(node, tier, search);
    struct framework_role *first = NULL;
    for (size_t i = 0; !first && i < ranking->count; i++)
        first = first_beneath(ranking->items[i], tier, search);
    return first;
}

struct framework_role *drf_first(const struct master *master, const struct drf_search *search)
{
    struct framework_role *first = NULL;
    for (enum tier tier = 0; !first && tier < TIERS; tier++)
        first = first_beneath(&master->allocator->root, tier, search);
    return first;
}

void drf_destroy(struct master *master)
{
    free_contents(&master->allocator->root);
    resources_free(&master->allocator->capacity);
}
