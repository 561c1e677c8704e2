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
    OBSTACLE_BLACKLISTED,
    OBSTACLE_DRAINING,
    OBSTACLE_HELD,
    OBSTACLE_BACKED_OFF,
    OBSTACLE_RECOVERING,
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
    OBSTACLE_EARMARKED,
    OBSTACLES
};

/* What the claimant could use of `resources`. The caller frees them. */
struct resources eligible_resources(const struct framework_role *framework_role,
                                    const struct resources *resources);
/* `wish` is NULL for anything at all. */
enum obstacle eligibility_by_size(const struct framework_role *framework_role,
                                  const struct resource_request *resource_request,
                                  const struct agent *agent);
enum obstacle eligibility_of_agent(const struct master *master,
                                   const struct framework_role *framework_role,
                                   const struct agent *agent);

struct candidate_offer {
    struct resources resources;
    struct resource_request *resource_request; /* if it is for one */
    uint64_t tasks;
    bool was_cut; /* quota has kept something from the claimant, whatever the result */
};

struct offer_source {
    const struct agent *agent;
    const struct resources *available;
    bool only_for_guarantees;
};

/* After filters_visit. Sets `resources` only if there is no obstacle. */
enum obstacle eligibility_fit(const struct master *master,
                              const struct framework_role *framework_role,
                              struct offer_source source, struct candidate_offer *candidate);
enum obstacle eligibility_fit_request(const struct master *master,
                                      const struct framework_role *framework_role,
                                      struct resource_request *resource_request,
                                      struct offer_source source,
                                      struct candidate_offer *candidate);
/* Of the resource that is scarcest for one such task, how much there is: 1 for just enough. */
double resource_request_coverage(const struct resource_request *resource_request,
                                 const struct resources *there);
