/* A task's health check and check: when each is tried, and what follows from the result. A custom
 * executor does this for its own tasks. */
#pragma once

#include "agent/core/internal.h"

/* Its process runs. May be repeated. */
void checks_start(struct node *node, struct run *run);
void checks_stop(struct node *node, struct run *run);
void checks_take_result(struct node *node, struct run *run, enum probe_kind kind,
                        const struct probe_result *result);
/* What its check has last found, or nothing yet; NULL if the agent runs no check for it. */
CheckStatusInfo *checks_status(const struct run *run, struct arena *arena);
