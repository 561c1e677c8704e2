/* Offer constraints say which agents a framework wants offers of in one of its roles. An agent is
 * allowed if it passes every test of at least one group. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

struct constraints;

/* Returns NULL if `message` is invalid. If `strict`, an attribute that is not text is compared as
 * its text; otherwise it passes every comparison. */
struct constraints *constraints_compile(const SchedulerOfferConstraintsRoleConstraints *message,
                                        bool strict, struct error *err);
void constraints_destroy(struct constraints *constraints); /* accepts NULL */
/* NULL constraints allow every agent. */
bool constraints_allow(const struct constraints *constraints, const AgentInfo *agent);
/* Returns what they were compiled from. */
const SchedulerOfferConstraintsRoleConstraints *
constraints_message(const struct constraints *constraints);
