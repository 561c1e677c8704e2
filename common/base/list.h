/* An intrusive doubly linked list, which owns none of its items. Zeroed lists are empty and zeroed
 * links are on no list. A link knows its list, so adding moves it and removing it twice is
 * harmless. */
#pragma once

#include "common/base/alloc.h"

struct link {
    struct link *previous;
    struct link *next;
    struct list *list;
};

struct list {
    struct link *first;
    struct link *last;
    size_t count;
};

void list_append(struct list *list, struct link *link);
void list_remove(struct link *link);
/* Moves everything from `from` to the end of `list`. */
void list_append_all(struct list *list, struct list *from);

void *link_owner(const struct link *link, size_t offset); /* NULL for NULL */

#define LINK_OWNER(link, type, member) ((type *)link_owner(link, offsetof(type, member)))
#define LIST_HEAD_OF(list, type, member) LINK_OWNER((list)->first, type, member)

/* The body may remove or free `item`, but no other. */
#define LIST_EACH(item, list, type, member)                                         \
    for (type *item = LIST_HEAD_OF(list, type, member), *item##_next = NULL;        \
         item && (item##_next = LINK_OWNER(item->member.next, type, member), true); \
         item = item##_next)

/* Repeats with the first item until the list is empty: the body must remove it. */
#define LIST_DRAIN(item, list, type, member) \
    for (type * item; (item = LIST_HEAD_OF(list, type, member)) != NULL;)
