/* Who holds how many of a daemon's connections, and which one is closed first when they run out.
 * Zeroed structs are ready for use. */
#pragma once

#include "common/base/buf.h"
#include "common/base/list.h"
#include "common/base/map.h"

struct holders {
    struct map by_name;
    struct list all;
    int64_t connections;
};

/* One connection's entry. */
struct holding {
    struct holder *holder; /* NULL if it counts for nobody */
    struct link link;
};

/* Moves the connection from its earlier holder, if it has one. It counts as busy. */
void holders_add(struct holders *holders, const char *name, struct holding *holding);
void holding_release(struct holding *holding);
void holding_set_idle(struct holding *holding, bool is_idle);
bool holding_is_idle(const struct holding *holding);
bool holders_include(const struct holders *holders, const char *name,
                     const struct holding *holding);
size_t holders_count(const struct holders *holders, const char *name);

/* Of the largest holder, the connection that has been idle longest, or else the newest. NULL unless
 * that holder has more than `above`. */
struct holding *holders_pick(const struct holders *holders, size_t above);
/* The largest few, as "alice has 70, bob has 2". */
void holders_describe(const struct holders *holders, struct buf *out);
void holders_free(struct holders *holders); /* after every release */
