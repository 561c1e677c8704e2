/* Answers `masterctl status`, and sums up the agents and frameworks for it and for the metrics. */
#pragma once

#include "master/core/base/state.h"

/* An agent is shown with the last of these that applies to it. */
enum agent_status {
    AGENT_STATUS_READY,
    AGENT_STATUS_HELD,
    AGENT_STATUS_BLACKLISTED,
    AGENT_STATUS_DRAINED,
    AGENT_STATUS_DOWN,
    AGENT_STATUS_DISCONNECTED,
    AGENT_STATUS_UNREACHABLE,
    AGENT_STATUSES
};

enum framework_state {
    FRAMEWORK_CONNECTED,
    FRAMEWORK_SUPPRESSED,
    FRAMEWORK_DISCONNECTED,
    FRAMEWORK_REMOVED,
    FRAMEWORK_STATES
};

extern const char *const agent_status_names[AGENT_STATUSES];
extern const char *const framework_state_names[FRAMEWORK_STATES];

enum agent_status agent_status_of(const struct agent *agent);
enum framework_state framework_state_of(const struct framework *framework);
NodeView *node_view(const struct agent *agent, struct arena *arena);

/* A summary has the counts that take a look at every agent and framework. Free it with
 * cluster_summary_free. */
struct cluster_summary {
    size_t agents[AGENT_STATUSES];
    const struct agent *examples[AGENT_STATUSES];
    size_t frameworks[FRAMEWORK_STATES];
    const struct framework *silent; /* one that leaves offers unanswered */
    const struct agent *expiring;   /* the connected agent whose certificate ends first */
    uint64_t waiting_tasks;
    struct resources offered;
};

struct cluster_summary cluster_summary_take(const struct master *master);
void cluster_summary_free(struct cluster_summary *summary);

void on_read_status(const struct request *request);
