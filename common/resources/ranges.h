/* A set of whole numbers, kept as sorted ranges that neither overlap nor touch. Both ends of a
 * range are included. The set owns its array, until ranges_free. A zeroed struct is empty. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"

struct range {
    uint64_t first;
    uint64_t last;
};

struct ranges {
    struct range *items;
    size_t count;
};

/* Makes a set of `count` ranges in any order, and takes `items` over. Refuses reversed and
 * overlapping ranges. */
int ranges_adopt(struct ranges *out, struct range *items, size_t count, struct error *err);
int ranges_parse(struct ranges *out, const char *text, struct error *err); /* "[1-9,20-29]" */
void ranges_format(const struct ranges *ranges, struct buf *out);

void ranges_add(struct ranges *ranges, const struct ranges *other);
void ranges_subtract(struct ranges *ranges, const struct ranges *other);
bool ranges_contain(const struct ranges *ranges, const struct ranges *other);
uint64_t ranges_size(const struct ranges *ranges); /* at most UINT64_MAX */
/* Returns the lowest `wanted` numbers, or all if there are fewer. The caller frees them. */
struct ranges ranges_lowest(const struct ranges *ranges, uint64_t wanted);
void ranges_free(struct ranges *ranges);
