/* Samples of the cluster's capacity and use over the last day, for the web page's charts. */
#pragma once

#include "master/core/base/state.h"

void usage_history_sample(struct master *master); /* if one is due */
/* Appends the samples of the last so many seconds. */
void usage_history_describe(ClusterStatus *status, const struct master *master, uint64_t seconds,
                            struct arena *arena);
void usage_history_destroy(struct master *master);
