/* Limits how fast each of many sources may try passwords. A try is counted before its result is
 * known, and a right one is given back. A source is forgotten once it has its full allowance. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

/* Set the first two members, and zero the rest. */
struct guess_limit {
    int64_t burst;       /* the tries that a source may make at once */
    int64_t interval_ms; /* it regains one in this time */
    struct map by_source;
    struct list sources; /* the one that tried longest ago is first */
};

bool guess_limit_allows(struct guess_limit *limit, const char *source, int64_t now_ms);
void guess_limit_count(struct guess_limit *limit, const char *source, int64_t now_ms);
void guess_limit_refund(struct guess_limit *limit, const char *source);
void guess_limit_free(struct guess_limit *limit);
