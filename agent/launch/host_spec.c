#include "agent/launch/host_spec.h"

#include <inttypes.h>

#include "agent/launch/rlimits.h"
#include "agent/runtime/packet.h"
#include "common/model/container_info.h"

/* Mesos numbers a capability as the kernel does, plus this. */
enum { FIRST_CAPABILITY = 1000, CAPABILITY_BITS = 63 };

static void add_volumes(struct buf *packet, const ContainerInfo *container)
{
    for (size_t i = 0; i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        const char *path = volume_host_path(volume);
        if (!path)
            continue;
        packet_add_item(packet, KEY_MOUNT, "%s", path);
        packet_add_item(packet, KEY_MOUNT_AT, "%s", volume->container_path);
        packet_add_item(packet, KEY_MOUNT_HOW, "%s%s",
                        volume->mode == VOLUME_MODE_RW ? "" : MOUNT_READ_ONLY,
                        *path == '/' ? "" : MOUNT_CREATE);
    }
}

/* Of two limits of one type the later counts. Setting both could fail, since a hard limit that has
 * been lowered cannot be raised. */
static bool is_replaced(const RLimitInfo *info, size_t index)
{
    for (size_t later = index + 1; later < info->n_rlimits; later++) {
        if (info->rlimits[later]->type == info->rlimits[index]->type)
            return true;
    }
    return false;
}

static void add_rlimits(struct buf *packet, const RLimitInfo *info)
{
    for (size_t i = 0; i < info->n_rlimits; i++) {
        struct task_rlimit limit;
        struct error err;
        if (rlimits_read_info(info->rlimits[i], &limit, &err) < 0) {
            packet_add_text(packet, KEY_REFUSAL, "%s", err.text);
            return;
        }
        if (!is_replaced(info, i))
            packet_add_item(packet, KEY_RLIMIT, "%d %" PRIu64 " %" PRIu64, limit.resource,
                            (uint64_t)limit.value.rlim_cur, (uint64_t)limit.value.rlim_max);
    }
}

static int64_t bits_of(const CapabilityInfo *info)
{
    int64_t bits = 0;
    for (size_t i = 0; info && i < info->n_capabilities; i++) {
        int64_t number = (int64_t)info->capabilities[i] - FIRST_CAPABILITY;
        if (number >= 0 && number < CAPABILITY_BITS)
            bits |= INT64_C(1) << number;
    }
    return bits;
}

/* As in Mesos, the effective set is also the bounding set unless the task names one. */
static void add_capabilities(struct buf *packet, const LinuxInfo *info)
{
    const CapabilityInfo *effective =
        info->effective_capabilities ? info->effective_capabilities : info->capability_info;
    const CapabilityInfo *bounding =
        info->bounding_capabilities ? info->bounding_capabilities : effective;
    if (!bounding)
        return;
    packet_add_number(packet, KEY_BOUNDING_SET, bits_of(bounding));
    packet_add_flag(packet, KEY_NEEDS_CAPABILITIES, bits_of(effective) != 0);
    if (bits_of(effective) & ~bits_of(bounding))
        packet_add_text(packet, KEY_REFUSAL,
                        "its effective_capabilities are not all among its bounding_capabilities");
}

void host_spec_describe(struct buf *packet, const RunLaunch *launch)
{
    const ContainerInfo *container =
        launch->executor ? launch->executor->container : launch->task->container;
    if (!container)
        return;
    add_volumes(packet, container);
    if (container->rlimit_info)
        add_rlimits(packet, container->rlimit_info);
    if (container->linux_info)
        add_capabilities(packet, container->linux_info);
}
