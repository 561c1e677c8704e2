/* Writes a run's memory, cpu and process limits to its cgroup. */
#pragma once

#include "agent/runtime/cgroup.h"

/* `limits` is a "start" or a "resize" packet. Memory is never cut to less than is in use. */
int cgroup_limits_set(const struct cgroup *cgroup, const struct packet *limits, bool is_new,
                      struct error *err);
