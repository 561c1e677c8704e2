/* What the agent finds out about its machine when it starts. */
#pragma once

#include "agent/config/options.h"

/* Fills in what options->launch lacks of that, and returns the agent as the master will see it,
 * with whatever --resources leaves out detected. */
AgentInfo *survey_machine(struct agent_options *options, struct error *err);
