/* The allocator sees a framework as one framework role for each of its roles. This module makes and
 * destroys them, and keeps their settings in step with the framework's. */
#pragma once

#include "master/core/alloc/types.h"

/* The framework starts with no roles. */
void framework_roles_add_framework(struct framework *framework);
/* Call this after framework_roles_destroy. */
void framework_roles_remove_framework(struct framework *framework);

/* Call this after the framework's `info` has changed. Offers for roles that it has dropped are
 * rescinded. */
void framework_roles_update(struct master *master, struct framework *framework,
                            struct role_names suppressed);
void framework_roles_destroy(struct master *master, struct framework *framework);

/* `constraints` may be NULL. */
int framework_roles_check_constraints(const FrameworkInfo *info,
                                      const SchedulerOfferConstraints *constraints,
                                      struct error *err);
/* `constraints` has passed the check above. */
void framework_roles_set_constraints(struct framework *framework,
                                     const SchedulerOfferConstraints *constraints, bool strict);

/* Drops the framework's demand, offers and filters once its scheduler has left. No offer is
 * rescinded. */
void framework_roles_deactivate(struct master *master, struct framework *framework);
/* Applies a SUPPRESS or a REVIVE. `roles` are the framework's own, or none for all of them. */
void framework_roles_set_suppressed(struct master *master, struct framework *framework,
                                    struct role_names roles, bool suppressed);
/* Clears the framework's filters, so that it is offered again what it has declined. */
void framework_roles_offer_again(struct master *master, const struct framework *framework);
/* Returns the constraints that it has set, which may be none. */
SchedulerOfferConstraints *framework_roles_constraints(const struct framework *framework,
                                                       struct arena *arena);
