/* A task's health check and check: when each is tried, and what follows from the result. A custom
 * executor does this for its own tasks. */
#pragma once

#include "agent/core/internal.h"

/* Schedules the checks of a run whose process has started. A second call does nothing. */
void checks_start(struct node *node, struct run *run);
void checks_stop(struct node *node, struct run *run);
/* Queues a status if the result calls for one, and kills a task that has failed too often. */
void checks_take_result(struct node *node, struct run *run, enum probe_kind kind,
                        const struct probe_result *result);
