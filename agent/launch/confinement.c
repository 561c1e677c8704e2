#include "agent/launch/confinement.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "common/base/text.h"
#include "common/base/units.h"

/* As in Mesos. Less would not hold even a shell with its page tables and cache. */
enum { LEAST_MEMORY = 32 * MIB };

void confinement_add_cgroup(struct buf *packet, const RunLaunch *launch,
                            const struct confinement *confinement)
{
    bool shares = launch->runs_in && task_shares_limits(launch->task);
    for (size_t i = 0; i < HIERARCHIES; i++) {
        const char *root = confinement->roots.tasks.paths[i];
        AUTO_FREE char *key = root ? xasprintf("cgroup_%s", hierarchy_names[i]) : NULL;
        if (root)
            packet_add(packet, key, "%s/%s%s%s", root, shares ? launch->runs_in->run_id : "",
                       shares ? "/" : "", launch->run_id);
    }
    packet_add(packet, "shares_limits", "%d", shares);
}

static void add_devices(struct buf *packet, const char *own, const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (!gpu->device)
            continue;
        packet_add(packet, text_lists(own, gpu->id) ? "allow" : "deny", "%u:%u", major(gpu->device),
                   minor(gpu->device));
    }
}

void confinement_add_limits(struct buf *packet, const struct limits *limits,
                            const struct confinement *confinement)
{
    bool is_capped = limits->asks_for_cpu_cap || confinement->caps_cpus;
    packet_add(packet, "cpus", "%" PRId64, limits->cpus);
    packet_add(packet, "cpu_cap", "%" PRId64, is_capped ? limits->cpu_cap : INT64_MAX);
    packet_add(packet, "mem", "%" PRId64, MAX(limits->mem, (int64_t)LEAST_MEMORY));
    packet_add(packet, "mem_cap", "%" PRId64, MAX(limits->mem_cap, (int64_t)LEAST_MEMORY));
    packet_add(packet, "limit_swap", "%d", confinement->limits_swap);
    packet_add(packet, "processes", "%" PRId64, confinement->max_processes);
    if (confinement->roots.controls_devices)
        add_devices(packet, limits->gpus, &confinement->gpus);
}
