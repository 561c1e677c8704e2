#include "common/base/histogram.h"

const int64_t histogram_bounds_ms[HISTOGRAM_BUCKETS] = {
    1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000, 600000
};

void histogram_add(struct histogram *histogram, int64_t duration_ms)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BUCKETS && duration_ms > histogram_bounds_ms[bucket])
        bucket++;
    if (bucket < HISTOGRAM_BUCKETS)
        histogram->counts[bucket]++;
    histogram->count++;
    histogram->last_ms = MAX(duration_ms, 0);
    histogram->sum_ms += histogram->last_ms;
}
