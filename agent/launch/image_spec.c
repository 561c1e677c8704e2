#include "agent/launch/image_spec.h"

#include <sys/sysmacros.h>

#include "agent/launch/image_options.h"
#include "agent/runtime/packet.h"
#include "agent/runtime/volumes.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

static void add_login(struct buf *packet, const ImageDocker *image)
{
    const ProtobufCBinaryData *config = image->config ? &image->config->value->data : NULL;
    if (config)
        packet_add_text(packet, KEY_REGISTRY_CONFIG, "%.*s", (int)config->len,
                        config->len ? (const char *)config->data : "");
    else if (image->credential)
        packet_add_text(packet, KEY_REGISTRY_LOGIN, "%s:%s", image->credential->principal,
                        text_or(image->credential->secret, ""));
}

/* See agent/helpers/container/mounts.h. */
static void add_mount(struct buf *packet, const char *from, const char *at, const char *how)
{
    packet_add_item(packet, KEY_MOUNT, "%s", from);
    packet_add_item(packet, KEY_MOUNT_AT, "%s%s", *at == '/' ? "" : CONTAINER_SANDBOX "/", at);
    packet_add_item(packet, KEY_MOUNT_HOW, "%s", how);
}

static void add_volumes(struct buf *packet, const ContainerInfo *container)
{
    for (size_t i = 0; i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        const char *path = volume_host_path(volume);
        const char *name = volume_docker_name(volume);
        bool is_writable = volume->mode == VOLUME_MODE_RW;
        bool is_made = path && (*path != '/' || (is_writable && container_is_docker(container)));
        const char *source_kind = "";
        if (name)
            source_kind = MOUNT_NAMED;
        else if (is_made)
            source_kind = MOUNT_CREATE;
        AUTO_FREE char *how = xasprintf("%s%s", is_writable ? "" : MOUNT_READ_ONLY, source_kind);
        if (path || name)
            add_mount(packet, text_or(name, path), volume->container_path, how);
    }
}

/* Each persistent volume is mounted at its path on the host, which is where its link in the sandbox
 * leads. */
static void add_persistent(struct buf *packet, const char *list, const char *work_dir)
{
    AUTO_FREE char *copy = xstrdup(text_or(list, ""));
    struct volume_place volume;
    for (char *rest = copy; volume_next(&rest, work_dir, &volume);) {
        AUTO_FREE char *path = xasprintf("%s%s", volume.root, volume.beneath);
        add_mount(packet, path, path, volume.is_read_only ? MOUNT_READ_ONLY : "");
    }
}

static void add_gpus(struct buf *packet, const char *own, const struct gpus *gpus)
{
    bool needs_driver = false;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (!gpu->id || !text_lists(own, gpu->id))
            continue;
        packet_add_item(packet, KEY_GPU, "%s", gpu->id);
        needs_driver |= gpu_is_nvidia(gpu);
        if (gpu->path)
            packet_add_item(packet, KEY_GPU_NODE, "%s", gpu->path);
        else if (gpu->device)
            packet_add_item(packet, KEY_GPU_NODE, "/dev/nvidia%u", minor(gpu->device));
    }
    if (!needs_driver)
        return;
    packet_add_flag(packet, KEY_NEEDS_GPU_DRIVER, true);
    for (size_t i = 0; i < gpus->driver.directory_count; i++)
        packet_add_item(packet, KEY_GPU_LIBRARIES, "%s", gpus->driver.directories[i]);
    if (gpus->driver.smi)
        packet_add_text(packet, KEY_GPU_SMI, "%s", gpus->driver.smi);
}

/* Docker keeps the Entrypoint before the value. Mesos's own containerizer drops it. */
bool image_spec_completes_command(const RunLaunch *launch)
{
    const ContainerInfo *container = launch_container(launch);
    const CommandInfo *command = launch->task->command;
    return container && command && !command->shell &&
           (container_is_docker(container) || !command->value);
}

static void add_words(struct buf *packet, const CommandInfo *command)
{
    if (command->value)
        packet_add_item(packet, KEY_WORD, "%s", command->value);
    for (size_t i = 0; i < command->n_arguments; i++)
        packet_add_item(packet, KEY_WORD, "%s", command->arguments[i]);
}

void image_spec_describe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                         const char *credential, const struct launch_settings *settings)
{
    const ContainerInfo *container = launch_container(launch);
    const Image *image = container_is_docker(container) ? NULL : container->mesos->image;
    packet_add_text(packet, KEY_IMAGE, "%s", container_image(container));
    packet_add_text(packet, KEY_PODMAN, "%s", text_or(settings->images.podman, ""));
    struct error refusal;
    if (!settings->images.podman)
        packet_add_text(packet, KEY_REFUSAL, "this agent runs no images, because %s",
                        settings->images.why_not);
    else if (image_options_describe(packet, launch, settings->images.allowed, &refusal) < 0)
        packet_add_text(packet, KEY_REFUSAL, "%s", refusal.text);
    if (image) {
        packet_add_flag(packet, KEY_FORCE_PULL, image->has_cached && !image->cached);
        add_login(packet, image->docker);
    }
    if (credential)
        add_mount(packet, credential, CONTAINER_CREDENTIAL, MOUNT_READ_ONLY);
    add_volumes(packet, container);
    add_persistent(packet, limits->volumes, settings->work_dir);
    add_persistent(packet, limits->group_volumes, settings->work_dir);
    add_gpus(packet, limits->gpus, &settings->confinement.gpus);
    if (image_spec_completes_command(launch))
        add_words(packet, launch->task->command);
}
