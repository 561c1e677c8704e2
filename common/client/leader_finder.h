/* Which master to dial: the only one, each of a list in turn, each in ZooKeeper's election, or the
 * one that a standby points to. A round ends when each has had its try. */
#pragma once

#include "common/client/connector.h"
#include "common/client/destination.h"

struct seeker;

/* `on_news`: ZooKeeper has named another leader or, with NULL, has left seeker_choose with nothing
 * new to try. Borrows `destination`, and must be made anew if that changes. */
struct seeker *seeker_create(struct event_base *base, const struct destination *destination,
                             void (*on_news)(void *context, const char *leader_id), void *context);
void seeker_destroy(struct seeker *seeker); /* accepts NULL */

/* Good until the next call to any of these. NULL if ZooKeeper has named nobody; then *why_not is
 * NULL too if it has yet to answer. */
const struct target *seeker_choose(struct seeker *seeker, const char **why_not);
const struct target *seeker_target(const struct seeker *seeker);    /* the last that was chosen */
const char *seeker_unreachable_leader(const struct seeker *seeker); /* for the hello; or NULL */

void seeker_arrive(struct seeker *seeker, const char *master_id);
/* The master that it had arrived at is not to be tried first again. */
void seeker_depart(struct seeker *seeker);
/* An attempt has failed, with a pointer to `leader` unless that is NULL. Returns whether the round
 * goes on. If not, seeker_failures says why each one failed, until the next begins. */
bool seeker_fail(struct seeker *seeker, const char *cause, const MasterInfo *leader);
const char *seeker_failures(const struct seeker *seeker);
