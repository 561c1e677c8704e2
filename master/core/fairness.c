#include "master/core/fairness.h"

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

struct sharer *sharer_acquire(struct master *master, struct sharer *parent, const char *name)
{
    struct sharer *sharer = map_get(&parent->children, name);
    if (!sharer) {
        sharer = NEW(struct sharer, xstrdup(name), parent, .weight = 1);
        map_put(&parent->children, sharer->name, sharer);
        list_append(&master->sharers, &sharer->link);
        parent->references++;
        for (size_t tier = 0; tier < TIERS; tier++)
            parent->rankings[tier].items = xreallocarray(
                parent->rankings[tier].items, parent->children.count, sizeof(struct sharer *));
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
    while (--sharer->references == 0 && sharer != &master->root) {
        struct sharer *parent = sharer->parent;
        map_remove(&parent->children, sharer->name);
        list_remove(&sharer->link);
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
        int64_t total = resources_amount(&master->capacity, name);
        if (total && !text_lists(master->config.unshared_resources, name))
            share = MAX(share, (double)amounts->items[i].milli / (double)total);
    }
    return share;
}

void fairness_set_weight(struct master *master, struct sharer *sharer, double weight)
{
    sharer->weight = weight;
    master->ranking_stale = true;
}

void fairness_change_capacity(struct master *master, const struct resources *resources,
                              enum direction direction)
{
    amounts_change(&master->capacity, resources, direction);
    master->ranking_stale = true;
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

void fairness_join_queue(struct sharer *leaf)
{
    take_out(leaf);
    if (!leaf->allocations)
        leaf->allocations = leaf->parent->latest_allocations;
    put_back(leaf);
}

void fairness_set_tier(struct master *master, struct sharer *leaf, enum tier tier)
{
    for (size_t each = 0; each < TIERS; each++)
        master->ranked_claimants =
            master->ranked_claimants + (each == tier) - leaf->is_ranked[each];
    for (struct sharer *sharer = leaf; sharer->parent; sharer = sharer->parent) {
        take_out(sharer);
        for (size_t each = 0; each < TIERS; each++)
            sharer->is_ranked[each] =
                sharer == leaf ? each == tier : sharer->rankings[each].count > 0;
        put_back(sharer);
    }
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
    if (!master->ranking_stale || !master->ranked_claimants)
        return;
    master->ranking_stale = false;
    LIST_EACH (sharer, &master->sharers, struct sharer, link)
        sharer->share = fairness_share(master, &sharer->held) / sharer->weight;
    LIST_EACH (sharer, &master->sharers, struct sharer, link)
        sort_children(sharer);
    sort_children(&master->root);
}

static struct claimant *first_beneath(const struct sharer *sharer, enum tier tier,
                                      const struct fairness_search *search)
{
    if (sharer->claimant)
        return search->takes(search->context, sharer->claimant) ? sharer->claimant : NULL;
    if (sharer->role && search->enters && !search->enters(sharer->role))
        return NULL;
    struct claimant *first = NULL;
    for (size_t i = 0; !first && i < sharer->rankings[tier].count; i++)
        first = first_beneath(sharer->rankings[tier].items[i], tier, search);
    return first;
}

struct claimant *fairness_first(const struct master *master, const struct fairness_search *search)
{
    struct claimant *first = NULL;
    for (enum tier tier = 0; !first && tier < TIERS; tier++)
        first = first_beneath(&master->root, tier, search);
    return first;
}

void fairness_destroy(struct master *master)
{
    free_contents(&master->root);
    resources_free(&master->capacity);
}
