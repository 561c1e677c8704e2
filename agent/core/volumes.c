#include "agent/core/volumes.h"

#include "common/base/text.h"
#include "common/model/mesos_rules.h"

bool resource_is_volume(const Resource *resource)
{
    return resource->disk && resource->disk->persistence;
}

int volume_check(const AgentInfo *agent, const Resource *resource, struct error *err)
{
    AUTO_RESOURCES struct resources checked = { 0 };
    if (resources_from_list(
            &checked, (struct resource_list){ .items = BORROW(&resource), .count = 1 }, err) < 0)
        return -1;
    if (!resource_is_volume(resource) || !resource->n_reservations)
        return error_set(err, "that is not a volume");
    const char *root = disk_root(resource->disk);
    for (size_t i = 0; root && i < agent->n_resources; i++) {
        const ResourceDiskInfo *own = agent->resources[i]->disk;
        if (text_equal(disk_root(own), root) && disk_is_mount(own) == disk_is_mount(resource->disk))
            return 0;
    }
    return root ? error_set(err, "the disk %s is not among the agent's --resources", root) : 0;
}

int volumes_check(const AgentInfo *agent, const RunLaunch *launch, struct error *err)
{
    bool is_custom = launch->executor ? !executor_is_default(launch->executor)
                                      : launch->runs_in && !launch->runs_in->is_default;
    for (size_t i = 0; i < launch->task->n_resources; i++) {
        const Resource *resource = launch->task->resources[i];
        if (!resource_is_volume(resource))
            continue;
        if (volume_check(agent, resource, err) < 0)
            return -1;
        if (is_custom && resource->disk->volume->mode != VOLUME_MODE_RW)
            return error_set(err, "it cannot be read-only with a custom executor");
    }
    return 0;
}

void volume_describe(struct buf *out, const Resource *volume, bool may_claim)
{
    const Volume *use = volume->disk->volume;
    const char *root = text_or(disk_root(volume->disk), "");
    AUTO_FREE char *directory = volume_directory(volume, "");
    buf_printf(out, "%s\n%s\n%s\n%s%s\n", root, directory + strlen(root), use->container_path,
               use->mode == VOLUME_MODE_RW ? "rw" : "ro", may_claim ? "" : ",noclaim");
}

static bool may_claim(const RunLaunch *launch, size_t place)
{
    for (size_t i = 0; i < launch->n_others_volumes; i++) {
        if (launch->others_volumes[i] == place)
            return false;
    }
    return true;
}

void volumes_describe(struct buf *out, const RunLaunch *launch)
{
    for (size_t i = 0; i < launch->task->n_resources; i++) {
        if (resource_is_volume(launch->task->resources[i]))
            volume_describe(out, launch->task->resources[i], may_claim(launch, i));
    }
}
