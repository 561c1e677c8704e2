/* The part of the agent's core that those who watch the disk use. See node.h. */
#pragma once

#include "agent/core/node.h"

/* Its sandbox has been found to hold so many bytes. */
void node_run_uses_disk(struct node *node, const char *run_id, int64_t used, struct instant now);
/* Every run that has not ended. One that has may go before its end is stored, which on a full disk
 * is the only way to store it. */
void node_visit_runs(const struct node *node,
                     void (*visit)(void *context, const char *run_id, bool has_disk_limit),
                     void *context);
