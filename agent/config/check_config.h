/* The flag --check_config: finds what the start would refuse after the flags have passed. It only
 * reads, so the agent may be running. */
#pragma once

#include "agent/config/options.h"

int agent_check_config(struct agent_options *options, struct error *err);
