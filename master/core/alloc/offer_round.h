/* One pass of the allocator: which agents it looks at, and in which rounds it offers each. */
#pragma once

#include "master/core/base/state.h"

/* Makes and sends offers. It looks at a bounded number of agents, and says whether more wait. */
bool allocator_run(struct master *master);
