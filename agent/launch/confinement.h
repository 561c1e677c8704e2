/* Turns a run's limits into what the shim enforces: its cgroup, and the devices that it may open.
 */
#pragma once

#include "agent/core/node.h"
#include "agent/launch/cgroup_roots.h"
#include "agent/launch/gpus.h"

struct confinement {
    struct cgroup_roots roots;
    struct gpus gpus;
    bool caps_cpus; /* for every task, and not only those that ask */
    bool limits_swap;
    int64_t max_processes;
};

/* Returns whether there are GPUs, and a run's cgroup keeps it from all but its own. */
bool confinement_denies_gpus(const struct confinement *confinement);
/* Adds CUDA_VISIBLE_DEVICES to a "start" or a "probe" packet. */
void confinement_add_visible_gpus(struct buf *packet, const struct limits *limits, bool has_image,
                                  const struct confinement *confinement);
/* Adds the paths of the run's cgroup to a "start" packet. */
void confinement_add_cgroup(struct buf *packet, const RunLaunch *launch,
                            const struct confinement *confinement);
/* Adds the limits to a "start" or a "resize" packet. */
void confinement_add_limits(struct buf *packet, const struct limits *limits,
                            const struct confinement *confinement);
