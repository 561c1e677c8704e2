#include "common/base/multimap.h"

struct group {
    struct list members;
    char name[];
};

void multimap_add(struct multimap *groups, const char *name, struct link *link)
{
    struct group *group = map_get(&groups->by_name, name);
    if (!group) {
        size_t size = strlen(name) + 1;
        group = xcalloc(1, sizeof(*group) + size);
        memcpy(group->name, name, size);
        map_put(&groups->by_name, group->name, group);
    }
    list_append(&group->members, link);
}

void multimap_remove(struct multimap *groups, struct link *link)
{
    if (!link->list)
        return;
    struct group *group = CONTAINER_OF(link->list, struct group, members);
    list_remove(link);
    if (group->members.count)
        return;
    map_remove(&groups->by_name, group->name);
    free(group);
}

const struct list *multimap_get(const struct multimap *groups, const char *name)
{
    static const struct list empty;
    const struct group *group = map_get(&groups->by_name, name);
    return group ? &group->members : &empty;
}

void multimap_free(struct multimap *groups)
{
    map_free(&groups->by_name);
}
