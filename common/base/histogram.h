/* Durations, counted in the buckets that Prometheus is shown. A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

enum { HISTOGRAM_BUCKETS = 14 };

extern const int64_t histogram_bounds_ms[HISTOGRAM_BUCKETS];

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS]; /* each of those up to its bound and above the one before */
    uint64_t count;
    int64_t sum_ms;
    int64_t last_ms;
};

void histogram_add(struct histogram *histogram, int64_t duration_ms);
