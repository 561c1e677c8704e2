/* A pass is one call of offer_pass_run, which the master makes each time it settles. The pass takes
 * agents from the worklist (worklist.h), visits each (visit.h), and at its end sends the offers
 * that the visits made. Changed agents come first, then idle agents for as long as a search
 * lasts. */
#pragma once

#include "master/core/base/state.h"

/* Makes and sends offers. It visits a bounded number of agents, and returns true if more may
 * wait. */
bool offer_pass_run(struct master *master);
