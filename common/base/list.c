#include "common/base/list.h"

void list_remove(struct link *link)
{
    struct list *list = link->list;
    if (!list)
        return;
    if (link->previous)
        link->previous->next = link->next;
    else
        list->first = link->next;
    if (link->next)
        link->next->previous = link->previous;
    else
        list->last = link->previous;
    list->count--;
    *link = (struct link){ 0 };
}

void list_append(struct list *list, struct link *link)
{
    list_remove(link);
    *link = (struct link){ .previous = list->last, .list = list };
    if (list->last)
        list->last->next = link;
    else
        list->first = link;
    list->last = link;
    list->count++;
}

void list_append_all(struct list *list, struct list *from)
{
    while (from->first)
        list_append(list, from->first);
}

void *link_owner(const struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}
