#include "common/net/connection_groups.h"

#include <assert.h>

enum { NAMED_GROUPS = 3 };

struct connection_group {
    char *name;
    struct connection_groups *groups;
    struct list idle;
    struct list busy;
    struct link link;
};

static size_t size_of(const struct connection_group *group)
{
    return group ? group->idle.count + group->busy.count : 0;
}

void connection_groups_add(struct connection_groups *groups, const char *name,
                           struct group_entry *entry)
{
    connection_groups_remove(entry);
    struct connection_group *group = map_get(&groups->by_name, name);
    if (!group) {
        group = NEW(struct connection_group, .name = xstrdup(name), .groups = groups);
        map_put(&groups->by_name, group->name, group);
        list_append(&groups->all, &group->link);
    }
    entry->group = group;
    list_append(&group->busy, &entry->link);
    groups->connections++;
}

void connection_groups_remove(struct group_entry *entry)
{
    struct connection_group *group = entry->group;
    if (!group)
        return;
    entry->group = NULL;
    list_remove(&entry->link);
    group->groups->connections--;
    if (size_of(group))
        return;
    map_remove(&group->groups->by_name, group->name);
    list_remove(&group->link);
    free(group->name);
    free(group);
}

bool connection_groups_is_idle(const struct group_entry *entry)
{
    return entry->group && entry->link.list == &entry->group->idle;
}

void connection_groups_set_idle(struct group_entry *entry, bool is_idle)
{
    struct connection_group *group = entry->group;
    if (group && is_idle != connection_groups_is_idle(entry))
        list_append(is_idle ? &group->idle : &group->busy, &entry->link);
}

bool connection_groups_include(const struct connection_groups *groups, const char *name,
                               const struct group_entry *entry)
{
    return entry->group && entry->group == map_get(&groups->by_name, name);
}

size_t connection_groups_count(const struct connection_groups *groups, const char *name)
{
    return size_of(map_get(&groups->by_name, name));
}

/* Fills `largest` in descending order. Places that are left over stay NULL. */
static void rank(const struct connection_groups *groups, const struct connection_group **largest,
                 size_t places)
{
    LIST_EACH (group, &groups->all, const struct connection_group, link) {
        for (size_t i = places; i > 0 && size_of(group) > size_of(largest[i - 1]); i--) {
            if (i < places)
                largest[i] = largest[i - 1];
            largest[i - 1] = group;
        }
    }
}

struct group_entry *connection_groups_pick_victim(const struct connection_groups *groups,
                                                  size_t above)
{
    const struct connection_group *largest = NULL;
    rank(groups, &largest, 1);
    if (!largest || size_of(largest) <= above)
        return NULL;
    return LINK_OWNER(largest->idle.count ? largest->idle.first : largest->busy.last,
                      struct group_entry, link);
}

void connection_groups_describe(const struct connection_groups *groups, struct buf *out)
{
    const struct connection_group *largest[NAMED_GROUPS] = { 0 };
    rank(groups, largest, NAMED_GROUPS);
    for (size_t i = 0; i < NAMED_GROUPS && largest[i]; i++)
        buf_printf(out, "%s%s has %zu", i ? ", " : "", largest[i]->name, size_of(largest[i]));
    if (groups->all.count > NAMED_GROUPS)
        buf_puts(out, ", and others fewer");
}

void connection_groups_free(struct connection_groups *groups)
{
    assert(groups->connections == 0);
    map_free(&groups->by_name);
}
