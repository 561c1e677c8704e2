#include "common/base/ordered_set.h"

struct ordered_set_entry {
    uint64_t serial;
    void *item; /* NULL once removed */
};

static size_t first_at_or_after(const struct ordered_set *roster, uint64_t serial)
{
    size_t low = 0;
    size_t high = roster->length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (roster->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct ordered_set_entry *find(const struct ordered_set *roster, uint64_t serial)
{
    size_t at = first_at_or_after(roster, serial);
    return at < roster->length && roster->entries[at].serial == serial ? &roster->entries[at]
                                                                       : NULL;
}

static void close_gaps(struct ordered_set *roster)
{
    size_t kept = 0;
    for (size_t at = 0; at < roster->length; at++) {
        if (roster->entries[at].item)
            roster->entries[kept++] = roster->entries[at];
    }
    roster->length = kept;
}

uint64_t ordered_set_add(struct ordered_set *roster, void *item)
{
    if (roster->length == roster->capacity) {
        roster->capacity = MAX(16, 2 * roster->capacity);
        roster->entries =
            xreallocarray(roster->entries, roster->capacity, sizeof(*roster->entries));
    }
    roster->entries[roster->length++] = (struct ordered_set_entry){ ++roster->last_serial, item };
    roster->count++;
    return roster->last_serial;
}

void *ordered_set_get(const struct ordered_set *roster, uint64_t serial)
{
    const struct ordered_set_entry *entry = find(roster, serial);
    return entry ? entry->item : NULL;
}

void ordered_set_remove(struct ordered_set *roster, uint64_t serial)
{
    struct ordered_set_entry *entry = find(roster, serial);
    if (!entry || !entry->item)
        return;
    entry->item = NULL;
    if (2 * --roster->count < roster->length)
        close_gaps(roster);
}

void *ordered_set_next(const struct ordered_set *roster, uint64_t *cursor)
{
    if (*cursor >= roster->last_serial)
        return NULL;
    for (size_t at = first_at_or_after(roster, *cursor + 1); at < roster->length; at++) {
        if (roster->entries[at].item) {
            *cursor = roster->entries[at].serial;
            return roster->entries[at].item;
        }
    }
    return NULL;
}

void ordered_set_free(struct ordered_set *roster)
{
    free(roster->entries);
    *roster = (struct ordered_set){ 0 };
}

void *ordered_set_previous(const struct ordered_set *roster, uint64_t *cursor)
{
    for (size_t at = *cursor ? first_at_or_after(roster, *cursor) : roster->length; at-- > 0;) {
        if (roster->entries[at].item) {
            *cursor = roster->entries[at].serial;
            return roster->entries[at].item;
        }
    }
    return NULL;
}
