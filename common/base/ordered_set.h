/* An ordered set keeps objects in the order they were added, each under a serial number that only
 * grows. A reader can stop at any number and go on later, whatever came and went meanwhile: that is
 * how lists are paged. The set owns none of the objects. A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

struct ordered_set {
    struct ordered_set_entry *entries;
    size_t length; /* with the gaps that removal leaves */
    size_t capacity;
    size_t count;
    uint64_t last_serial;
};

uint64_t ordered_set_add(struct ordered_set *set, void *item); /* returns its serial, never 0 */
void *ordered_set_get(const struct ordered_set *set, uint64_t serial);
void ordered_set_remove(struct ordered_set *set, uint64_t serial);
/* Returns the first item after *cursor and moves the cursor to it, or returns NULL at the end.
 * Start from 0. */
void *ordered_set_next(const struct ordered_set *set, uint64_t *cursor);
/* Walks backwards in the same way. A cursor of 0 starts from the last item. */
void *ordered_set_previous(const struct ordered_set *set, uint64_t *cursor);
void ordered_set_free(struct ordered_set *set);

/* The body may add and remove anything. */
#define ORDERED_SET_EACH(item, set, type)                                           \
    for (uint64_t item##_cursor = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type * item; (item = ordered_set_next(set, &item##_cursor)) != NULL;)
