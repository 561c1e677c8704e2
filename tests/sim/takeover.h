/* Leaders that follow one another. The disk stands for ZooKeeper: a new leader finds no task on it,
 * or else whatever its own file has kept from an earlier term. */
#pragma once

#include "tests/sim/leader.h"

/* Turns elections on, which restarts the master. */
void takeover_enable(struct leader *leader);
/* Begins a new epoch. Call it before each start of the master. */
void takeover_elect(struct leader *leader);
/* Returns a sink for the disk that drops a predecessor's writes. */
struct journal_sink takeover_sink(struct leader *leader);

/* The leader can no longer write, but is not told so, and keeps its connections. When its lease has
 * run out another is elected, and the old one lingers for a while, hearing all that is sent to it.
 */
void takeover_cut_off(struct leader *leader);
void takeover_destroy_predecessor(struct leader *leader);
/* Fails if a predecessor offers or launches after its lease. Call it for every frame that a master
 * sends. */
void takeover_check_frame(const struct leader *leader, const Frame *frame);
