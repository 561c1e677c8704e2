/* Decides whether a framework role may be offered an agent's resources, and which. The allocator
 * and `masterctl why` both ask here, and nowhere else. Nothing here changes any state. */
#pragma once

#include "master/core/alloc/types.h"

/* An obstacle is a reason why a framework role gets no offer of an agent. */
enum obstacle {
    NO_OBSTACLE,
    /* These come from the agent's size, whatever runs on it. */
    OBSTACLE_TOO_SMALL,
    OBSTACLE_RESERVED,
    /* These come from the state of the agent and of the framework role. */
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
    /* These come from what is free on the agent. */
    OBSTACLE_SATISFIED,
    OBSTACLE_BUSY,
    OBSTACLE_BELOW_MINIMUM,
    OBSTACLE_LIMIT,
    OBSTACLE_GUARANTEES,
    OBSTACLE_FILTER,
    /* These are kinds of OBSTACLE_BUSY, which only `masterctl why` tells apart. */
    OBSTACLE_OFFERED,
    OBSTACLE_EARMARKED,
    OBSTACLES
};

/* Returns the part of `resources` that the framework role may use. The caller frees it. */
struct resources eligibility_usable_resources(const struct framework_role *framework_role,
                                              const struct resources *resources);
/* Checks the agent's total. `resource_request` is NULL to ask for anything at all. */
enum obstacle eligibility_by_size(const struct framework_role *framework_role,
                                  const struct resource_request *resource_request,
                                  const struct agent *agent);
/* Checks all that depends neither on a task's size nor on what is free. */
enum obstacle eligibility_of_agent(const struct master *master,
                                   const struct framework_role *framework_role,
                                   const struct agent *agent);

/* A candidate offer is what a framework role would be offered next on one agent. */
struct candidate_offer {

    struct resources resources;
    struct resource_request *resource_request; /* NULL unless it is for a request */
    uint64_t tasks;                            /* of that request */
    bool was_cut; /* quota has left something out, whether or not an offer remains */
};

/* An offer source is what a candidate offer is taken from. */
struct offer_source {

    const struct agent *agent;
    const struct resources *available;
    bool only_for_guarantees;
};

/* Fits a candidate offer to the first of the framework role's requests that has no obstacle or, if
 * it has stated none, to all that it may have. Call filters_index_agent first. Sets
 * `candidate->resources`, which the caller frees, only if there is no obstacle. */
enum obstacle eligibility_fit(const struct master *master,
                              const struct framework_role *framework_role,
                              struct offer_source source, struct candidate_offer *candidate);
/* Does as eligibility_fit, for one request. */
enum obstacle eligibility_fit_request(const struct master *master,
                                      const struct framework_role *framework_role,
                                      struct resource_request *resource_request,
                                      struct offer_source source,
                                      struct candidate_offer *candidate);
/* Returns how many of the request's tasks `there` covers in its scarcest resource: 1 for just
 * enough. */
double resource_request_coverage(const struct resource_request *resource_request,
                                 const struct resources *there);
