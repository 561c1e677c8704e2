#include "agent/launch/spec.h"

#include <inttypes.h>

#include "agent/launch/image_spec.h"
#include "agent/runtime/packet.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/container_info.h"
#include "common/model/identity.h"
#include "common/model/uri.h"
#include "common/resources/convert.h"

enum { MAX_PORT_VARIABLES = 1024 };
/* When the host runs out of memory, a task that may use more than it asked for goes first. */
enum { BURSTING_OOM_SCORE = 500 };

static void add_command(struct buf *packet, const CommandInfo *command)
{
    if (!command || !command->value)
        return;
    if (command->shell) {
        packet_add(packet, "program", "/bin/sh");
        packet_add(packet, "arg", "sh");
        packet_add(packet, "arg", "-c");
        packet_add(packet, "arg", "%s", command->value);
        return;
    }
    packet_add(packet, "program", "%s", command->value);
    for (size_t i = 0; i < MAX(command->n_arguments, 1); i++)
        packet_add(packet, "arg", "%s",
                   command->n_arguments ? command->arguments[i] : command->value);
}

static void add_ports(struct buf *packet, const TaskInfo *task)
{
    AUTO_RESOURCES struct resources resources = resources_of_list(RESOURCES_OF(task, resources));
    AUTO(ranges_free) struct ranges all = resources_ranges(&resources, "ports");
    AUTO(ranges_free) struct ranges ports = ranges_lowest(&all, MAX_PORT_VARIABLES);
    for (size_t i = 0, index = 0; i < ports.count; i++) {
        for (uint64_t offset = 0; offset <= ports.items[i].last - ports.items[i].first; offset++)
            packet_add(packet, "env", "PORT%zu=%" PRIu64, index++, ports.items[i].first + offset);
    }
}

static void add_standard_variables(struct buf *packet, const RunLaunch *launch,
                                   const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    const FrameworkInfo *framework = launch->framework->info;
    const ResourceAllocationInfo *allocation =
        task->n_resources ? task->resources[0]->allocation_info : NULL;
    AUTO_FREE char *sandbox =
        xasprintf("%s/%s/%s", settings->work_dir, SANDBOXES_DIRECTORY, launch->run_id);
    const ContainerInfo *container = launch_container(launch);
    AUTO_FREE char *container_name = xasprintf(CONTAINER_PREFIX "%s", launch->run_id);
    /* The advertised address may lead out of the host, where nobody could tell who is calling. */
    const char *endpoint = launch->executor ? settings->executor_endpoint : settings->endpoint;
    AUTO_FREE char *ip = xstrndup(endpoint, strcspn(endpoint, ":"));
    AUTO_FREE char *agent_pid = xasprintf("slave(1)@%s", endpoint);
    const DurationInfo *own_grace =
        launch->executor ? launch->executor->shutdown_grace_period : NULL;
    struct short_text grace = format_mesos_duration(
        own_grace ? duration_to_ms(own_grace) : settings->executor_timeouts.shutdown_grace_ms);
    struct short_text recovery = format_mesos_duration(settings->recovery_timeout_ms);
    const char *const variables[][2] = {
        { "MEZZO_TASK_ID", launch->executor ? NULL : task->task_id->value },
        { RUN_ID_VARIABLE, launch->run_id },
        { "MESOS_FRAMEWORK_ID", framework->id->value },
        { "MESOS_EXECUTOR_ID",
          launch->runs_in ? launch->runs_in->executor_id : task->task_id->value },
        { "MESOS_CONTAINER_IP", launch->runs_in ? ip : NULL },
        { "MESOS_SLAVE_ID", task->agent_id->value },
        { "MESOS_AGENT_ENDPOINT", endpoint },
        { "MESOS_SLAVE_PID", agent_pid },
        { "MESOS_DIRECTORY", sandbox },
        { "MESOS_SANDBOX", container ? CONTAINER_SANDBOX : sandbox },
        { "MESOS_CONTAINER_NAME", container ? container_name : NULL },
        { "MESOS_ALLOCATION_ROLE", allocation ? allocation->role : NULL },
        { "MESOS_CHECKPOINT", framework->checkpoint ? "1" : "0" },
        { "MESOS_RECOVERY_TIMEOUT", framework->checkpoint ? recovery.text : NULL },
        { "MESOS_SUBSCRIPTION_BACKOFF_MAX", framework->checkpoint ? "2secs" : NULL },
        { "MESOS_HTTP_COMMAND_EXECUTOR", "0" },
        { "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", grace.text },
        { "LIBPROCESS_PORT", "0" },
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (variables[i][1])
            packet_add(packet, "env", "%s=%s", variables[i][0], variables[i][1]);
    }
}

static void add_own_variables(struct buf *packet, const Environment *environment)
{
    for (size_t i = 0; environment && i < environment->n_variables; i++) {
        const EnvironmentVariable *variable = environment->variables[i];
        const SecretValue *secret = variable->secret ? variable->secret->value : NULL;
        if (secret && secret->data.len)
            packet_add(packet, "env", "%s=%.*s", variable->name, (int)secret->data.len,
                       (const char *)secret->data.data);
        else
            packet_add(packet, "env", "%s=%s", variable->name, text_or(variable->value, ""));
    }
}

/* What the site has set up for reaching its files. The fetcher runs as the user, who can see them.
 */
static void add_fetcher_variables(struct buf *packet)
{
    static const char *const names[] = {
        "PATH",         "http_proxy",     "https_proxy", "HTTPS_PROXY",     "ftp_proxy",
        "all_proxy",    "ALL_PROXY",      "no_proxy",    "NO_PROXY",        "SSL_CERT_FILE",
        "SSL_CERT_DIR", "CURL_CA_BUNDLE", "JAVA_HOME",   "HADOOP_CONF_DIR",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            packet_add(packet, "fetcher_env", "%s=%s", names[i], value);
    }
}

static void add_uris(struct buf *packet, const CommandInfo *command,
                     const struct launch_settings *settings)
{
    const struct fetcher_settings *fetcher = &settings->fetcher;
    const char *hadoop_home = text_or(fetcher->hadoop_home, text_or(getenv("HADOOP_HOME"), ""));
    AUTO_FREE char *program = path_beside_program("../libexec/mezzo/mezzo-fetch");
    bool wants_cache = false;
    for (size_t i = 0; i < command->n_uris; i++) {
        const CommandInfoURI *uri = command->uris[i];
        packet_add(packet, "uri", "%s", uri->value);
        packet_add(packet, "file", "%s", uri_destination(uri));
        packet_add(packet, "how", "%s%s%s", uri->executable ? "x" : "", uri->extract ? "e" : "",
                   uri->cache ? "c" : "");
        wants_cache |= uri->cache;
    }
    packet_add(packet, "fetcher", "%s", program);
    packet_add(packet, "fetcher_memory", "%" PRId64, fetcher->memory);
    packet_add(packet, "frameworks_home", "%s", text_or(fetcher->frameworks_home, ""));
    packet_add(packet, "hadoop", "%s%shadoop", hadoop_home, *hadoop_home ? "/bin/" : "");
    add_fetcher_variables(packet);
    if (!wants_cache || !fetcher->cache_size)
        return;
    packet_add(packet, "cache", "%s", fetcher->cache_dir);
    packet_add(packet, "cache_size", "%" PRId64, fetcher->cache_size);
    packet_add(packet, "cache_generation", "%016" PRIx64, fetcher->cache_generation);
}

/* On the host; NULL if it has none. */
static char *credential_path(const RunLaunch *launch, const struct launch_settings *settings)
{
    return text_is_set(launch->secret)
               ? xasprintf("%s/%s/%s", settings->work_dir, CREDENTIALS_DIRECTORY, launch->run_id)
               : NULL;
}

/* Who it runs as, and what it finds around it. */
static void add_surroundings(struct buf *packet, const RunLaunch *launch,
                             const struct limits *limits, const struct launch_settings *settings)
{
    const CommandInfo *command = launch->task->command;
    bool has_image = launch_container(launch) != NULL;
    packet_add(packet, "user", "%s", launch->user);
    /* Or else who does not allow it. */
    packet_add(packet, "root", "%s",
               !launch->root_allowed         ? "master"
               : !settings->root_submissions ? "agent"
                                             : "allowed");
    packet_add(packet, "open_files", "%" PRId64, settings->open_files);
    packet_add(packet, "no_system_account", "%d", launch->no_system_account);
    packet_add(packet, "oom_score", "%d", limits->mem_cap > limits->mem ? BURSTING_OOM_SCORE : 0);
    packet_add(packet, "env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    if (settings->java_library && !has_image)
        packet_add(packet, "env", "MESOS_NATIVE_JAVA_LIBRARY=%s", settings->java_library);
    for (size_t i = 0; i < settings->environment.count; i++)
        packet_add(packet, "env", "%s", settings->environment.items[i]);
    if (has_image)
        packet_add(packet, IMAGE_ENV_KEY, "here");
    add_standard_variables(packet, launch, settings);
    AUTO_FREE char *credential = credential_path(launch, settings);
    if (credential)
        packet_add(packet, "env", TASK_CREDENTIAL_VARIABLE "=%s",
                   has_image ? CONTAINER_CREDENTIAL : credential);
    AUTO_FREE char *renumbered = has_image ? image_spec_visible_gpus(limits->gpus) : NULL;
    packet_add(packet, "env", "CUDA_VISIBLE_DEVICES=%s",
               text_or(renumbered, text_or(limits->gpus, "")));
    add_ports(packet, launch->task);
    add_own_variables(packet, command ? command->environment : NULL);
}

static void add_group(struct buf *packet, const RunLaunch *launch, const char *work_dir)
{
    const ContainerInfo *container = launch->task->container;
    packet_add(packet, "group_sandbox", "%s/%s/%s", work_dir, SANDBOXES_DIRECTORY,
               launch->runs_in->run_id);
    packet_add(packet, "task_id", "%s", launch->task->task_id->value);
    for (size_t i = 0; container && i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        if (!volume->source || !volume->source->sandbox_path || volume_host_path(volume))
            continue;
        packet_add(packet, "volume", "%s", volume->container_path);
        packet_add(packet, "source", "%s", volume->source->sandbox_path->path);
    }
}

static void add_channel(struct buf *packet, const Attachment *attachment,
                        const struct launch_settings *settings)
{
    packet_add(packet, "is_attached", "%d", attachment != NULL);
    packet_add(packet, "has_input", "%d", attachment && attachment->has_input);
    packet_add(packet, "output_size", "%" PRId64, settings->output_size);
    packet_add(packet, "output_files", "%" PRId64, settings->output_files);
    packet_add(packet, "min_free_disk", "%" PRId64, settings->min_free_disk);
    packet_add(packet, "headroom_per_mille", "%.0f", settings->disk_headroom * 1000);
}

void spec_describe_volumes(struct buf *packet, const struct limits *limits,
                           const struct launch_settings *settings)
{
    packet_add(packet, "work_dir", "%s", settings->work_dir);
    packet_add(packet, "volumes", "%s", text_or(limits->volumes, ""));
    packet_add(packet, "group_volumes", "%s", text_or(limits->group_volumes, ""));
}

void spec_describe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                   const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    add_surroundings(packet, launch, limits, settings);
    packet_add(packet, "sandbox_first", "%d", launch->executor != NULL);
    add_channel(packet, launch->attachment, settings);
    if (task->max_completion_time)
        packet_add(packet, "time_limit_ms", "%" PRId64, duration_to_ms(task->max_completion_time));
    packet_add(packet, "stall_timeout_ms", "%" PRId64, settings->fetcher.stall_timeout_ms);
    AUTO_FREE char *credential = credential_path(launch, settings);
    if (credential)
        packet_add(packet, "credential", "%s:%s@%s\n", launch->run_id, launch->secret,
                   settings->master);
    if (launch_container(launch))
        image_spec_describe(packet, launch, limits, credential, settings);
    if (!image_spec_completes_command(launch))
        add_command(packet, task->command);
    if (task->command && task->command->n_uris)
        add_uris(packet, task->command, settings);
    if (launch->runs_in)
        add_group(packet, launch, settings->work_dir);
    spec_describe_volumes(packet, limits, settings);
    confinement_add_cgroup(packet, launch, &settings->confinement);
    if (cgroup_exists(&settings->confinement.roots.tasks))
        confinement_add_limits(packet, limits, &settings->confinement);
}

/* Health checks and checks say the same in different messages. */
struct probe {
    const CommandInfo *command;
    const char *scheme; /* NULL for TCP */
    bool is_ipv6;
    uint32_t port;
    const char *path;
};

static struct probe health_probe(const HealthCheck *health)
{
    HealthCheckType type = health_check_type(health);
    if (type == HEALTH_CHECK_TYPE_COMMAND)
        return (struct probe){ health->command };
    if (type == HEALTH_CHECK_TYPE_TCP)
        return (struct probe){ .is_ipv6 = health->tcp->protocol == NETWORK_INFO_PROTOCOL_IPv6,
                               .port = health->tcp->port };
    return (struct probe){ NULL, text_or(health->http->scheme, "http"),
                           health->http->protocol == NETWORK_INFO_PROTOCOL_IPv6, health->http->port,
                           health->http->path };
}

static struct probe check_probe(const CheckInfo *check)
{
    if (check->type == CHECK_INFO_TYPE_COMMAND)
        return (struct probe){ check->command->command };
    return check->type == CHECK_INFO_TYPE_TCP ? (struct probe){ .port = check->tcp->port }
                                              : (struct probe){ .scheme = "http",
                                                                .port = check->http->port,
                                                                .path = check->http->path };
}

void spec_describe_probe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                         enum probe_kind kind, const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    bool is_health = kind == PROBE_HEALTH;
    struct probe probe = is_health ? health_probe(task->health_check) : check_probe(task->check);
    packet_add(packet, "kind", "%d", kind);
    packet_add(packet, "timeout_ms", "%" PRId64,
               seconds_to_ms(is_health ? task->health_check->timeout_seconds
                                       : task->check->timeout_seconds));
    add_surroundings(packet, launch, limits, settings);
    if (probe.command) {
        add_command(packet, probe.command);
        add_own_variables(packet, probe.command->environment);
        return;
    }
    AUTO_FREE char *helper = path_beside_program("../libexec/mezzo/mezzo-probe");
    packet_add(packet, "is_helper", "1");
    packet_add(packet, "program", "%s", helper);
    packet_add(packet, "arg", "mezzo-probe");
    packet_add(packet, "arg", "%s", probe.scheme ? "http" : "tcp");
    packet_add(packet, "arg", "%s://%s:%u%s", text_or(probe.scheme, "http"),
               probe.is_ipv6 ? "[::1]" : "127.0.0.1", probe.port, text_or(probe.path, "/"));
}
