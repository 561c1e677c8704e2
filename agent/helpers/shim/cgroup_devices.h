/* Keeps a run from the GPUs that are not its own. Every other device is left as it was. */
#pragma once

#include "agent/runtime/cgroup.h"

/* `limits` is a "start" or a "resize" packet. */
int cgroup_devices_set(const struct cgroup *cgroup, const struct packet *limits, struct error *err);
/* Fails if a process in the cgroup has one of the packet's KEY_FOREIGN devices open. */
int cgroup_devices_check_closed(const struct cgroup *cgroup, const struct packet *limits,
                                struct error *err);
