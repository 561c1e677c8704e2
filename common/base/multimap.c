#include "common/base/multimap.h"

struct bucket {
    struct list members;
    char name[];
};

void multimap_add(struct multimap *multimap, const char *name, struct link *link)
{
    struct bucket *bucket = map_get(&multimap->by_name, name);
    if (!bucket) {
        size_t size = strlen(name) + 1;
        bucket = xcalloc(1, sizeof(*bucket) + size);
        memcpy(bucket->name, name, size);
        map_put(&multimap->by_name, bucket->name, bucket);
    }
    list_append(&bucket->members, link);
}

void multimap_remove(struct multimap *multimap, struct link *link)
{
    if (!link->list)
        return;
    struct bucket *bucket = CONTAINER_OF(link->list, struct bucket, members);
    list_remove(link);
    if (bucket->members.count)
        return;
    map_remove(&multimap->by_name, bucket->name);
    free(bucket);
}

const struct list *multimap_get(const struct multimap *multimap, const char *name)
{
    static const struct list empty;
    const struct bucket *bucket = map_get(&multimap->by_name, name);
    return bucket ? &bucket->members : &empty;
}

void multimap_free(struct multimap *multimap)
{
    map_free(&multimap->by_name);
}
