/* The cluster on one screen. */
#pragma once

#include "master/core/base/state.h"

enum node_state {
    NODE_READY,
    NODE_HELD,
    NODE_BLACKLISTED,
    NODE_DRAINED,
    NODE_DOWN,
    NODE_DISCONNECTED,
    NODE_UNREACHABLE,
    NODE_STATES
};

enum framework_state {
    FRAMEWORK_CONNECTED,
    FRAMEWORK_SUPPRESSED,
    FRAMEWORK_DISCONNECTED,
    FRAMEWORK_REMOVED,
    FRAMEWORK_STATES
};

extern const char *const node_state_names[NODE_STATES];
extern const char *const framework_state_names[FRAMEWORK_STATES];

enum node_state node_state_of(const struct agent *agent);
enum framework_state framework_state_of(const struct framework *framework);
NodeView *node_view(const struct agent *agent, struct arena *arena);

/* What takes a look at every agent and framework. Free it with census_free. */
struct census {
    size_t nodes[NODE_STATES];
    const struct agent *examples[NODE_STATES];
    size_t frameworks[FRAMEWORK_STATES];
    const struct framework *silent; /* one that leaves offers unanswered */
    const struct agent *expiring;   /* the connected one whose certificate ends first */
    uint64_t waiting_tasks;
    struct resources offered;
};

struct census census_take(const struct master *master);
void census_free(struct census *census);

void on_read_status(const struct request *request);
