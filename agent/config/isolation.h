/* What Mesos's names of isolators come to here. */
#pragma once

#include "agent/config/options.h"

/* Sets `enforcement` from `isolation`. */
int isolation_read(struct agent_options *options, struct error *err);
