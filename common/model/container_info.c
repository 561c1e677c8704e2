#include "common/model/container_info.h"

#include <regex.h>

#include "common/base/text.h"

enum { MAX_IMAGE_NAME = 512, MAX_PLAIN_NAME = 255 };

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

bool container_is_docker(const ContainerInfo *container)
{
    return container->type == CONTAINER_INFO_TYPE_DOCKER;
}

const char *container_image(const ContainerInfo *container)
{
    if (!container)
        return NULL;
    if (container_is_docker(container))
        return container->docker ? container->docker->image : NULL;
    const Image *image = container->mesos ? container->mesos->image : NULL;
    return image && image->type == IMAGE_TYPE_DOCKER && image->docker ? image->docker->name : NULL;
}

const ContainerInfo *launch_container(const RunLaunch *launch)
{
    const ContainerInfo *container =
        launch->executor ? launch->executor->container : launch->task->container;
    bool runs_in_custom_executor = launch->runs_in && !launch->runs_in->is_default;
    return !runs_in_custom_executor && container_image(container) ? container : NULL;
}

bool labels_have(const Labels *labels, const char *key)
{
    for (size_t i = 0; labels && i < labels->n_labels; i++) {
        const Label *label = labels->labels[i];
        if (text_equal(label->key, key) &&
            (text_equal(label->value, "true") || text_equal(label->value, "1")))
            return true;
    }
    return false;
}

bool launch_has_label(const RunLaunch *launch, const char *key)
{
    return labels_have(launch->executor ? launch->executor->labels : launch->task->labels, key);
}

bool container_user_is_root(const char *user)
{
    return text_is_set(user) && text_lists("root 0 root:root root:0 0:root 0:0", user);
}

bool container_is_network_parameter(const Parameter *parameter)
{
    return text_equal(parameter->key, "net") || text_equal(parameter->key, "network");
}

static const char *network_as_given(const ContainerInfo *container)
{
    const char *named = container->n_network_infos ? container->network_infos[0]->name : NULL;
    if (!container_is_docker(container))
        return text_or(named, "host");
    const ContainerInfoDockerInfo *docker = container->docker;
    for (size_t i = 0; i < docker->n_parameters; i++) {
        if (container_is_network_parameter(docker->parameters[i]))
            return docker->parameters[i]->value;
    }
    switch (docker->has_network ? docker->network : CONTAINER_INFO_DOCKER_INFO_NETWORK_HOST) {
    case CONTAINER_INFO_DOCKER_INFO_NETWORK_BRIDGE:
        return "bridge";
    case CONTAINER_INFO_DOCKER_INFO_NETWORK_NONE:
        return "none";
    case CONTAINER_INFO_DOCKER_INFO_NETWORK_USER:
        return named;
    default:
        return "host";
    }
}

/* Docker, Marathon and podman each have a name of their own for the usual bridge. */
const char *container_network(const ContainerInfo *container)
{
    const char *name = network_as_given(container);
    return name && text_lists("default mesos-bridge podman", name) ? "bridge" : name;
}

struct port_mappings container_ports(const ContainerInfo *container, struct arena *arena)
{
    struct port_mappings ports = { 0 };
    const ContainerInfoDockerInfo *docker =
        container_is_docker(container) ? container->docker : NULL;
    for (size_t i = 0; docker && i < docker->n_port_mappings; i++) {
        const ContainerInfoDockerInfoPortMapping *port = docker->port_mappings[i];
        ARENA_APPEND(arena, ports.items, ports.count,
                     ARENA_MSG(arena, NetworkInfoPortMapping, .host_port = port->host_port,
                               .container_port = port->container_port, .protocol = port->protocol));
    }
    const NetworkInfo *network =
        !docker && container->n_network_infos ? container->network_infos[0] : NULL;
    for (size_t i = 0; network && i < network->n_port_mappings; i++)
        ARENA_APPEND(arena, ports.items, ports.count, pb_clone(network->port_mappings[i], arena));
    for (size_t i = 0; i < ports.count; i++) {
        AUTO_FREE char *lower = text_lower(text_or(ports.items[i]->protocol, ""));
        ports.items[i]->protocol = *lower ? arena_strdup(arena, lower) : "tcp";
    }
    return ports;
}

ContainerInfo *container_without_secrets(const ContainerInfo *container, struct arena *arena)
{
    ContainerInfo *copy = pb_clone(container, arena);
    ImageDocker *image =
        copy && copy->mesos && copy->mesos->image ? copy->mesos->image->docker : NULL;
    if (image) {
        image->credential = NULL;
        image->config = NULL;
    }
    return copy;
}

static const char *docker_volume(const Volume *volume)
{
    return volume->source && volume->source->docker_volume ? volume->source->docker_volume->name
                                                           : NULL;
}

const char *volume_host_path(const Volume *volume)
{
    const VolumeSource *source = volume->source;
    if (!source)
        return volume->host_path;
    if (source->host_path)
        return source->host_path->path;
    if (source->sandbox_path &&
        source->sandbox_path->type != VOLUME_SOURCE_SANDBOX_PATH_TYPE_PARENT)
        return source->sandbox_path->path;
    return volume_docker_name(volume) ? NULL : docker_volume(volume);
}

const char *volume_docker_name(const Volume *volume)
{
    const char *name = docker_volume(volume);
    return name && *name != '/' ? name : NULL;
}

static bool is_image_name(const char *name)
{
    static const char grammar[] = "^([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?"
                                  "[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*"
                                  "(:[A-Za-z0-9_][A-Za-z0-9._-]*)?(@[a-z0-9]+:[0-9a-f]+)?$";
    static _Thread_local regex_t compiled;
    static _Thread_local bool is_compiled;
    if (!is_compiled)
        is_compiled = regcomp(&compiled, grammar, REG_EXTENDED | REG_NOSUB) == 0;
    return is_compiled && regexec(&compiled, name, 0, NULL, 0) == 0;
}

int image_name_check(const char *name, struct error *err)
{
    if (strlen(name) <= MAX_IMAGE_NAME && is_image_name(name))
        return 0;
    return error_set(err,
                     "'%.255s' is not the name of an image, which is "
                     "[HOST[:PORT]/]PATH[:TAG][@DIGEST] with the path in lower case",
                     name);
}

bool container_is_plain_name(const char *name)
{
    return strspn(name, LETTERS_AND_DIGITS) && strlen(name) <= MAX_PLAIN_NAME &&
           !name[strspn(name, LETTERS_AND_DIGITS "_.-")];
}
