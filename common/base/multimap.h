/* Lists by name, for a key that several objects may share. A zeroed struct is empty. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct groups {
    struct map by_name;
};

void groups_add(struct groups *groups, const char *name, struct link *link);
void groups_remove(struct groups *groups, struct link *link);
/* In the order they were added. Never NULL. Good until the group's last member is removed. */
const struct list *groups_get(const struct groups *groups, const char *name);
void groups_free(struct groups *groups); /* once every member is removed */
