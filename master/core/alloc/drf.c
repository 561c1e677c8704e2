#include "master/core/alloc/drf.h"

#include <assert.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare(const struct sharer *a, const struct sharer *b)
{
    int order = ORDER(a->share, b->share);
    if (!order)
        order = ORDER(a->allocations, b->allocations);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_entries(const void *a, const void *b)
{
    return compare(*(struct sharer *const *)a, *(struct sharer *const *)b);
}

static size_t rank_of(const struct ranking *ranking, const struct sharer *sharer)
{
    size_t low = 0;
    size_t high = ranking->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(ranking->items[middle], sharer) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whatever decides a sharer's place may change only between these two. */
static void take_out(struct sharer *sharer)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &sharer->parent->rankings[tier];
        if (!sharer->is_ranked[tier])
            continue;
        size_t at = rank_of(ranking, sharer);
        assert(at < ranking->count && ranking->items[at] == sharer);
        memmove(&ranking->items[at], &ranking->items[at + 1],
                (--ranking->count - at) * sizeof(struct sharer *));
    }
}

static void put_back(struct sharer *sharer)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &sharer->parent->rankings[tier];
        if (!sharer->is_ranked[tier])
            continue;
        size_t at = rank_of(ranking, sharer);
        memmove(&ranking->items[at + 1], &ranking->items[at],
                (ranking->count++ - at) * sizeof(struct sharer *));
        ranking->items[at] = sharer;
    }
}

static void adopt(struct sharer *parent, struct sharer *child)
{
    child->parent = parent;
    map_put(&parent->children, child->name, child);
    parent->references++;
    for (size_t tier = 0; tier < TIERS; tier++)
        parent->rankings[tier].items = xreallocarray(
            parent->rankings[tier].items, parent->children.count, sizeof(struct sharer *));
}

struct sharer *sharer_acquire(struct master *master, struct sharer *parent, const char *name)
{
    struct sharer *sharer = map_get(&parent->children, name);
    if (!sharer) {
        sharer = NEW(struct sharer, xstrdup(name), .weight = 1);
        list_append(&master->allocator->sharers, &sharer->link);
        adopt(parent, sharer);
    }
    sharer->references++;
    return sharer;
}

static void free_contents(struct sharer *sharer)
{
    for (size_t tier = 0; tier < TIERS; tier++)
        free(sharer->rankings[tier].items);
    map_free(&sharer->children);
    resources_free(&sharer->held);
    free(sharer->name);
}

void sharer_release(struct master *master, struct sharer *sharer)
{
    while (--sharer->references == 0 && sharer != &master->allocator->root) {
        struct sharer *parent = sharer->parent;
        map_remove(&parent->children, sharer->name);
        list_remove(&sharer->link);
        list_remove(&sharer->role_link);
        free_contents(sharer);
        free(sharer);
        sharer = parent;
    }
}

double fairness_share(const struct master *master, const struct resources *amounts)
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

void fairness_set_weight(struct master *master, struct sharer *sharer, double weight)
{
    sharer->weight = weight;
    master->allocator->ranking_stale = true;
}

void fairness_change_capacity(struct master *master, const struct resources *resources,
                              enum direction direction)
{
    amounts_change(&master->allocator->capacity, resources, direction);
    master->allocator->ranking_stale = true;
}

static void change(struct master *master, struct sharer *leaf, const struct resources *resources,
                   enum direction direction, bool is_allocation)
{
    for (struct sharer *sharer = leaf; sharer->parent; sharer = sharer->parent) {
        take_out(sharer);
        amounts_change(&sharer->held, resources, direction);
        sharer->share = fairness_share(master, &sharer->held) / sharer->weight;
        sharer->allocations += is_allocation;
        if (is_allocation)
            sharer->parent->latest_allocations =
                MAX(sharer->parent->latest_allocations, sharer->allocations);
        put_back(sharer);
    }
}

void fairness_charge(struct master *master, struct sharer *leaf, const struct resources *resources,
                     enum direction direction)
{
    change(master, leaf, resources, direction, false);
}

void fairness_allocate(struct master *master, struct sharer *leaf, const struct resources *offered)
{
    change(master, leaf, offered, ACQUIRE, true);
}

void fairness_rejoin_queue(struct sharer *leaf)
{
    take_out(leaf);
    leaf->allocations = MAX(leaf->allocations, leaf->parent->latest_allocations);
    put_back(leaf);
}

void fairness_join_queue(struct sharer *leaf)
{
    if (!leaf->allocations)
        fairness_rejoin_queue(leaf);
}

void fairness_set_tier(struct master *master, struct sharer *leaf, enum tier tier)
{
    for (size_t each = 0; each < TIERS; each++)
        master->allocator->ranked_claimants =
            master->allocator->ranked_claimants + (each == tier) - leaf->is_ranked[each];
    for (struct sharer *sharer = leaf; sharer->parent; sharer = sharer->parent) {
        take_out(sharer);
        for (size_t each = 0; each < TIERS; each++)
            sharer->is_ranked[each] =
                sharer == leaf ? each == tier : sharer->rankings[each].count > 0;
        put_back(sharer);
    }
}

void fairness_move(struct master *master, struct sharer *leaf, struct sharer *parent)
{
    struct sharer *former = leaf->parent;
    if (former == parent)
        return;
    enum tier tier = 0;
    while (tier < TIERS && !leaf->is_ranked[tier])
        tier++;
    AUTO_RESOURCES struct resources held = resources_copy(&leaf->held);
    fairness_set_tier(master, leaf, TIERS);
    fairness_charge(master, leaf, &held, RELEASE);
    map_remove(&former->children, leaf->name);
    adopt(parent, leaf);
    sharer_release(master, former);
    fairness_charge(master, leaf, &held, ACQUIRE);
    fairness_set_tier(master, leaf, tier);
}

static void sort_children(struct sharer *sharer)
{
    for (size_t tier = 0; tier < TIERS; tier++) {
        struct ranking *ranking = &sharer->rankings[tier];
        if (ranking->count > 1)
            qsort(ranking->items, ranking->count, sizeof(struct sharer *), compare_entries);
    }
}

void fairness_refresh(struct master *master)
{
    if (!master->allocator->ranking_stale || !master->allocator->ranked_claimants)
        return;
    master->allocator->ranking_stale = false;
    LIST_EACH (sharer, &master->allocator->sharers, struct sharer, link)
        sharer->share = fairness_share(master, &sharer->held) / sharer->weight;
    LIST_EACH (sharer, &master->allocator->sharers, struct sharer, link)
        sort_children(sharer);
    sort_children(&master->allocator->root);
}

static struct claimant *first_leaf(const struct ranking *ranking, bool only_launchers,
                                   const struct fairness_search *search)
{
    for (size_t i = 0; i < ranking->count; i++) {
        struct claimant *claimant = ranking->items[i]->claimant;
        if ((!only_launchers || claimant->framework->allocation->has_launched) &&
            search->takes(search->context, claimant))
            return claimant;
    }
    return NULL;
}

/* After a user's offer was wasted, frameworks that have launched go first until one does so again.
 * Those that hang have no share and have declined nothing, so a supply of them would otherwise
 * always come first. */
static struct claimant *first_of_user(const struct sharer *user, enum tier tier,
                                      const struct fairness_search *search)
{
    const struct framework *any = user->rankings[tier].items[0]->claimant->framework;
    struct claimant *first = NULL;
    for (enum tier each = tier; any->user->has_wasted_offer && !first && each < TIER_SILENT; each++)
        first = first_leaf(&user->rankings[each], true, search);
    return first ? first : first_leaf(&user->rankings[tier], false, search);
}

static bool is_entered(const struct sharer *sharer, const struct fairness_search *search)
{
    if (!search->enters || !sharer->parent)
        return true;
    /* At the top, only "*" can be without its role, and then it has no settings. */
    return sharer->role ? search->enters(sharer->role) : sharer->parent->parent != NULL;
}

static struct claimant *first_beneath(const struct sharer *sharer, enum tier tier,
                                      const struct fairness_search *search)
{
    const struct ranking *ranking = &sharer->rankings[tier];
    if (!ranking->count || !is_entered(sharer, search))
        return NULL;
    if (ranking->items[0]->claimant)
        return first_of_user(sharer, tier, search);
    struct claimant *first = NULL;
    for (size_t i = 0; !first && i < ranking->count; i++)
        first = first_beneath(ranking->items[i], tier, search);
    return first;
}

struct claimant *fairness_first(const struct master *master, const struct fairness_search *search)
{
    struct claimant *first = NULL;
    for (enum tier tier = 0; !first && tier < TIERS; tier++)
        first = first_beneath(&master->allocator->root, tier, search);
    return first;
}

void fairness_destroy(struct master *master)
{
    free_contents(&master->allocator->root);
    resources_free(&master->allocator->capacity);
}
