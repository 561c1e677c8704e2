#include "agent/core/disk.h"

#include "agent/core/limits.h"
#include "agent/core/runs.h"

void node_run_uses_disk(struct node *node, const char *run_id, int64_t used, struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (run)
        limits_enforce_disk(node, run, used);
}

void node_visit_runs(const struct node *node,
                     void (*visit)(void *context, const char *run_id, bool has_disk_limit),
                     void *context)
{
    LIST_EACH (run, &node->runs, struct run, link) {
        if (!run_has_ended(run))
            visit(context, run->launch->run_id, limits_disk(run) > 0);
    }
}
