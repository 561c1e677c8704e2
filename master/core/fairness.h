/* Dominant resource fairness: the order in which frameworks that want offers get them.
 *
 * A framework's share is the largest fraction that it uses or is offered of any scalar resource.
 * The smallest share goes first; then the one with fewer offers so far; then the lower id. One that
 * keeps declining goes after all others, until it launches or revives. */
#pragma once

#include "master/core/state.h"

enum direction { RELEASE = -1, ACQUIRE = 1 };

void fairness_change_capacity(struct master *master, const struct resources *resources,
                              enum direction direction);
/* `account` is the framework's `used` or `offered`. */
void fairness_charge(struct master *master, struct framework *framework, struct resources *account,
                     const struct resources *resources, enum direction direction);
void fairness_set_ranked(struct master *master, struct framework *framework, bool ranked);
void fairness_note_decline(struct master *master, struct framework *framework);
void fairness_forgive_declines(struct master *master, struct framework *framework);

/* Brings master.ranking up to date with the capacity. */
void fairness_refresh(struct master *master);
double fairness_share(const struct master *master, const struct framework *framework);
