/* Keeps samples of the cluster's capacity and use over the last day, for the web page's charts.
 * They are not stored. */
#pragma once

#include "master/core/base/state.h"

/* Takes a sample if one is due. */
void usage_history_sample(struct master *master);
/* Appends the samples of the last `seconds`, thinned out to what a chart can show. */
void usage_history_describe(ClusterStatus *status, const struct master *master, uint64_t seconds,
                            struct arena *arena);
void usage_history_destroy(struct master *master);
