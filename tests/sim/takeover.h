/* Leaders that follow one another. The disk stands for ZooKeeper: a new leader finds no task on it,
 * or else whatever its own file has kept from an earlier term. */
#pragma once

#include "tests/sim/leader.h"

void succession_enable(struct leader *leader); /* the master restarts for that */
void succession_elect(struct leader *leader);  /* before each start */
/* The disk, fenced against a predecessor. */
struct journal_sink succession_sink(struct leader *leader);

/* The leader can no longer write, but is not told so, and keeps its connections. When its lease has
 * run out another is elected, and the old one lingers for a while, hearing all that is sent to it.
 */
void succession_cut_off(struct leader *leader);
void succession_bury(struct leader *leader);
/* For every frame that a master sends. */
void succession_check_frame(const struct leader *leader, const Frame *frame);
