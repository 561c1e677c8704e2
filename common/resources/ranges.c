#include "common/resources/ranges.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

static struct ranges with_room_for(size_t count)
{
    return (struct ranges){ .items = xreallocarray(NULL, count, sizeof(struct range)) };
}

/* `next` starts no earlier than the last range does. */
static void push(struct ranges *ranges, struct range next)
{
    struct range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    assert(!last || next.first >= last->first);
    if (last && (next.first <= last->last || next.first - 1 == last->last))
        last->last = MAX(last->last, next.last);
    else
        ranges->items[ranges->count++] = next;
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    if (a->first == b->first)
        return 0;
    return a->first < b->first ? -1 : 1;
}

static int check_sorted(const struct range *items, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (items[i].first > items[i].last)
            return error_set(
                err, "the range %" PRIu64 "-%" PRIu64 " is reversed; begin with the lower number",
                items[i].first, items[i].last);
        if (i && items[i].first <= items[i - 1].last)
            return error_set(err, "two ranges both hold %" PRIu64, items[i].first);
    }
    return 0;
}

int ranges_adopt(struct ranges *out, struct range *items, size_t count, struct error *err)
{
    *out = (struct ranges){ .items = items };
    qsort(items, count, sizeof(*items), compare_starts);
    if (check_sorted(items, count, err) < 0) {
        ranges_free(out);
        return -1;
    }
    for (size_t i = 0; i < count; i++)
        push(out, items[i]);
    return 0;
}

static const char *scan_bound(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

static const char *scan_range(const char *text, struct range *range)
{
    text = scan_bound(text, &range->first);
    range->last = range->first;
    return text && *text == '-' ? scan_bound(text + 1, &range->last) : text;
}

int ranges_parse(struct ranges *out, const char *text, struct error *err)
{
    struct ranges found = with_room_for(strlen(text) / 2);
    const char *at = *text == '[' ? text + 1 : NULL;
    while (at && *at != ']') {
        struct range range;
        at = scan_range(at, &range);
        if (!at)
            break;
        found.items[found.count++] = range;
        if (*at == ',')
            at++;
        else if (*at != ']')
            at = NULL;
    }
    if (at && !at[1])
        return ranges_adopt(out, found.items, found.count, err);
    ranges_free(&found);
    return error_set(err, "'%s' is not a list of ranges such as [1-9,20-29]", text);
}

void ranges_format(const struct ranges *ranges, struct buf *out)
{
    buf_putc(out, '[');
    for (size_t i = 0; i < ranges->count; i++)
        buf_printf(out, "%s%" PRIu64 "-%" PRIu64, i ? "," : "", ranges->items[i].first,
                   ranges->items[i].last);
    buf_putc(out, ']');
}

void ranges_add(struct ranges *ranges, const struct ranges *other)
{
    struct ranges sum = with_room_for(ranges->count + other->count);
    for (size_t i = 0, j = 0; i < ranges->count || j < other->count;) {
        bool ours = j == other->count ||
                    (i < ranges->count && ranges->items[i].first < other->items[j].first);
        if (ours) {
            push(&sum, ranges->items[i]);
            i++;
        } else {
            push(&sum, other->items[j]);
            j++;
        }
    }
    ranges_free(ranges);
    *ranges = sum;
}

void ranges_subtract(struct ranges *ranges, const struct ranges *other)
{
    struct ranges rest = with_room_for(ranges->count + other->count);
    for (size_t i = 0, j = 0; i < ranges->count; i++) {
        struct range range = ranges->items[i];
        bool used_up = false;
        for (; j < other->count && other->items[j].first <= range.last; j++) {
            struct range cut = other->items[j];
            if (cut.first > range.first)
                push(&rest, (struct range){ .first = range.first, .last = cut.first - 1 });
            used_up = cut.last >= range.last;
            if (used_up)
                break;
            range.first = MAX(range.first, cut.last + 1);
        }
        if (!used_up)
            push(&rest, range);
    }
    ranges_free(ranges);
    *ranges = rest;
}

bool ranges_contain(const struct ranges *ranges, const struct ranges *other)
{
    for (size_t i = 0, j = 0; j < other->count; j++) {
        while (i < ranges->count && ranges->items[i].last < other->items[j].last)
            i++;
        if (i == ranges->count || ranges->items[i].first > other->items[j].first)
            return false;
    }
    return true;
}

uint64_t ranges_size(const struct ranges *ranges)
{
    uint64_t size = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        size += ranges->items[i].last - ranges->items[i].first;
        if (size < UINT64_MAX)
            size++;
    }
    return size;
}

struct ranges ranges_lowest(const struct ranges *ranges, uint64_t wanted)
{
    struct ranges lowest = with_room_for(ranges->count);
    for (size_t i = 0; i < ranges->count && wanted; i++) {
        struct range range = ranges->items[i];
        range.last = range.first + MIN(range.last - range.first, wanted - 1);
        wanted -= range.last - range.first + 1;
        push(&lowest, range);
    }
    return lowest;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){ 0 };
}
