/* A multimap holds a list for each name, for a key that several objects may share. It copies the
 * names, and owns none of the objects. A zeroed struct is empty. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct multimap {
    struct map by_name;
};

void multimap_add(struct multimap *multimap, const char *name, struct link *link);
void multimap_remove(struct multimap *multimap, struct link *link);
/* Returns the members in the order they were added, and never NULL. The list is valid until its
 * last member is removed. */
const struct list *multimap_get(const struct multimap *multimap, const char *name);
void multimap_free(struct multimap *multimap); /* once every member is removed */
