/* What the agent finds out about its machine when it starts. */
#pragma once

#include "agent/config/options.h"

/* Finds the cgroups, the GPUs and libmesos.so, and puts them in options->launch. Returns the agent
 * as the master will see it, with whatever --resources leaves out detected; or NULL on failure. */
AgentInfo *host_setup_detect(struct agent_options *options, struct error *err);
