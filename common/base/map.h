/* A hash table from strings to pointers. It owns neither: a key usually lives in its value. A
 * zeroed struct is empty. There is no iteration, so that no behaviour depends on hash order. */
#pragma once

#include "common/base/alloc.h"

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* Keys the hash function. A program whose peers choose the keys calls it once, before any map is
 * used. */
void map_set_secret(uint64_t secret);

void *map_get(const struct map *map, const char *key);
void map_put(struct map *map, const char *key, void *value); /* replaces both key and value */
void map_remove(struct map *map, const char *key);
void map_free(struct map *map);
