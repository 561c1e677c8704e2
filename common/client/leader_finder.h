/* Which master to dial: the only one, each of a list in turn, each in ZooKeeper's election, or the
 * one that a standby points to. A round ends when each has had its try. */
#pragma once

#include "common/client/connector.h"
#include "common/client/destination.h"

struct leader_finder;

/* `on_news`: ZooKeeper has named another leader or, with NULL, has left leader_finder_choose with
 * nothing new to try. Borrows `destination`, and must be made anew if that changes. */
struct leader_finder *leader_finder_create(struct event_base *base,
                                           const struct destination *destination,
                                           void (*on_news)(void *context, const char *leader_id),
                                           void *context);
void leader_finder_destroy(struct leader_finder *seeker); /* accepts NULL */

/* Good until the next call to any of these. NULL if ZooKeeper has named nobody; then *why_not is
 * NULL too if it has yet to answer. */
const struct target *leader_finder_choose(struct leader_finder *seeker, const char **why_not);
const struct target *
leader_finder_target(const struct leader_finder *seeker); /* the last that was chosen */
const char *
leader_finder_unreachable_leader(const struct leader_finder *seeker); /* for the hello; or NULL */

void leader_finder_arrive(struct leader_finder *seeker, const char *master_id);
/* The master that it had arrived at is not to be tried first again. */
void leader_finder_depart(struct leader_finder *seeker);
/* An attempt has failed, with a pointer to `leader` unless that is NULL. Returns whether the round
 * goes on. If not, leader_finder_failures says why each one failed, until the next begins. */
bool leader_finder_fail(struct leader_finder *seeker, const char *cause, const MasterInfo *leader);
const char *leader_finder_failures(const struct leader_finder *seeker);
