/* The flags of Mesos's agent that Mezzo's does not act on, each with the reason. */
#pragma once

#include "common/flags/flags.h"

extern const struct unsupported_flag mesos_agent_flags[];
