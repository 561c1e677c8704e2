/* The allocator decides who is offered what. It owns the roles, the shares and the offers, and
 * promises that:
 *
 *   - no resource is in two offers, or both offered and used, but for shared volumes;
 *   - an agent that has a hold has no offers;
 *   - on each agent, unmet guarantees are served first, and no offer takes a role over its limit
 *     (quota.h);
 *   - frameworks are served in order of dominant share (drf.h), except that those who leave offers
 *     unused go later (tiers.h, hoarding.h, visit.h);
 *   - it makes offers only in offer_pass_run (offer_pass.h);
 *   - it writes no rows but those of role settings (role_settings.h).
 *
 * The rest of the core tells it of agents here, of frameworks through
 * framework_roles.h and demand.h, of tasks through usage.h, and of answers through offers.h. Other
 * files may read the structs of types.h, and the members that base/state.h marks as the
 * allocator's.
 *
 * To follow how an offer is made, read worklist.h, offer_pass.h, visit.h and eligibility.h in that
 * order. Throughout this folder, "amounts" are scalar resources summed by name alone. */
#pragma once

#include "master/core/alloc/host_filter.h"
#include "master/core/alloc/types.h"

/* Returns NULL if --min_allocatable_resources is wrong. The allocator borrows `host_filter`. */
struct allocator *allocator_create(const struct master_config *config,
                                   const struct host_filter *host_filter, struct error *err);
/* Call this once every agent and framework has been removed. */
void allocator_destroy(struct master *master);

/* ---- Agents */

/* The agent starts with no resources. */
void allocator_add_agent(struct agent *agent);
/* Takes the agent's total out of the cluster's when it becomes unreachable, or adds it back. */
void allocator_count_agent(struct master *master, const struct agent *agent,
                           enum direction direction);
/* Replaces the agent's total, and takes ownership of `total`. */
void allocator_set_total(struct master *master, struct agent *agent, struct resources total);
/* Call this once the agent has no offers left. */
void allocator_remove_agent(struct master *master, struct agent *agent);

/* ---- Holds */

/* While an agent has any hold, it has no offers; its tasks run on. A NULL reason lifts the hold. */
void allocator_set_hold(struct master *master, struct agent *agent, enum hold hold,
                        const char *reason);
/* Sets the hold on every agent that the machine has or will have. */
void allocator_set_machine_hold(struct master *master, struct machine *machine, enum hold hold,
                                const char *reason);
/* Call this when the agent has joined its machine. */
void allocator_apply_machine_holds(struct master *master, struct agent *agent);
void allocator_forget_machine(struct machine *machine);

/* ---- Reading. The first two give amounts, over the agents that are not unreachable. */

const struct resources *allocator_capacity(const struct master *master);
const struct resources *allocator_used(const struct master *master);
const struct ordered_set *allocator_offers(const struct master *master);
const struct ordered_set *allocator_roles(const struct master *master);
/* Returns the dominant share of the cluster that these amounts are, before any weight. */
double allocator_share(const struct master *master, const struct resources *amounts);
