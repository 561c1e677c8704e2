/* Counts a daemon's connections by the name of their user or address, and picks the one to close
 * when they run out. Zeroed structs are ready for use. */
#pragma once

#include "common/base/buf.h"
#include "common/base/list.h"
#include "common/base/map.h"

struct connection_groups {
    struct map by_name;
    struct list all;
    int64_t connections;
};

/* A member of each connection's own struct. */
struct group_entry {
    struct connection_group *group; /* NULL while it is in no group */
    struct link link;
};

/* Moves the connection from its earlier group, if it has one. It starts as busy. */
void connection_groups_add(struct connection_groups *groups, const char *name,
                           struct group_entry *entry);
void connection_groups_remove(struct group_entry *entry);
void connection_groups_set_idle(struct group_entry *entry, bool is_idle);
bool connection_groups_is_idle(const struct group_entry *entry);
bool connection_groups_include(const struct connection_groups *groups, const char *name,
                               const struct group_entry *entry);
size_t connection_groups_count(const struct connection_groups *groups, const char *name);

/* Returns the largest group's connection that has been idle longest, or else its newest. Returns
 * NULL unless that group has more than `above`. */
struct group_entry *connection_groups_pick_victim(const struct connection_groups *groups,
                                                  size_t above);
/* Describes the largest few groups, as "alice has 70, bob has 2". */
void connection_groups_describe(const struct connection_groups *groups, struct buf *out);
/* Call it once every entry has been removed. */
void connection_groups_free(struct connection_groups *groups);
