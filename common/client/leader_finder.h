/* Chooses which master to dial: the only one, each of a list in turn, each in ZooKeeper's election,
 * or the one that a standby points to. A round ends when each has had its try. */
#pragma once

#include "common/client/connector.h"
#include "common/client/destination.h"

struct leader_finder;

/* `on_change` is called when ZooKeeper has named another leader or, with NULL, has left
 * leader_finder_choose with nothing new to try. The finder borrows `destination`, and must be made
 * anew if that changes. */
struct leader_finder *leader_finder_create(struct event_base *base,
                                           const struct destination *destination,
                                           void (*on_change)(void *context, const char *leader_id),
                                           void *context);
void leader_finder_destroy(struct leader_finder *finder); /* accepts NULL */

/* Returns the master to dial next, which is valid until the next call to any of these functions.
 * Returns NULL if ZooKeeper has named nobody; then *why_not is NULL too if it has yet to answer. */
const struct target *leader_finder_choose(struct leader_finder *finder, const char **why_not);
/* Returns the target that was chosen last. */
const struct target *leader_finder_target(const struct leader_finder *finder);
/* Returns the id of a leader that could not be reached, for the Hello; or NULL. */
const char *leader_finder_unreachable_leader(const struct leader_finder *finder);

void leader_finder_note_reached(struct leader_finder *finder, const char *master_id);
/* Notes that the master that was reached last is not to be tried first again. */
void leader_finder_note_lost(struct leader_finder *finder);
/* Notes that an attempt has failed. `leader` is where a standby has pointed, or NULL. Returns
 * whether the round goes on. If not, leader_finder_failures says why each attempt failed, until the
 * next round begins. */
bool leader_finder_fail(struct leader_finder *finder, const char *cause, const MasterInfo *leader);
const char *leader_finder_failures(const struct leader_finder *finder);
