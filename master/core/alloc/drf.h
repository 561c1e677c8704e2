/* Hierarchical dominant resource fairness: the order in which claimants that want offers get them.
 *
 * The tree is roles, then users, then seats (see roles.h). The users of a role compete with the
 * roles beneath it as one more child, called ".". A share is the largest fraction that a subtree
 * uses or is offered of any scalar resource, divided by its weight. Among siblings the smallest
 * share goes first; then the one that was served less often; then the lower name. */
#pragma once

#include "master/core/alloc/internal.h"

/* Finds or makes the child. It holds its parent, and goes with its last reference. */
struct sharer *sharer_acquire(struct master *master, struct sharer *parent, const char *name);
void sharer_release(struct master *master, struct sharer *sharer);

/* With all that it holds, and its place in a tier. */
void fairness_move(struct master *master, struct sharer *leaf, struct sharer *parent);

void fairness_set_weight(struct master *master, struct sharer *sharer, double weight);
void fairness_change_capacity(struct master *master, const struct resources *resources,
                              enum direction direction);
void fairness_charge(struct master *master, struct sharer *leaf, const struct resources *resources,
                     enum direction direction);
/* A charge that also counts as a turn. */
void fairness_allocate(struct master *master, struct sharer *leaf, const struct resources *offered);
/* For a new leaf: on a tie it comes after those that were waiting before it. */
void fairness_join_queue(struct sharer *leaf);
/* The same for any leaf. */
void fairness_rejoin_queue(struct sharer *leaf);
/* TIERS for a leaf that wants no offers. */
void fairness_set_tier(struct master *master, struct sharer *leaf, enum tier tier);

/* Brings the order up to date with the capacity and the weights. */
void fairness_refresh(struct master *master);
double fairness_share(const struct master *master, const struct resources *amounts);

struct fairness_search {
    bool (*enters)(const struct role *role); /* NULL for all */
    bool (*takes)(void *context, struct claimant *claimant);
    void *context;
};

/* The first that `takes`, which may not charge anything; or NULL. */
struct claimant *fairness_first(const struct master *master, const struct fairness_search *search);
void fairness_destroy(struct master *master);
