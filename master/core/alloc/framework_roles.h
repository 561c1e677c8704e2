/* A framework as the allocator sees it: one framework role for each of its roles. */
#pragma once

#include "master/core/alloc/types.h"

/* After its `info` has changed. Offers for roles that it has dropped are rescinded. */
void framework_roles_update(struct master *master, struct framework *framework,
                            struct role_names suppressed);
void framework_roles_destroy(struct master *master, struct framework *framework);

/* `constraints` may be NULL. */
int framework_roles_check_constraints(const FrameworkInfo *info,
                                      const SchedulerOfferConstraints *constraints,
                                      struct error *err);
void framework_roles_set_constraints(struct framework *framework,
                                     const SchedulerOfferConstraints *constraints, bool strict);

/* The framework starts with no roles. */
void allocator_add_framework(struct framework *framework);
/* Call this after framework_roles_destroy. */
void allocator_remove_framework(struct framework *framework);
/* Drops its demand, offers and filters once its scheduler has left. Nothing is rescinded. */
void framework_roles_deactivate(struct master *master, struct framework *framework);
/* SUPPRESS or REVIVE. `roles` are the framework's own, or none for all of them. */
void framework_roles_set_suppressed(struct master *master, struct framework *framework,
                                    struct role_names roles, bool suppressed);
/* Offers it again what it has declined. */
void framework_roles_offer_again(struct master *master, const struct framework *framework);
