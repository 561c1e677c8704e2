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

bool confinement_denies_gpus(const struct confinement *confinement)
{
    const struct gpus *gpus = &confinement->gpus;
    for (size_t i = 0; i < gpus->count; i++) {
        if (gpus->items[i].id && !gpus->items[i].device)
            return false;
    }
    return gpus->offered && confinement->roots.controls_devices;
}

static bool has_only_nvidia(const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        if (!gpu_is_nvidia(&gpus->items[i]))
            return false;
    }
    return true;
}

/* CUDA numbers only the GPUs that it can open, so a run that is kept from the rest counts from 0. A
 * UUID means the same everywhere. */
void confinement_add_visible_gpus(struct buf *packet, const struct limits *limits, bool has_image,
                                  const struct confinement *confinement)
{
    if (limits->finds_any_gpu)
        return;
    bool sees_only_own =
        has_image || (confinement_denies_gpus(confinement) && has_only_nvidia(&confinement->gpus));
    AUTO_BUF struct buf visible = { 0 };
    AUTO_FREE char *ids = xstrdup(text_is_set(limits->gpus) ? limits->gpus : NULL);
    size_t index = 0;
    for (char *rest = ids; rest; index++) {
        const char *id = strsep(&rest, ",");
        buf_separate(&visible, ",");
        if (sees_only_own && !id[strspn(id, "0123456789")])
            buf_printf(&visible, "%zu", index);
        else
            buf_puts(&visible, id);
    }
    packet_add_item(packet, KEY_ENV, "CUDA_VISIBLE_DEVICES=%s", buf_text(&visible));
}

static void add_devices(struct buf *packet, const struct limits *limits, const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (!gpu->device)
            continue;
        AUTO_FREE char *device = xasprintf("%u:%u", major(gpu->device), minor(gpu->device));
        packet_add_item(packet, text_lists(limits->gpus, gpu->id) ? KEY_ALLOW : KEY_DENY, "%s",
                        device);
        if (text_lists(limits->others_gpus, gpu->id))
            packet_add_item(packet, KEY_FOREIGN, "%s", device);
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
        add_devices(packet, limits, &confinement->gpus);
}
