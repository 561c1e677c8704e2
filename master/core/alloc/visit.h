/* A visit is the allocator's work on one agent. It takes back the overdue offers that others could
 * use, makes inverse offers, and then offers what is free, in rounds.
 *
 * A round offers to the first framework role in DRF order (drf.h) that can take something
 * (eligibility.h), charges it, and repeats until none can. The rounds are:
 *
 *   1. for guarantees: only roles that are owed something (quota.h), if there are any;
 *   2. for launchers: only frameworks that launch, if the agent has been declined for a while;
 *   3. for all.
 *
 * If some users yield on the agent (hoarding.h), round 1 runs first without them and then with
 * them, and so do rounds 2 and 3 together. */
#pragma once

#include "master/core/base/state.h"

/* Takes the agent off the worklist, and puts it among the idle agents if the rounds leave something
 * over. The new offers wait for offers_send. */
void visit_agent(struct master *master, struct agent *agent);
