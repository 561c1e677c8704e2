#include "common/base/ordered_set.h"

#include <assert.h>

struct ordered_set_entry {
    uint64_t serial;
    void *item; /* NULL once removed */
};

static size_t first_at_or_after(const struct ordered_set *set, uint64_t serial)
{
    size_t low = 0;
    size_t high = set->length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct ordered_set_entry *find(const struct ordered_set *set, uint64_t serial)
{
    size_t at = first_at_or_after(set, serial);
    if (at == set->length || set->entries[at].serial != serial)
        return NULL;
    return &set->entries[at];
}

static void close_gaps(struct ordered_set *set)
{
    size_t kept = 0;
    for (size_t at = 0; at < set->length; at++) {
        if (set->entries[at].item)
            set->entries[kept++] = set->entries[at];
    }
    assert(kept == set->count);
    set->length = kept;
}

uint64_t ordered_set_add(struct ordered_set *set, void *item)
{
    if (set->length == set->capacity) {
        set->capacity = MAX(16, 2 * set->capacity);
        set->entries = xreallocarray(set->entries, set->capacity, sizeof(*set->entries));
    }
    set->last_serial++;
    set->entries[set->length++] =
        (struct ordered_set_entry){ .serial = set->last_serial, .item = item };
    set->count++;
    return set->last_serial;
}

void *ordered_set_get(const struct ordered_set *set, uint64_t serial)
{
    const struct ordered_set_entry *entry = find(set, serial);
    return entry ? entry->item : NULL;
}

void ordered_set_remove(struct ordered_set *set, uint64_t serial)
{
    struct ordered_set_entry *entry = find(set, serial);
    if (!entry || !entry->item)
        return;
    entry->item = NULL;
    set->count--;
    if (2 * set->count < set->length)
        close_gaps(set);
}

void *ordered_set_next(const struct ordered_set *set, uint64_t *cursor)
{
    if (*cursor >= set->last_serial)
        return NULL;
    for (size_t at = first_at_or_after(set, *cursor + 1); at < set->length; at++) {
        if (set->entries[at].item) {
            *cursor = set->entries[at].serial;
            return set->entries[at].item;
        }
    }
    return NULL;
}

void ordered_set_free(struct ordered_set *set)
{
    free(set->entries);
    *set = (struct ordered_set){ 0 };
}

void *ordered_set_previous(const struct ordered_set *set, uint64_t *cursor)
{
    for (size_t at = *cursor ? first_at_or_after(set, *cursor) : set->length; at-- > 0;) {
        if (set->entries[at].item) {
            *cursor = set->entries[at].serial;
            return set->entries[at].item;
        }
    }
    return NULL;
}
