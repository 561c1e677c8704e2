/* Lists by name, for a key that several objects may share. A zeroed struct is empty. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct multimap {
    struct map by_name;
};

void multimap_add(struct multimap *multimap, const char *name, struct link *link);
void multimap_remove(struct multimap *multimap, struct link *link);
/* In the order they were added. Never NULL. Good until the group's last member is removed. */
const struct list *multimap_get(const struct multimap *multimap, const char *name);
void multimap_free(struct multimap *multimap); /* once every member is removed */
