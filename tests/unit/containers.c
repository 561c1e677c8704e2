/* Tests each container against a plain array that does the same thing slowly. */
#include "common/base/multimap.h"
#include "common/base/ordered_set.h"
#include "tests/unit/unit.h"

enum { ITEMS = 100, STEPS = 3000, PLACES = 3 };

struct item {
    const char *key;
    struct link link;
    uint64_t serial;
    uint64_t place; /* from 1; 0 for nowhere */
    int added_at;
};

static struct item items[ITEMS];

TEST_SEEDS(map_holds_what_was_last_put)
{
    struct rng rng = SEEDED;
    struct map map = { 0 };
    void *model[ITEMS] = { 0 };
    map_set_secret(rng_next(&rng));
    for (size_t i = 0; i < ITEMS; i++)
        items[i].key = repeated("k", i);
    for (int step = 0; step < STEPS; step++) {
        size_t at = rng_below(&rng, ITEMS);
        model[at] = rng_below(&rng, 2) ? &items[rng_below(&rng, ITEMS)] : NULL;
        if (model[at])
            map_put(&map, items[at].key, model[at]);
        else
            map_remove(&map, items[at].key);
        size_t count = 0;
        for (size_t i = 0; i < ITEMS; i++) {
            REQUIRE(map_get(&map, items[i].key) == model[i]);
            count += model[i] != NULL;
        }
        REQUIRE(map.count == count);
    }
    map_free(&map);
}

static struct item *first_after(uint64_t serial)
{
    struct item *first = NULL;
    for (struct item *item = items; item < items + ITEMS; item++) {
        if (item->serial > serial && (!first || item->serial < first->serial))
            first = item;
    }
    return first;
}

TEST_SEEDS(ordered_set_resumes_whatever_came_and_went)
{
    struct rng rng = SEEDED;
    struct ordered_set set = { 0 };
    uint64_t cursor = 0;
    size_t count = 0;
    for (int step = 0; step < STEPS; step++) {
        struct item *item = &items[rng_below(&rng, ITEMS)];
        uint64_t old = item->serial;
        REQUIRE(ordered_set_get(&set, old) == (old ? item : NULL));
        ordered_set_remove(&set, old);
        REQUIRE(!ordered_set_get(&set, old));
        item->serial = old ? 0 : ordered_set_add(&set, item);
        count = old ? count - 1 : count + 1;
        REQUIRE(set.count == count);

        struct item *next = first_after(cursor);
        REQUIRE(ordered_set_next(&set, &cursor) == next);
        REQUIRE(!next || cursor == next->serial);
        cursor = next ? cursor : 0;
    }
    ordered_set_free(&set);
}

static void expect_members(const struct list *list, uint64_t place)
{
    size_t count = 0;
    for (size_t i = 0; i < ITEMS; i++)
        count += items[i].place == place;
    REQUIRE(list->count == count);
    const struct item *previous = NULL;
    LIST_EACH (item, list, struct item, link) {
        REQUIRE(item->place == place && count-- > 0);
        REQUIRE(LINK_OWNER(item->link.previous, struct item, link) == previous);
        REQUIRE(!previous || previous->added_at < item->added_at);
        previous = item;
    }
    REQUIRE(count == 0 && LINK_OWNER(list->last, struct item, link) == previous);
}

static struct item *move_an_item(struct rng *rng, int step)
{
    struct item *item = &items[rng_below(rng, ITEMS)];
    item->place = rng_below(rng, PLACES);
    item->added_at = step;
    return item;
}

TEST_SEEDS(list_keeps_order_and_adding_moves)
{
    struct rng rng = SEEDED;
    static struct list lists[PLACES];
    for (int step = 0; step < STEPS; step++) {
        struct item *item = move_an_item(&rng, step);
        if (item->place)
            list_append(&lists[item->place], &item->link);
        else
            list_remove(&item->link);
        expect_members(&lists[1], 1);
        expect_members(&lists[2], 2);
    }
    list_append_all(&lists[0], &lists[1]);
    expect_members(&lists[0], 1);
    REQUIRE(lists[1].count == 0);
}

TEST_SEEDS(multimap_keeps_order_and_drops_empty_lists)
{
    static const char *const names[PLACES] = { NULL, "a", "b" };
    struct rng rng = SEEDED;
    struct multimap multimap = { 0 };
    for (int step = 0; step < STEPS; step++) {
        struct item *item = move_an_item(&rng, step);
        multimap_remove(&multimap, &item->link);
        if (item->place)
            multimap_add(&multimap, names[item->place], &item->link);
        expect_members(multimap_get(&multimap, "a"), 1);
        expect_members(multimap_get(&multimap, "b"), 2);
    }
    for (size_t i = 0; i < ITEMS; i++)
        multimap_remove(&multimap, &items[i].link);
    REQUIRE(multimap.by_name.count == 0);
    multimap_free(&multimap);
}

TEST(arena_arrays_survive_growth)
{
    AUTO_ARENA struct arena arena = { 0 };
    size_t *numbers = NULL;
    size_t count = 0;
    for (size_t i = 0; i < STEPS; i++)
        ARENA_APPEND(&arena, numbers, count, i);
    for (size_t i = 0; i < STEPS; i++)
        REQUIRE(numbers[i] == i);
}
