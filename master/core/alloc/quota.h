/* Quota is the guarantees and limits of roles. This module counts what each role has against them.
 *
 * A role "consumes" what is reserved for it or beneath it, and whatever else it and those beneath
 * it use or are offered. It is "owed" what its guarantee lacks, less what the roles beneath it are
 * owed. Enough unreserved resources are kept free for all that is owed. The limit of "*" also binds
 * the invented roles (roles.h), or anybody could escape it. Single amounts are in thousandths. */
#pragma once

#include "master/core/alloc/types.h"

/* Counts a task, an offer or an idle reservation in `role`, or stops counting it. */
void quota_charge(struct master *master, struct role *role, const struct resources *resources,
                  enum direction direction);
/* Counts the reservations in an agent's total, or stops counting them. They keep their roles
 * alive. */
void quota_change_reservations(struct master *master, const struct resources *total,
                               enum direction direction);
/* Call this after the agent's free resources or its holds have changed. */
void quota_recount_free(struct master *master, struct agent *agent);
/* Copies `quota`, which is NULL for none. */
void quota_set(struct master *master, struct role *role, const SetRolesQuota *quota);

/* Call this after roles have gained or lost their settings. */
void quota_recount_invented(struct master *master);

/* Returns the first role whose limits bind work in `role`, or NULL. The others are above that
 * one. */
const struct role *quota_first_limiter(const struct master *master, const struct role *role);
/* Returns what counts against the role's limit. */
int64_t quota_use(const struct master *master, const struct role *role, const char *name);
/* Returns INT64_MAX if the role has no limit for that resource. */
int64_t quota_limit(const struct role *role, const char *name);
/* Returns how much more of an unreserved resource the role could be offered. */
int64_t quota_room(const struct master *master, const struct role *role, const char *name);
/* Returns what is owed to the role and to those above it. */
int64_t quota_entitlement(const struct role *role, const char *name);
/* Returns whether any role in that subtree is entitled to anything. */
bool quota_is_owed(const struct role *role);

enum quota_cut { NOT_CUT, CUT_BY_LIMIT, CUT_FOR_GUARANTEES };

enum quota_rule {
    WITHIN_LIMITS,     /* exceed no limit */
    BESIDE_GUARANTEES, /* also leave free what other roles are owed */
    UP_TO_GUARANTEE    /* also take no more of a guaranteed resource than the entitlement */
};

/* Takes out of `part` what the role may not be offered, and returns why. */
enum quota_cut quota_trim(const struct master *master, const struct role *role,
                          struct resources *part, enum quota_rule rule);
/* Returns what it would take to meet every guarantee. */
const struct resources *quota_owed(const struct master *master);
