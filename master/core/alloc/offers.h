/* Offers outstanding to frameworks. A resource is in at most one offer.
 * Never stored: a new master starts with none, and knows no earlier offer id. */
#pragma once

#include "master/core/alloc/types.h"

/* Adds to the claimant's offer on that agent from this pass, which is made if need be. The
 * framework hears of it in offers_send. */
struct offer *offer_add(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *resources);
/* One OFFERS event for each framework that has new ones. */
void offers_send(struct master *master);

/* Each of these returns the resources to the allocator. Only rescinding tells the framework. */
void offer_remove(struct master *master, struct offer *offer);
void offer_decline(struct master *master, struct offer *offer, const Filters *filters);
void offer_rescind(struct master *master, struct offer *offer);

/* It is about to be taken back. */
void offer_note_unanswered(const struct master *master, const struct offer *offer);

URL *offer_url(const struct agent *agent, struct arena *arena);
/* Unanswered for longer than the offer timeout. */
bool offer_is_overdue(const struct offer *offer);
Offer *offer_to_message(const struct offer *offer, struct arena *arena);
/* Returns NULL unless it is outstanding. */
struct offer *offer_find(const struct master *master, const char *id);
/* Ends an ACCEPT, whose offers have been removed already. `rest` is what it refuses of them. */
void offers_note_accept(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *rest, const Filters *filters,
                        bool was_used);
