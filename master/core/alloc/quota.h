/* Guarantees and limits.
 *
 * A role consumes what is reserved for it or beneath it, and whatever else it and those beneath it
 * use or are offered. It is owed what its guarantee lacks, less what the roles beneath it are owed.
 * Enough unreserved resources are kept free for all that is owed. The limit of "*" also binds the
 * invented roles, or anybody could escape it. */
#pragma once

#include "master/core/alloc/types.h"

void quota_charge(struct master *master, struct role *role, const struct resources *resources,
                  enum direction direction);
/* For an agent's total. The reservations in it keep their roles alive. */
void quota_change_reservations(struct master *master, const struct resources *total,
                               enum direction direction);
/* Call after anything has changed what the agent could be offered with. */
void quota_recount_spare(struct master *master, struct agent *agent);
/* Copies `quota`, which is NULL for none. */
void quota_set(struct master *master, struct role *role, const SetRolesQuota *quota);

/* Call after roles have gained or lost their settings. */
void quota_recount_invented(struct master *master);

/* The first role whose limits bind work in `role`; the others are above it. May be NULL. */
const struct role *quota_first_limiter(const struct master *master, const struct role *role);
/* What counts against its limit, in thousandths. */
int64_t quota_use(const struct master *master, const struct role *role, const char *name);
/* In thousandths; INT64_MAX for none. */
int64_t quota_limit(const struct role *role, const char *name);
/* What could be added to an offer to the role, of unreserved resources. */
int64_t quota_room(const struct master *master, const struct role *role, const char *name);
/* What is owed to it and to those above it. */
int64_t quota_entitlement(const struct role *role, const char *name);
/* Whether any role in that subtree is entitled to anything. */
bool quota_is_owed(const struct role *role);

enum quota_cut { NOT_CUT, CUT_BY_LIMIT, CUT_FOR_GUARANTEES };

enum quota_rule {
    WITHIN_LIMITS,
    BESIDE_GUARANTEES, /* and within limits */
    UP_TO_GUARANTEE    /* and both of those */
};

/* Takes out of `part` what the role may not be offered. */
enum quota_cut quota_trim(const struct master *master, const struct role *role,
                          struct resources *part, enum quota_rule rule);
/* Returns what it would take to meet every guarantee. */
const struct resources *quota_owed(const struct master *master);
