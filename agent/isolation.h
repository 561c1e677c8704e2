/* What Mesos's names of isolators come to here. */
#pragma once

#include "agent/options.h"

/* Sets `enforcement` from `isolation`. */
int isolation_read(struct agent_options *options, struct error *err);
