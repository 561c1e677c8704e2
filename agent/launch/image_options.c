#include "agent/launch/image_options.h"

#include <inttypes.h>
#include <strings.h>

#include "agent/launch/rlimits.h"
#include "agent/runtime/image_root.h"
#include "agent/runtime/kernel_file.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

/* ---- What the operator must allow */

struct request {
    struct buf *packet;
    const char *allowed;
    const char *user;
    struct buf refused;
    struct error
        mistake; /* in a limit or a capability's name; its text is empty if there is none */
    bool is_host_root;
    bool is_namespace_root;
    uint64_t dropped; /* of the capabilities of a container's root */
    uint64_t added;
    struct task_rlimit limits[RLIM_NLIMITS]; /* by resource; one without a name is not asked for */
};

static bool is_allowed(const struct request *request, const char *name, const char *value)
{
    AUTO_FREE char *whole = value ? xasprintf("%s=%s", name, value) : xstrdup(name);
    return text_lists(request->allowed, name) || text_lists(request->allowed, whole);
}

/* Returns whether --container_allow allows the option, and notes it as refused if not. `value` may
 * be NULL. */
static bool ask_for(struct request *request, const char *name, const char *value)
{
    if (is_allowed(request, name, value))
        return true;
    AUTO_FREE char *whole = value ? xasprintf("%s=%s", name, value) : xstrdup(name);
    buf_separate(&request->refused, ", ");
    buf_printf(&request->refused, "'%.100s'", whole);
    return false;
}

static void pass_on(struct request *request, const char *name, const char *value)
{
    if (ask_for(request, name, value))
        packet_add_item(request->packet, KEY_OPTION, "--%s=%s", name, value);
}

/* ---- Root and its capabilities */

/* `user=root` is the host's root where the operator allows that, and otherwise the task's user in a
 * namespace. The label always means the second. */
static void choose_root(struct request *request, const RunLaunch *launch)
{
    const ContainerInfo *container = launch_container(launch);
    const ContainerInfoDockerInfo *docker =
        container_is_docker(container) ? container->docker : NULL;
    request->is_namespace_root = launch_has_label(launch, IMAGE_ROOT_LABEL);
    request->is_host_root = text_equal(launch->user, "root");
    for (size_t i = 0; docker && i < docker->n_parameters; i++) {
        const char *value = docker->parameters[i]->value;
        if (!text_equal(docker->parameters[i]->key, "user") || !container_user_is_root(value) ||
            request->is_host_root || request->is_namespace_root)
            continue;
        request->is_host_root = is_allowed(request, "user", value);
        request->is_namespace_root = !request->is_host_root;
        if (request->is_host_root)
            pass_on(request, "user", value);
    }
    packet_add_flag(request->packet, KEY_IMAGE_ROOT, request->is_namespace_root);
}

static const char *without_prefix(const char *name)
{
    return strncasecmp(name, "CAP_", strlen("CAP_")) == 0 ? name + strlen("CAP_") : name;
}

/* Returns 0 for a capability that no container's root has. */
static uint64_t root_capability_named(const char *name)
{
    for (unsigned number = 0; image_root_capabilities() >> number; number++) {
        const char *known = image_root_capability_name(number);
        if (known && strcasecmp(known, without_prefix(name)) == 0)
            return UINT64_C(1) << number;
    }
    return 0;
}

/* Mesos's list ends before the newest three. */
static bool is_capability(const char *name)
{
    const ProtobufCEnumDescriptor *known = &mesos__v1__capability_info__capability__descriptor;
    AUTO_FREE char *lower = text_lower(without_prefix(name));
    for (unsigned i = 0; i < known->n_values; i++) {
        if (known->values[i].value && strcasecmp(known->values[i].name, lower) == 0)
            return true;
    }
    return *lower && text_lists("perfmon bpf checkpoint_restore", lower);
}

/* A misspelt name is refused, since it would leave the capability in place. */
static void drop_capabilities(struct request *request, const char *names)
{
    AUTO_FREE char *copy = xstrdup(names);
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, ",");
        if (strcasecmp(name, "all") == 0)
            request->dropped = image_root_capabilities();
        else if (is_capability(name))
            request->dropped |= root_capability_named(name);
        else
            error_set(&request->mistake,
                      "its cap-drop names '%.100s', which is not a capability such as NET_RAW, "
                      "nor ALL",
                      name);
    }
}

/* Whoever enters a user namespace loses every capability on the host. */
static void refuse_in_namespace(struct request *request, const char *name, const char *value)
{
    if (request->is_namespace_root && !request->is_host_root)
        error_set(
            &request->mistake,
            "'%s%.100s' cannot work for the root of a user namespace; ask for it without root, "
            "or have the operator add user=root to --container_allow",
            name, value);
}

/* To keep what root would have anyway asks for nothing. */
static void add_capability(struct request *request, const char *name)
{
    bool is_root = request->is_host_root || request->is_namespace_root;
    if (is_root && root_capability_named(name)) {
        request->added |= root_capability_named(name);
    } else {
        refuse_in_namespace(request, "cap-add=", name);
        pass_on(request, "cap-add", name);
    }
}

/* Returns NULL for UNKNOWN. */
static const char *capability_name(CapabilityInfoCapability capability)
{
    return capability
               ? pb_enum_name(&mesos__v1__capability_info__capability__descriptor, (int)capability)
               : NULL;
}

static bool names_a_capability(const CapabilityInfo *set)
{
    for (size_t i = 0; i < set->n_capabilities; i++) {
        if (capability_name(set->capabilities[i]))
            return true;
    }
    return false;
}

static void keep_only(struct request *request, const CapabilityInfo *set)
{
    uint64_t kept = 0;
    for (size_t i = 0; i < set->n_capabilities; i++)
        kept |= root_capability_named(text_or(capability_name(set->capabilities[i]), ""));
    request->dropped |= image_root_capabilities() & ~kept;
}

/* Mesos ignores the effective set of a DOCKER container, and mesos-compose puts the names of either
 * `cap_add` or `cap_drop` there. So it counts only if it names none, as for `cap_drop: [ALL]`. */
static void add_capability_sets(struct request *request, const LinuxInfo *info, bool is_docker)
{
    const CapabilityInfo *effective =
        info->effective_capabilities ? info->effective_capabilities : info->capability_info;
    if (info->bounding_capabilities)
        keep_only(request, info->bounding_capabilities);
    if (!effective || (is_docker && names_a_capability(effective)))
        return;
    keep_only(request, effective);
    for (size_t i = 0; i < effective->n_capabilities; i++) {
        const char *name = capability_name(effective->capabilities[i]);
        if (name && (root_capability_named(name) & request->dropped))
            error_set(&request->mistake,
                      "its effective capability %s is not among its bounding_capabilities", name);
        else if (name)
            add_capability(request, name);
    }
}

/* ---- Limits */

/* A later limit of one kind replaces an earlier. Podman keeps a container's limit of processes to
 * pid_max, which comes to the same as any higher one. */
static void add_limit(struct request *request, const struct task_rlimit *limit)
{
    rlim_t most = limit->resource == RLIMIT_NPROC
                      ? (rlim_t)kernel_file_number("/proc/sys/kernel", "pid_max", NULL)
                      : RLIM_INFINITY;
    struct task_rlimit *kept = &request->limits[limit->resource];
    *kept = *limit;
    kept->value.rlim_cur = MIN(limit->value.rlim_cur, most);
    kept->value.rlim_max = MIN(limit->value.rlim_max, most);
}

/* mezzo-init sets them as it executes the task, so they do not bind podman. */
static void describe_limits(const struct request *request)
{
    for (size_t i = 0; i < COUNT_OF(request->limits); i++) {
        const struct task_rlimit *limit = &request->limits[i];
        if (limit->name)
            packet_add_item(request->packet, KEY_RLIMIT, "%d %" PRIu64 " %" PRIu64, limit->resource,
                            (uint64_t)limit->value.rlim_cur, (uint64_t)limit->value.rlim_max);
    }
}

static void add_ulimit(struct request *request, const char *value)
{
    struct task_rlimit limit;
    if (is_allowed(request, "ulimit", value))
        pass_on(request, "ulimit", value);
    else if (rlimits_read_ulimit(value, &limit, &request->mistake) == 0)
        add_limit(request, &limit);
}

static void add_rlimit_info(struct request *request, const RLimitInfo *info)
{
    struct task_rlimit limit;
    for (size_t i = 0; i < info->n_rlimits; i++) {
        if (rlimits_read_info(info->rlimits[i], &limit, &request->mistake) == 0)
            add_limit(request, &limit);
    }
}

/* ---- Docker's parameters, and their like in a MESOS container */

static void add_entrypoint(struct request *request, const char *value)
{
    if (ask_for(request, "entrypoint", value))
        packet_add_text(request->packet, KEY_ENTRYPOINT, "%s", value);
}

/* choose_root has dealt with root. */
static void add_user(struct request *request, const char *value)
{
    if (!text_equal(value, request->user) && !container_user_is_root(value))
        pass_on(request, "user", value);
}

static void add_volume_driver(struct request *request, const char *value)
{
    if (!text_equal(value, "local"))
        pass_on(request, "volume-driver", value);
}

/* Any other parameter goes to podman, if the operator allows it. */
static const struct {
    const char *key;
    void (*add)(struct request *request, const char *value);
} known_parameters[] = {
    { .key = "cap-add", .add = add_capability },
    { .key = "cap-drop", .add = drop_capabilities },
    { .key = "entrypoint", .add = add_entrypoint },
    { .key = "ulimit", .add = add_ulimit },
    { .key = "user", .add = add_user },
    { .key = "volume-driver", .add = add_volume_driver },
};

static void add_parameter(struct request *request, const Parameter *parameter)
{
    for (size_t i = 0; i < COUNT_OF(known_parameters); i++) {
        if (text_equal(parameter->key, known_parameters[i].key)) {
            known_parameters[i].add(request, parameter->value);
            return;
        }
    }
    if (!container_is_network_parameter(parameter))
        pass_on(request, parameter->key, parameter->value);
}

static void add_docker(struct request *request, const ContainerInfoDockerInfo *docker)
{
    if (docker->privileged && ask_for(request, "privileged", NULL)) {
        refuse_in_namespace(request, "privileged", "");
        packet_add_flag(request->packet, KEY_PRIVILEGED, true);
    }
    for (size_t i = 0; i < docker->n_parameters; i++)
        add_parameter(request, docker->parameters[i]);
    packet_add_flag(request->packet, KEY_IS_DOCKER, true);
    packet_add_flag(request->packet, KEY_FORCE_PULL, docker->force_pull_image);
}

static void add_linux_info(struct request *request, const LinuxInfo *info, bool is_docker)
{
    add_capability_sets(request, info, is_docker);
    if (info->share_pid_namespace)
        pass_on(request, "pid", "host");
    if (info->ipc_mode == LINUX_INFO_IPC_MODE_SHARE_PARENT)
        pass_on(request, "ipc", "host");
    else if (info->shm_size)
        packet_add_item(request->packet, KEY_OPTION, "--shm-size=%um", info->shm_size);
}

static void add_network(struct request *request, const ContainerInfo *container)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *network = container_network(container);
    struct port_mappings ports = container_ports(container, &arena);
    if (!text_lists("host bridge none", network) && !ask_for(request, "network", network))
        return;
    packet_add_item(request->packet, KEY_OPTION, "--network=%s", network);
    /* Low ports are open to all, as in Docker. No task has the capability that they would otherwise
     * take. */
    if (!text_equal(network, "host"))
        packet_add_item(request->packet, KEY_OPTION,
                        "--sysctl=net.ipv4.ip_unprivileged_port_start=0");
    if (container->hostname)
        packet_add_item(request->packet, KEY_OPTION, "--hostname=%s", container->hostname);
    for (size_t i = 0; i < ports.count; i++)
        packet_add_item(request->packet, KEY_OPTION, "--publish=%u:%u/%s",
                        ports.items[i]->host_port, ports.items[i]->container_port,
                        ports.items[i]->protocol);
}

int image_options_describe(struct buf *packet, const RunLaunch *launch, const char *allowed,
                           struct error *err)
{
    const ContainerInfo *container = launch_container(launch);
    struct request request = { .packet = packet, .allowed = allowed, .user = launch->user };
    choose_root(&request, launch);
    add_network(&request, container);
    if (container->linux_info)
        add_linux_info(&request, container->linux_info, container_is_docker(container));
    if (container->rlimit_info)
        add_rlimit_info(&request, container->rlimit_info);
    if (container_is_docker(container))
        add_docker(&request, container->docker);
    packet_add_number(packet, KEY_ROOT_DROPS, (int64_t)(request.dropped & ~request.added));
    describe_limits(&request);
    *err = request.mistake;
    if (request.refused.length)
        error_set(err,
                  "its container asks for %.800s, which the agent's --container_allow does not "
                  "allow",
                  request.refused.data);
    buf_free(&request.refused);
    return *err->text ? -1 : 0;
}
