/* This module owns the offers that are outstanding to frameworks. A resource is in at most one
 * offer, unless it is a shared volume. Offers are never stored: a new master starts with none, and
 * knows no earlier offer id. */
#pragma once

#include "master/core/alloc/types.h"

/* Adds to the framework role's unsent offer on that agent, which is made if need be. The framework
 * learns of it in offers_send. */
struct offer *offer_add(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *resources);
/* Sends one OFFERS event to each framework that has unsent offers. */
void offers_send(struct master *master);

/* Each of these frees the offer, and returns its resources to the allocator. Only rescinding tells
 * the framework. */
void offer_remove(struct master *master, struct offer *offer);
void offer_decline(struct master *master, struct offer *offer, const Filters *filters);
void offer_rescind(struct master *master, struct offer *offer);

/* Call this before an overdue offer is rescinded. For a while, the frameworks of its user get
 * shorter timeouts until they answer. */
void offer_note_unanswered(const struct master *master, const struct offer *offer);
/* Ends an ACCEPT, whose offers have been removed already. `rest` is what it refuses of them. */
void offers_note_accept(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *rest, const Filters *filters,
                        bool was_used);

/* Returns NULL unless the offer is outstanding. */
struct offer *offer_find(const struct master *master, const char *id);
/* Returns whether the offer has gone unanswered for longer than its timeout. */
bool offer_is_overdue(const struct offer *offer);
Offer *offer_to_message(const struct offer *offer, struct arena *arena);
URL *offer_url(const struct agent *agent, struct arena *arena);
