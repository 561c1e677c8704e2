#include "master/core/calls/validate_containers.h"

#include "common/model/container_info.h"
#include "common/model/uri.h"
#include "master/core/calls/validate.h"

enum { MAX_VOLUMES = 256, MAX_PORT_MAPPINGS = 1024, MAX_HOSTNAME = 64 };

static size_t count_set(const void *const *members, size_t count)
{
    size_t set = 0;
    for (size_t i = 0; i < count; i++) {
        if (members[i])
            set++;
    }
    return set;
}

static bool has_several_kinds(const VolumeSource *source)
{
    const void *kinds[] = { source->docker_volume, source->host_path, source->sandbox_path,
                            source->secret, source->csi_volume };
    return count_set(kinds, COUNT_OF(kinds)) > 1;
}

static int check_form(const ContainerInfo *container, struct error *err)
{
    for (size_t i = 0; container && i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        const void *origins[] = { volume->host_path, volume->image, volume->source };
        if (count_set(origins, COUNT_OF(origins)) != 1)
            return error_set(
                err, "container.volumes[%zu] needs exactly one of host_path, image and source", i);
        if (volume->source && has_several_kinds(volume->source))
            return error_set(err, "container.volumes[%zu].source is of more than one kind", i);
    }
    if (container && container_is_docker(container) && !container->docker)
        return error_set(err, "a DOCKER container needs `docker`");
    return 0;
}

int validate_container_form(const struct proposed_task *proposed, struct error *err)
{
    const ExecutorInfo *executor = proposed->executor_info;
    if (executor && check_form(executor->container, err) < 0)
        return error_wrap(err, "executor");
    return check_form(proposed->task->container, err);
}

/* ---- What is not supported */

/* Returns whether the volume is a directory of the group's sandbox, linked into the task's. */
static bool is_group_volume(const Volume *volume)
{
    const VolumeSourceSandboxPath *source = volume->source ? volume->source->sandbox_path : NULL;
    return source && source->type == VOLUME_SOURCE_SANDBOX_PATH_TYPE_PARENT &&
           volume->mode == VOLUME_MODE_RW && path_stays_beneath(source->path) &&
           path_stays_beneath(volume->container_path);
}

static bool asks_for_namespaces(const LinuxInfo *info)
{
    return info->has_ipc_mode || info->has_shm_size ||
           (info->has_share_pid_namespace && !info->share_pid_namespace);
}

static const char *unsupported_feature(const ContainerInfo *container, bool has_group_sandbox)
{
    const LinuxInfo *info = container->linux_info ? container->linux_info : MSG(LinuxInfo);
    bool is_bare = !container_image(container);
    bool has_other_volumes = false;
    for (size_t i = 0; i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        if (!volume_host_path(volume) && (!has_group_sandbox || !is_group_volume(volume)))
            has_other_volumes = true;
    }
    const struct {
        bool asked_for;
        const char *feature;
    } features[] = {
        { is_bare && container->mesos && container->mesos->image, "images other than Docker's" },
        { container_is_docker(container) ? container->mesos && container->mesos->image
                                         : container->docker != NULL,
          "a container that is both DOCKER and MESOS" },
        { is_bare && has_other_volumes,
          "volumes without an image, except host paths, paths in the sandbox, and a group's own: "
          "SANDBOX_PATH, PARENT, RW and relative" },
        { is_bare && (container->n_network_infos || container->hostname),
          "container networks without an image" },
        { is_bare && asks_for_namespaces(info), "linux_info's namespaces without an image" },
        { info->seccomp != NULL, "linux_info.seccomp" },
        { container->tty_info != NULL, "tty_info" },
        { container->n_network_infos > 1, "more than one network for a container" },
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (features[i].asked_for)
            return features[i].feature;
    }
    return NULL;
}

/* ---- Volumes */

static int check_docker_volume(const Volume *volume, struct error *err)
{
    const VolumeSourceDockerVolume *docker = volume->source ? volume->source->docker_volume : NULL;
    const char *name = volume_docker_name(volume);
    if (docker && text_is_set(docker->driver) && !text_equal(docker->driver, "local"))
        return error_set(err, "Mezzo does not support the volume driver '%.255s'", docker->driver);
    if (docker && docker->driver_options && docker->driver_options->n_parameter)
        return error_set(err, "Mezzo does not support driver_options");
    if (name && !container_is_plain_name(name))
        return error_set(err, "'%.255s' is neither an absolute path nor a volume's name", name);
    return 0;
}

static int check_volume(const ContainerInfo *container, const Volume *volume, struct error *err)
{
    const char *from = volume_host_path(volume);
    const char *to = volume->container_path;
    if (!from && !volume_docker_name(volume))
        return error_set(err, "Mezzo supports only host paths, sandbox paths and Docker volumes");
    if (from && !*from)
        return error_set(err, "its host path is empty");
    if (from && *from != '/' && *to != '/' && container_is_docker(container))
        return error_set(err, "host_path and container_path cannot both be relative");
    if (!to[strspn(to, "/.")] || (*to != '/' && path_is_task_output(to)))
        return error_set(err, "nothing can be mounted at '%.255s'", to);
    return check_docker_volume(volume, err);
}

static int check_volumes(const ContainerInfo *container, bool has_group_sandbox, struct error *err)
{
    if (container->n_volumes > MAX_VOLUMES)
        return error_set(err, "a container can have at most %d volumes", MAX_VOLUMES);
    for (size_t i = 0; i < container->n_volumes; i++) {
        if ((!has_group_sandbox || !is_group_volume(container->volumes[i])) &&
            check_volume(container, container->volumes[i], err) < 0)
            return error_wrap(err, "container.volumes[%zu]", i);
    }
    return 0;
}

/* ---- Images */

static int check_port(const NetworkInfoPortMapping *port, const struct ranges *own,
                      struct error *err)
{
    bool is_own = false;
    for (size_t i = 0; i < own->count; i++) {
        if (own->items[i].first <= port->host_port && port->host_port <= own->items[i].last)
            is_own = true;
    }
    if (!is_own || !port->host_port || port->host_port > UINT16_MAX)
        return error_set(err, "the host port %u is not among the task's `ports`", port->host_port);
    if (!port->container_port || port->container_port > UINT16_MAX)
        return error_set(err, "%u is not a port", port->container_port);
    if (text_equal(port->protocol, "tcp") || text_equal(port->protocol, "udp"))
        return 0;
    return error_set(err, "the protocol '%.255s' is neither tcp nor udp", port->protocol);
}

static int check_ports(const struct proposed_task *proposed, const ContainerInfo *container,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO(ranges_free) struct ranges own = resources_ranges(&proposed->resources, "ports");
    struct port_mappings ports = container_ports(container, &arena);
    if (ports.count && text_lists("host none", container_network(container)))
        return error_set(err, "port mappings need a bridged network, not '%s'",
                         container_network(container));
    if (ports.count > MAX_PORT_MAPPINGS)
        return error_set(err, "a container can have at most %d port mappings", MAX_PORT_MAPPINGS);
    for (size_t i = 0; i < ports.count; i++) {
        if (check_port(ports.items[i], &own, err) < 0)
            return error_wrap(err, "port_mappings[%zu]", i);
    }
    return 0;
}

static int check_network(const struct proposed_task *proposed, const ContainerInfo *container,
                         struct error *err)
{
    const char *network = container_network(container);
    const char *hostname = container->hostname;
    bool is_host = text_equal(network, "host");
    if (!network)
        return error_set(err, "the network USER needs a name in container.network_infos");
    if (!container_is_plain_name(network))
        return error_set(err, "'%.255s' is not the name of a network", network);
    if (!is_host && proposed_task_has_custom_executor(proposed))
        return error_set(err,
                         "a custom executor needs the HOST network: on '%s' its agent could not "
                         "tell which user is calling",
                         network);
    if (!is_host && proposed->executor_info)
        return error_set(err, "the tasks of a group share the host's network, not '%s'", network);
    if (hostname && is_host)
        return error_set(err, "a container on the host's network cannot have a hostname");
    if (hostname && (!container_is_plain_name(hostname) || strlen(hostname) > MAX_HOSTNAME))
        return error_set(err, "'%.255s' is not a hostname", hostname);
    return check_ports(proposed, container, err);
}

static int check_docker(const ContainerInfoDockerInfo *docker, struct error *err)
{
    if (text_is_set(docker->volume_driver) && !text_equal(docker->volume_driver, "local"))
        return error_set(err, "Mezzo does not support the volume driver '%.255s'",
                         docker->volume_driver);
    for (size_t i = 0; i < docker->n_parameters; i++) {
        const char *key = docker->parameters[i]->key;
        if (!container_is_plain_name(key))
            return error_set(err, "'%.255s' is not the name of a Docker parameter", key);
        if (text_equal(key, "name"))
            return error_set(err, "the Docker parameter 'name' is refused: the agent names it");
    }
    return 0;
}

static int check_login(const ImageDocker *image, struct error *err)
{
    if (image->config && (image->config->type != SECRET_TYPE_VALUE || !image->config->value))
        return error_set(err, "image.docker.config must be a secret by value: Mezzo has no secret "
                              "store to refer to");
    return 0;
}

/* A container's devices and mounts are fixed when it is made, so a task that joins a running
 * executor can add none. */
static int check_join_to_running(const struct proposed_task *proposed, struct error *err)
{
    bool needs_more = resources_amount(&proposed->resources, "gpus") > 0;
    for (size_t i = 0; i < proposed->resources.count; i++) {
        if (resource_kind_volume(proposed->resources.items[i].kind))
            needs_more = true;
    }
    if (needs_more && proposed->executor && proposed_task_has_custom_executor(proposed))
        return error_set(err, "its executor is in an image and has been launched already, so it "
                              "cannot be given more GPUs or volumes; start another executor");
    return 0;
}

static int check_image(const struct proposed_task *proposed, const ContainerInfo *container,
                       struct error *err)
{
    const CommandInfo *command = proposed_task_command(proposed);
    if (command && command->shell && !command->value)
        return error_set(err, "its command has `shell` but no `value`; to run the image's own "
                              "command, make `shell` false");
    bool is_docker = container_is_docker(container);
    if (image_name_check(container_image(container), err) < 0 ||
        (is_docker && check_docker(container->docker, err) < 0) ||
        (!is_docker && check_login(container->mesos->image->docker, err) < 0) ||
        check_network(proposed, container, err) < 0)
        return -1;
    return check_join_to_running(proposed, err);
}

static int check_capabilities(const LinuxInfo *info, struct error *err)
{
    if (info && info->capability_info && info->effective_capabilities)
        return error_set(err, "linux_info has both capability_info and effective_capabilities, "
                              "which mean the same; leave out capability_info");
    return 0;
}

static int check_supported(const ContainerInfo *container, bool has_group_sandbox,
                           struct error *err)
{
    const char *feature = container ? unsupported_feature(container, has_group_sandbox) : NULL;
    return feature ? error_set(err, "Mezzo does not support %s", feature) : 0;
}

int validate_container_use(const struct proposed_task *proposed, struct error *err)
{
    const ExecutorInfo *executor = proposed->executor_info;
    bool is_custom = executor && proposed_task_has_custom_executor(proposed);
    /* What a task asks of a custom executor is that executor's business. */
    const ContainerInfo *container = is_custom ? executor->container : proposed->task->container;
    if (executor && !is_custom && container_image(executor->container))
        return error_set(err, "the default executor has no process to put in an image; give the "
                              "image to each task");
    if (executor && !is_custom && executor->container && executor->container->n_volumes)
        return error_set(err, "the default executor has no process to mount a volume for; give the "
                              "volume to each task");
    if (executor && !is_custom && check_supported(executor->container, false, err) < 0)
        return -1;
    if (!container)
        return 0;
    bool has_group_sandbox = executor && !is_custom;
    if (check_supported(container, has_group_sandbox, err) < 0 ||
        check_volumes(container, has_group_sandbox, err) < 0 ||
        check_capabilities(container->linux_info, err) < 0)
        return -1;
    return container_image(container) ? check_image(proposed, container, err) : 0;
}
