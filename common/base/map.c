/* The table uses open addressing with linear probing. Removal shifts entries back, so there are no
 * tombstones. */
#include "common/base/map.h"

#include "common/base/rng.h"

struct map_slot {
    const char *key;
    void *value;
    uint64_t hash;
};

static uint64_t hash_secret;

void map_set_secret(uint64_t secret)
{
    hash_secret = secret;
}

static struct map_slot *find(const struct map *map, const char *key, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct map_slot *slot = &map->slots[at];
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = xcalloc(map->capacity, sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key)
            *find(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    }
    free(old.slots);
}

void *map_get(const struct map *map, const char *key)
{
    return map->count ? find(map, key, hash_text(key, hash_secret))->value : NULL;
}

void map_put(struct map *map, const char *key, void *value)
{
    if (4 * (map->count + 1) > 3 * map->capacity)
        grow(map);
    uint64_t hash = hash_text(key, hash_secret);
    struct map_slot *slot = find(map, key, hash);
    if (!slot->key)
        map->count++;
    *slot = (struct map_slot){ .key = key, .value = value, .hash = hash };
}

void map_remove(struct map *map, const char *key)
{
    if (!map->count)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, key, hash_text(key, hash_secret)) - map->slots);
    if (!map->slots[hole].key)
        return;
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        size_t from_home = (at - map->slots[at].hash) & mask;
        if (from_home >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct map_slot){ 0 };
    map->count--;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){ 0 };
}
