/* Whether a claimant may be offered an agent's resources, and which. The allocator and `masterctl
 * why` both ask here, and nowhere else. Nothing here changes anything. */
#pragma once

#include "master/core/alloc/types.h"

enum obstacle {
    NO_OBSTACLE,
    /* The agent's size, whatever runs on it. */
    OBSTACLE_TOO_SMALL,
    OBSTACLE_RESERVED,
    /* The agent and the claimant. */
    OBSTACLE_CONSTRAINT,
    OBSTACLE_GPU_AGENT,
    OBSTACLE_REGION,
    OBSTACLE_LISTED,
    OBSTACLE_DRAINING,
    OBSTACLE_HELD,
    OBSTACLE_DOUBTED,
    OBSTACLE_LEARNING,
    OBSTACLE_DISCONNECTED,
    OBSTACLE_SUPPRESSED,
    OBSTACLE_UNANSWERED,
    /* What is free. */
    OBSTACLE_SATISFIED,
    OBSTACLE_BUSY,
    OBSTACLE_BELOW_MINIMUM,
    OBSTACLE_LIMIT,
    OBSTACLE_GUARANTEES,
    OBSTACLE_FILTER,
    /* Kinds of BUSY, which only an explanation tells apart. */
    OBSTACLE_OFFERED,
    OBSTACLE_SAVED,
    OBSTACLES
};

/* What the claimant could use of `resources`. The caller frees them. */
struct resources eligible_resources(const struct claimant *claimant,
                                    const struct resources *resources);
/* `wish` is NULL for anything at all. */
enum obstacle eligibility_by_size(const struct claimant *claimant, const struct wish *wish,
                                  const struct agent *agent);
enum obstacle eligibility_of_agent(const struct master *master, const struct claimant *claimant,
                                   const struct agent *agent);

struct portion {
    struct resources resources;
    struct wish *wish; /* if it is for one */
    uint64_t tasks;
    bool was_cut; /* quota has kept something from the claimant, whatever the result */
};

struct stock {
    const struct agent *agent;
    const struct resources *available;
    bool only_for_guarantees;
};

/* After filters_visit. Sets `resources` only if there is no obstacle. */
enum obstacle eligibility_carve(const struct master *master, const struct claimant *claimant,
                                struct stock stock, struct portion *portion);
enum obstacle eligibility_carve_wish(const struct master *master, const struct claimant *claimant,
                                     struct wish *wish, struct stock stock,
                                     struct portion *portion);
/* Of the resource that is scarcest for one such task, how much there is: 1 for just enough. */
double wish_coverage(const struct wish *wish, const struct resources *there);
