/* Objects in the order they were added, each under a number that only grows. A reader can stop
 * at any number and go on later, whatever came and went meanwhile: that is how lists are paged.
 * A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

struct roster {
    struct roster_entry *entries;
    size_t length; /* with the gaps that removal leaves */
    size_t capacity;
    size_t count;
    uint64_t last_serial;
};

uint64_t roster_add(struct roster *roster, void *item); /* returns its serial, never 0 */
void *roster_get(const struct roster *roster, uint64_t serial);
void roster_remove(struct roster *roster, uint64_t serial);
/* The first item after *cursor, which is moved to it; NULL at the end. Start from 0. */
void *roster_next(const struct roster *roster, uint64_t *cursor);
void *roster_previous(const struct roster *roster, uint64_t *cursor); /* likewise, backwards */
void roster_free(struct roster *roster);

/* The body may add and remove anything. */
#define ROSTER_EACH(item, roster, type)                                             \
    for (uint64_t item##_cursor = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type * item; (item = roster_next(roster, &item##_cursor)) != NULL;)
