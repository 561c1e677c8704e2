/* Hierarchical dominant resource fairness (DRF) orders the framework roles that want offers.
 *
 * The tree is roles, then users, then role accounts (role_accounts.h) as its leaves. The users of a
 * role compete with the roles beneath it as one more child, called ".". A share is the largest
 * fraction of any scalar resource of the cluster that a subtree is charged with, divided by its
 * weight. Among siblings the smallest share goes first; then the one that was served less often;
 * then the lower name.
 *
 * That order applies within a tier (tiers.h): a framework that keeps declining, or does not answer,
 * goes after the others whatever its share. visit.h makes the offers. */
#pragma once

#include "master/core/alloc/internal.h"

/* Finds or makes the child. A node keeps its parent alive, and is freed with its last reference. */
struct drf_node *drf_node_acquire(struct master *master, struct drf_node *parent, const char *name);
void drf_node_release(struct master *master, struct drf_node *node);

/* Moves the leaf to another parent, with its charges and its tier. */
void drf_move(struct master *master, struct drf_node *leaf, struct drf_node *parent);

void drf_set_weight(struct master *master, struct drf_node *node, double weight);
void drf_change_capacity(struct master *master, const struct resources *resources,
                         enum direction direction);
void drf_charge(struct master *master, struct drf_node *leaf, const struct resources *resources,
                enum direction direction);
/* Charges as drf_charge does, and counts the leaf and the nodes above it as served once more. */
void drf_allocate(struct master *master, struct drf_node *leaf, const struct resources *offered);
/* Does as drf_queue_last, but only if the leaf was never served. */
void drf_queue_last_if_new(struct drf_node *leaf);
/* Puts the leaf, on a tie of shares, behind the siblings that were waiting before it. */
void drf_queue_last(struct drf_node *leaf);
/* `tier` is TIERS for a leaf that wants no offers. */
void drf_set_tier(struct master *master, struct drf_node *leaf, enum tier tier);

/* Brings the order up to date with the capacity and the weights. */
void drf_refresh(struct master *master);
/* Returns the dominant share of these amounts, before any weight. */
double drf_share(const struct master *master, const struct resources *amounts);

struct drf_search {
    bool (*enters)(const struct role *role); /* whether to search that subtree; NULL for all */
    bool (*takes)(void *context, struct framework_role *framework_role);
    void *context;
};

/* Returns the first framework role, by tier and then by share, for which `takes` returns true; or
 * NULL. `takes` must not charge anything, since that changes the order. */
struct framework_role *drf_first(const struct master *master, const struct drf_search *search);
void drf_destroy(struct master *master);
