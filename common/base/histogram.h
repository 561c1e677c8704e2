/* A histogram of durations, in the buckets that Prometheus is shown. A core counts in one and
 * common/metrics writes it out, so it lies below both. A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

enum { HISTOGRAM_BUCKETS = 14 };

extern const int64_t histogram_bounds_ms[HISTOGRAM_BUCKETS];

struct histogram {
    /* Each bucket counts the durations above the previous bound and up to its own. */
    uint64_t counts[HISTOGRAM_BUCKETS];
    uint64_t count; /* of all durations, even those above the last bound */
    int64_t sum_ms;
    int64_t last_ms;
};

void histogram_add(struct histogram *histogram, int64_t duration_ms);
