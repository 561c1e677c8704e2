/* Hierarchical dominant resource fairness: the order in which claimants that want offers get them.
 *
 * The tree is roles, then users, then seats (see roles.h). The users of a role compete with the
 * roles beneath it as one more child, called ".". A share is the largest fraction that a subtree
 * uses or is offered of any scalar resource, divided by its weight. Among siblings the smallest
 * share goes first; then the one that was served less often; then the lower name. */
#pragma once

#include "master/core/alloc/internal.h"

/* Finds or makes the child. It holds its parent, and goes with its last reference. */
struct drf_node *drf_node_acquire(struct master *master, struct drf_node *parent, const char *name);
void drf_node_release(struct master *master, struct drf_node *node);

/* With all that it holds, and its place in a tier. */
void drf_move(struct master *master, struct drf_node *leaf, struct drf_node *parent);

void drf_set_weight(struct master *master, struct drf_node *node, double weight);
void drf_change_capacity(struct master *master, const struct resources *resources,
                         enum direction direction);
void drf_charge(struct master *master, struct drf_node *leaf, const struct resources *resources,
                enum direction direction);
/* A charge that also counts as a turn. */
void drf_allocate(struct master *master, struct drf_node *leaf, const struct resources *offered);
/* For a new leaf: on a tie it comes after those that were waiting before it. */
void drf_join_queue(struct drf_node *leaf);
/* The same for any leaf. */
void drf_rejoin_queue(struct drf_node *leaf);
/* TIERS for a leaf that wants no offers. */
void drf_set_tier(struct master *master, struct drf_node *leaf, enum tier tier);

/* Brings the order up to date with the capacity and the weights. */
void drf_refresh(struct master *master);
double drf_share(const struct master *master, const struct resources *amounts);

struct drf_search {
    bool (*enters)(const struct role *role); /* NULL for all */
    bool (*takes)(void *context, struct framework_role *framework_role);
    void *context;
};

/* The first that `takes`, which may not charge anything; or NULL. */
struct framework_role *drf_first(const struct master *master, const struct drf_search *search);
void drf_destroy(struct master *master);
