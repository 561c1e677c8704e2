/* Offer constraints: which agents a framework wants to hear of in one of its roles. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

struct constraints;

/* If `strict`, an attribute that is not text is compared as its text. */
struct constraints *constraints_compile(const SchedulerOfferConstraintsRoleConstraints *message,
                                        bool strict, struct error *err);
void constraints_destroy(struct constraints *constraints); /* accepts NULL */
bool constraints_allow(const struct constraints *constraints,
                       const AgentInfo *agent); /* likewise */
