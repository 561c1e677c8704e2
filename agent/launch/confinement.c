#include "agent/launch/confinement.h"

#include <sys/sysmacros.h>

#include "common/base/text.h"
#include "common/base/units.h"

/* The minimum is Mesos's. Less would not hold even a shell with its page tables and cache. */
enum { LEAST_MEMORY = 32 * MIB };

void confinement_add_cgroup(struct buf *packet, const RunLaunch *launch,
                            const struct confinement *confinement)
{
    bool shares = launch->runs_in && task_shares_limits(launch->task);
    for (size_t i = 0; i < HIERARCHIES; i++) {
        const char *root = confinement->roots.tasks.paths[i];
        if (root && shares)
            packet_add_text(packet, *hierarchy_keys[i], "%s/%s/%s", root, launch->runs_in->run_id,
                            launch->run_id);
        else if (root)
            packet_add_text(packet, *hierarchy_keys[i], "%s/%s", root, launch->run_id);
    }
    packet_add_flag(packet, KEY_SHARES_LIMITS, shares);
}

static void add_devices(struct buf *packet, const char *own, const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (!gpu->device)
            continue;
        packet_add_item(packet, text_lists(own, gpu->id) ? KEY_ALLOW : KEY_DENY, "%u:%u",
                        major(gpu->device), minor(gpu->device));
    }
}

void confinement_add_limits(struct buf *packet, const struct limits *limits,
                            const struct confinement *confinement)
{
    bool is_capped = limits->asks_for_cpu_cap || confinement->caps_cpus;
    packet_add_number(packet, KEY_CPUS, limits->cpus);
    packet_add_number(packet, KEY_CPU_CAP, is_capped ? limits->cpu_cap : INT64_MAX);
    packet_add_number(packet, KEY_MEM, MAX(limits->mem, (int64_t)LEAST_MEMORY));
    packet_add_number(packet, KEY_MEM_CAP, MAX(limits->mem_cap, (int64_t)LEAST_MEMORY));
    packet_add_flag(packet, KEY_LIMIT_SWAP, confinement->limits_swap);
    packet_add_number(packet, KEY_PROCESSES, confinement->max_processes);
    if (confinement->roots.controls_devices)
        add_devices(packet, limits->gpus, &confinement->gpus);
}
