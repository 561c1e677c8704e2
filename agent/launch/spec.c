#include "agent/launch/spec.h"

#include <inttypes.h>
#include <math.h>

#include "agent/launch/host_spec.h"
#include "agent/launch/image_spec.h"
#include "agent/runtime/packet.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/program.h"
#include "agent/runtime/work_dir.h"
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
        packet_add_text(packet, KEY_PROGRAM, SHELL_PROGRAM);
        packet_add_item(packet, KEY_ARG, "sh");
        packet_add_item(packet, KEY_ARG, "-c");
        packet_add_item(packet, KEY_ARG, "%s", command->value);
        return;
    }
    packet_add_text(packet, KEY_PROGRAM, "%s", command->value);
    if (!command->n_arguments)
        packet_add_item(packet, KEY_ARG, "%s", command->value);
    for (size_t i = 0; i < command->n_arguments; i++)
        packet_add_item(packet, KEY_ARG, "%s", command->arguments[i]);
}

static void add_ports(struct buf *packet, const TaskInfo *task)
{
    AUTO_RESOURCES struct resources resources = resources_of_list(RESOURCES_OF(task, resources));
    AUTO(ranges_free) struct ranges all = resources_ranges(&resources, "ports");
    AUTO(ranges_free) struct ranges ports = ranges_lowest(&all, MAX_PORT_VARIABLES);
    size_t index = 0;
    for (size_t i = 0; i < ports.count; i++) {
        const struct range *range = &ports.items[i];
        for (uint64_t offset = 0; offset <= range->last - range->first; offset++) {
            packet_add_item(packet, KEY_ENV, "PORT%zu=%" PRIu64, index, range->first + offset);
            index++;
        }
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
            packet_add_item(packet, KEY_ENV, "%s=%s", variables[i][0], variables[i][1]);
    }
}

static void add_own_variables(struct buf *packet, const Environment *environment)
{
    for (size_t i = 0; environment && i < environment->n_variables; i++) {
        const EnvironmentVariable *variable = environment->variables[i];
        const SecretValue *secret = variable->secret ? variable->secret->value : NULL;
        if (secret && secret->data.len)
            packet_add_item(packet, KEY_ENV, "%s=%.*s", variable->name, (int)secret->data.len,
                            (const char *)secret->data.data);
        else
            packet_add_item(packet, KEY_ENV, "%s=%s", variable->name, text_or(variable->value, ""));
    }
}

/* These variables are what the site has set up for reaching its files. The fetcher runs as the
 * user, who can see them. */
static void add_fetcher_variables(struct buf *packet)
{
    static const char *const names[] = {
        "PATH",         "http_proxy",     "https_proxy", "HTTPS_PROXY",     "ftp_proxy",
        "all_proxy",    "ALL_PROXY",      "no_proxy",    "NO_PROXY",        "SSL_CERT_FILE",
        "SSL_CERT_DIR", "CURL_CA_BUNDLE", "JAVA_HOME",   "HADOOP_CONF_DIR", "HADOOP_CLASSPATH",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            packet_add_item(packet, KEY_FETCHER_ENV, "%s=%s", names[i], value);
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
        packet_add_item(packet, KEY_URI, "%s", uri->value);
        packet_add_item(packet, KEY_FILE, "%s", uri_destination(uri));
        packet_add_item(packet, KEY_HOW, "%s%s%s", uri->executable ? FETCH_EXECUTABLE : "",
                        uri->extract ? FETCH_EXTRACT : "", uri->cache ? FETCH_CACHE : "");
        wants_cache |= uri->cache;
    }
    packet_add_text(packet, KEY_FETCHER, "%s", program);
    packet_add_number(packet, KEY_FETCHER_MEMORY, fetcher->memory);
    packet_add_text(packet, KEY_FRAMEWORKS_HOME, "%s", text_or(fetcher->frameworks_home, ""));
    packet_add_text(packet, KEY_HADOOP, "%s%shadoop", hadoop_home, *hadoop_home ? "/bin/" : "");
    if (*hadoop_home)
        packet_add_item(packet, KEY_FETCHER_ENV, "HADOOP_HOME=%s", hadoop_home);
    add_fetcher_variables(packet);
    if (!wants_cache || !fetcher->cache_size)
        return;
    packet_add_text(packet, KEY_CACHE, "%s", fetcher->cache_dir);
    packet_add_number(packet, KEY_CACHE_SIZE, fetcher->cache_size);
    packet_add_text(packet, KEY_CACHE_GENERATION, "%016" PRIx64, fetcher->cache_generation);
}

/* Returns the path on the host, or NULL if the run has no credential. */
static char *credential_path(const RunLaunch *launch, const struct launch_settings *settings)
{
    return text_is_set(launch->secret)
               ? xasprintf("%s/%s/%s", settings->work_dir, CREDENTIALS_DIRECTORY, launch->run_id)
               : NULL;
}

static const char *root_permission(const RunLaunch *launch, const struct launch_settings *settings)
{
    if (!launch->root_allowed)
        return "master";
    return settings->root_submissions ? ROOT_ALLOWED : "agent";
}

/* Adds what a task and its probes have in common: the user, the limits of the process, and the
 * environment. */
static void add_surroundings(struct buf *packet, const RunLaunch *launch,
                             const struct limits *limits, const struct launch_settings *settings)
{
    const CommandInfo *command = launch->task->command;
    bool has_image = launch_container(launch) != NULL;
    packet_add_text(packet, KEY_USER, "%s", launch->user);
    packet_add_text(packet, KEY_ROOT, "%s", root_permission(launch, settings));
    packet_add_number(packet, KEY_OPEN_FILES, settings->open_files);
    packet_add_flag(packet, KEY_NO_SYSTEM_ACCOUNT, launch->no_system_account);
    packet_add_number(packet, KEY_OOM_SCORE,
                      limits->mem_cap > limits->mem ? BURSTING_OOM_SCORE : 0);
    packet_add_item(packet, KEY_ENV,
                    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    if (settings->java_library && !has_image)
        packet_add_item(packet, KEY_ENV, "MESOS_NATIVE_JAVA_LIBRARY=%s", settings->java_library);
    for (size_t i = 0; i < settings->environment.count; i++)
        packet_add_item(packet, KEY_ENV, "%s", settings->environment.items[i]);
    if (has_image)
        packet_add_text(packet, KEY_IMAGE_ENV, "here");
    add_standard_variables(packet, launch, settings);
    AUTO_FREE char *credential = credential_path(launch, settings);
    if (credential)
        packet_add_item(packet, KEY_ENV, TASK_CREDENTIAL_VARIABLE "=%s",
                        has_image ? CONTAINER_CREDENTIAL : credential);
    confinement_add_visible_gpus(packet, limits, has_image, &settings->confinement);
    add_ports(packet, launch->task);
    add_own_variables(packet, command ? command->environment : NULL);
}

static void add_group(struct buf *packet, const RunLaunch *launch, const char *work_dir)
{
    const ContainerInfo *container = launch->task->container;
    packet_add_text(packet, KEY_GROUP_SANDBOX, "%s/%s/%s", work_dir, SANDBOXES_DIRECTORY,
                    launch->runs_in->run_id);
    packet_add_text(packet, KEY_TASK_ID, "%s", launch->task->task_id->value);
    for (size_t i = 0; container && i < container->n_volumes; i++) {
        const Volume *volume = container->volumes[i];
        if (!volume->source || !volume->source->sandbox_path || volume_host_path(volume))
            continue;
        packet_add_item(packet, KEY_VOLUME, "%s", volume->container_path);
        packet_add_item(packet, KEY_SOURCE, "%s", volume->source->sandbox_path->path);
    }
}

static void add_channel(struct buf *packet, const Attachment *attachment,
                        const struct launch_settings *settings)
{
    packet_add_flag(packet, KEY_IS_ATTACHED, attachment != NULL);
    packet_add_flag(packet, KEY_HAS_INPUT, attachment && attachment->has_input);
    packet_add_number(packet, KEY_OUTPUT_SIZE, settings->output_size);
    packet_add_number(packet, KEY_OUTPUT_FILES, settings->output_files);
    packet_add_number(packet, KEY_MIN_FREE_DISK, settings->min_free_disk);
    packet_add_number(packet, KEY_HEADROOM_PER_MILLE, llrint(settings->disk_headroom * 1000));
}

void spec_describe_volumes(struct buf *packet, const struct limits *limits,
                           const struct launch_settings *settings)
{
    packet_add_text(packet, KEY_WORK_DIR, "%s", settings->work_dir);
    packet_add_text(packet, KEY_VOLUMES, "%s", text_or(limits->volumes, ""));
    packet_add_text(packet, KEY_GROUP_VOLUMES, "%s", text_or(limits->group_volumes, ""));
}

void spec_describe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                   const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    add_surroundings(packet, launch, limits, settings);
    packet_add_flag(packet, KEY_SANDBOX_FIRST, launch->executor != NULL);
    add_channel(packet, launch->attachment, settings);
    if (task->max_completion_time)
        packet_add_number(packet, KEY_TIME_LIMIT_MS, duration_to_ms(task->max_completion_time));
    packet_add_number(packet, KEY_STALL_TIMEOUT_MS, settings->fetcher.stall_timeout_ms);
    AUTO_FREE char *credential = credential_path(launch, settings);
    if (credential)
        packet_add_text(packet, KEY_CREDENTIAL, "%s:%s@%s\n", launch->run_id, launch->secret,
                        settings->master);
    if (launch_container(launch))
        image_spec_describe(packet, launch, limits, credential, settings);
    else
        host_spec_describe(packet, launch);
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
        return (struct probe){ .command = health->command };
    if (type == HEALTH_CHECK_TYPE_TCP)
        return (struct probe){ .is_ipv6 = health->tcp->protocol == NETWORK_INFO_PROTOCOL_IPv6,
                               .port = health->tcp->port };
    return (struct probe){ .scheme = text_or(health->http->scheme, "http"),
                           .is_ipv6 = health->http->protocol == NETWORK_INFO_PROTOCOL_IPv6,
                           .port = health->http->port,
                           .path = health->http->path };
}

static struct probe check_probe(const CheckInfo *check)
{
    if (check->type == CHECK_INFO_TYPE_COMMAND)
        return (struct probe){ .command = check->command->command };
    if (check->type == CHECK_INFO_TYPE_TCP)
        return (struct probe){ .port = check->tcp->port };
    return (struct probe){ .scheme = "http", .port = check->http->port, .path = check->http->path };
}

void spec_describe_probe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                         enum probe_kind kind, const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    bool is_health = kind == PROBE_HEALTH;
    struct probe probe = is_health ? health_probe(task->health_check) : check_probe(task->check);
    packet_add_number(packet, KEY_KIND, kind);
    packet_add_number(packet, KEY_TIMEOUT_MS,
                      seconds_to_ms(is_health ? task->health_check->timeout_seconds
                                              : task->check->timeout_seconds));
    add_surroundings(packet, launch, limits, settings);
    if (probe.command) {
        if (!launch_container(launch))
            host_spec_describe(packet, launch);
        add_command(packet, probe.command);
        add_own_variables(packet, probe.command->environment);
        return;
    }
    AUTO_FREE char *helper = path_beside_program("../libexec/mezzo/mezzo-probe");
    packet_add_flag(packet, KEY_IS_HELPER, true);
    packet_add_text(packet, KEY_PROGRAM, "%s", helper);
    packet_add_item(packet, KEY_ARG, "mezzo-probe");
    packet_add_item(packet, KEY_ARG, "%s", probe.scheme ? "http" : "tcp");
    packet_add_item(packet, KEY_ARG, "%s://%s:%u%s", text_or(probe.scheme, "http"),
                    probe.is_ipv6 ? "[::1]" : "127.0.0.1", probe.port, text_or(probe.path, "/"));
}
