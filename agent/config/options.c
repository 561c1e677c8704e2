#include "agent/config/options.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

#include "agent/config/mesos_flags.h"
#include "agent/config/podman.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/destination.h"
#include "common/codec/json_config.h"
#include "common/resources/convert.h"

enum { MAX_PIDS = 4194304 }; /* the kernel's own limit */

#define OPTION(member) offsetof(struct agent_options, member)

static const struct flag agent_flags[] = {
    { "master", FLAG_TEXT, OPTION(master_client.master), NULL,
      "The master as HOST:PORT, several separated by commas, or zk://SERVERS/PATH. Required." },
    { "join_token", FLAG_TEXT, OPTION(master_client.join_token), NULL,
      "From `masterctl token create`; best given as file://PATH. Needed only to join.",
      .is_secret = true },
    { "port", FLAG_PORT, OPTION(port), "5051",
      "The TCP port. With the hostname, it names this agent. 0 picks a free one." },
    { "resources", FLAG_TEXT, OPTION(resources), NULL,
      "Such as 'cpus:8;mem:16384;gpus:2;ports:[31000-32000]'. Whichever of cpus, mem, disk, "
      "gpus and ports it leaves out is detected.",
      .has_entries = true },
    { "attributes", FLAG_TEXT, OPTION(attributes), NULL, "Such as 'rack:a;level:2'.",
      .has_entries = true },
    { "default_role", FLAG_TEXT, OPTION(default_role), "*",
      "Reserve for this role the resources that name none." },
    { "isolation", FLAG_TEXT, OPTION(isolation.isolators), NULL,
      "By default limits are enforced if cgroups can be used. 'none' turns that off, and "
      "'cgroups/all' insists on it." },
    { "containerizers", FLAG_TEXT, OPTION(isolation.containerizers), NULL,
      "'mesos', 'docker' or both. Both kinds are run either way; 'docker' warns if images are "
      "not." },
    { "image_providers", FLAG_TEXT, OPTION(isolation.image_providers), NULL,
      "Likewise, 'docker' warns if images are not run." },
    { "cgroups_root", FLAG_TEXT, OPTION(cgroups_root), NULL,
      "Make tasks' cgroups beneath this one, rather than beneath the agent's own." },
    { "cgroups_enable_cfs", FLAG_BOOL, OPTION(launch.confinement.caps_cpus), NULL,
      "Cap every task at its cpus, even while others are idle." },
    { "cgroups_limit_swap", FLAG_BOOL, OPTION(launch.confinement.limits_swap), "true",
      "Count swap towards a task's memory limit." },
    { "max_task_processes", FLAG_INTEGER, OPTION(launch.confinement.max_processes), "4096",
      "The most processes and threads of one task or executor.", .minimum = 1 },
    { "gpu_devices", FLAG_TEXT, OPTION(gpu_devices), NULL,
      "The GPUs to offer: indexes, UUIDs, device paths or ID=PATH, separated by commas.",
      .alias = "nvidia_gpu_devices" },
    { "podman", FLAG_PATH, OPTION(podman), NULL,
      "The program that runs tasks in images. By default `podman`, if it is on the PATH. 'none' "
      "turns images off." },
    { "container_allow", FLAG_TEXT, OPTION(launch.images.allowed), NULL,
      "What a container may ask for beyond its user's rights: 'privileged', and Docker parameters "
      "as NAME or NAME=VALUE, separated by commas." },
    { "max_output_size", FLAG_SIZE, OPTION(launch.output_size), "100M",
      "A task's stdout or stderr is rotated at this size, or at a sixteenth of the disk.",
      .minimum = KIB },
    { "max_output_files", FLAG_INTEGER, OPTION(launch.output_files), NULL,
      "Keep only so many rotated files of each. By default all are, until the disk needs the room.",
      .minimum = 1 },
    { "gc_delay", FLAG_DURATION, OPTION(sandbox_gc.gc_delay_ms), "1weeks",
      "The longest that a finished task's sandbox, or an unused image, is kept. A fuller disk "
      "shortens it." },
    { "gc_disk_headroom", FLAG_NUMBER, OPTION(sandbox_gc.headroom), "0.1",
      "With less than this share of the disk free, caches, old sandboxes and then the largest user "
      "give way." },
    { "disk_watch_interval", FLAG_DURATION, OPTION(sandbox_gc.gc_interval_ms), "1mins",
      "The pause between looks for sandboxes that have outlived --gc_delay.", .minimum = 10 },
    { "enforce_container_disk_quota", FLAG_BOOL, OPTION(sandbox_gc.enforces_disk), NULL,
      "Kill a task whose sandbox holds more than the disk that it asked for, or that overfills a "
      "volume." },
    { "container_disk_watch_interval", FLAG_DURATION, OPTION(sandbox_gc.measure_interval_ms),
      "15secs", "The pause between measurements for that.", .minimum = 10 },
    { "switch_user", FLAG_BOOL, OPTION(switch_user), "true",
      "Run each task as its own user. It cannot be turned off." },
    { "max_reconnect_backoff", FLAG_DURATION, OPTION(master_client.max_backoff_ms), "5s",
      "The longest pause between attempts to reach the master.", .minimum = 20 },
    { "health_check_program", FLAG_PATH, OPTION(checks.program), NULL,
      "Run this from time to time. While it fails, the master keeps this host on its blacklist." },
    { "host_check_interval", FLAG_DURATION, OPTION(checks.interval_ms), "10s",
      "The pause between its runs, and between checks of the disk.", .minimum = 10 },
    { "host_check_timeout", FLAG_DURATION, OPTION(checks.timeout_ms), "30s",
      "How long it may take. A write to the disk may take four times as long.", .minimum = 10 },
    { "min_free_disk", FLAG_SIZE, OPTION(checks.min_free_disk), "16M",
      "The disk is full with less free than this, or than 2% of it up to 1G. Offers then pause." },
    { "executor_environment_variables", FLAG_TEXT, OPTION(executor_environment_variables), NULL,
      "A JSON object of variables for every task and executor, such as '{\"PATH\": \"/bin\"}'.",
      .is_secret = true, .is_json = true },
    { "executor_registration_timeout", FLAG_DURATION,
      OPTION(launch.executor_timeouts.registration_ms), "1mins",
      "How long a custom executor has to subscribe, once it has started.", .minimum = 1 },
    { "executor_reregistration_timeout", FLAG_DURATION,
      OPTION(launch.executor_timeouts.reregistration_ms), "30s",
      "How long it has to subscribe again, after the agent's restart or the loss of its stream.",
      .minimum = 1 },
    { "executor_shutdown_grace_period", FLAG_DURATION,
      OPTION(launch.executor_timeouts.shutdown_grace_ms), "5s",
      "How long it has to exit after SHUTDOWN, unless it names a period of its own." },
    { "recovery_timeout", FLAG_DURATION, OPTION(launch.recovery_timeout_ms), "15mins",
      "How long the executors of checkpointing frameworks are told to wait for this agent." },
    { "fetcher_stall_timeout", FLAG_DURATION, OPTION(launch.fetcher.stall_timeout_ms), "1mins",
      "Fail a task when fetching a URI or an image makes no progress for this long.",
      .minimum = SECOND_MS },
    { "fetcher_memory", FLAG_SIZE, OPTION(launch.fetcher.memory), "128M",
      "How much memory fetching a task's URIs may take, beyond what the task asked for." },
    { "fetcher_cache_size", FLAG_SIZE, OPTION(launch.fetcher.cache_size), "2G",
      "The most that is cached for each user. 0 turns the cache off." },
    { "fetcher_cache_dir", FLAG_PATH, OPTION(launch.fetcher.cache_dir), NULL,
      "Where that is kept. By default `cache` in the work directory." },
    { "frameworks_home", FLAG_PATH, OPTION(launch.fetcher.frameworks_home), NULL,
      "The directory that relative URIs are fetched from." },
    { "hadoop_home", FLAG_PATH, OPTION(launch.fetcher.hadoop_home), NULL,
      "Has bin/hadoop, which fetches hdfs:// and other schemes. By default HADOOP_HOME, or PATH." },
    { 0 },
};

/* A name with '=' is not quoted, since the rest of it is a value, which may be a secret. */
static int check_variable(const char *name, const char *value, struct error *err)
{
    if (!*name || strchr(name, '='))
        return error_set(err, "'%.*s%s' is not the name of a variable; write \"NAME\": \"VALUE\"",
                         (int)strcspn(name, "="), name, *name ? "=..." : "");
    return value ? 0 : error_set(err, "the value of %s must be a string, in quotes", name);
}

static int add_variables(struct agent_options *options, json_t *object, struct error *err)
{
    struct flag_list *list = &options->launch.environment;
    struct arena *arena = &options->flags.arena;
    if (!json_is_object(object))
        return error_set(err, "expected a JSON object, such as {\"PATH\": \"/bin\"}");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));
        if (check_variable(name, value, err) < 0)
            return json_config_locate(options->executor_environment_variables, name, err);
        ARENA_APPEND(arena, list->items, list->count, arena_printf(arena, "%s=%s", name, value));
    }
    return 0;
}

static int read_variables(struct agent_options *options, struct error *err)
{
    json_t *object = json_config_load(text_or(options->executor_environment_variables, "{}"), err);
    if (!object)
        return -1;
    int result = add_variables(options, object, err);
    json_decref(object);
    return result;
}

static int check_master(const char *master, struct error *err)
{
    AUTO(destination_free) struct destination destination = { 0 };
    if (!master)
        return error_about_flag(err, "master", " is required: it names the master as HOST:PORT");
    if (strchr(master, '@') && !text_starts_with(master, "master@") && !zk_is_url(master))
        return error_about_flag(err, "master",
                                " takes no password: it is HOST:PORT, and the agent proves "
                                "itself with --join_token");
    if (destination_parse(&destination, master, err) < 0)
        return error_in_flag(err, "master");
    return destination.socket_path
               ? error_about_flag(err, "master",
                                  " must be HOST:PORT: an agent reaches its master over TCP")
               : 0;
}

/* The fetcher runs in a sandbox, where a relative path would mean something else. */
static void make_absolute(const char **path, struct arena *arena)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (*path && **path != '/' && here)
        *path = arena_printf(arena, "%s/%s", here, *path);
}

static int check_options(struct agent_options *options, struct error *err)
{
    struct attribute_list attributes = { 0 };
    if (check_master(options->master_client.master, err) < 0)
        return -1;
    if (!options->switch_user)
        return error_about_flag(err, "switch_user",
                                ": false would run every task with the agent's own "
                                "rights; Mezzo always runs a task as its user");
    if (check_role(options->default_role, err) < 0)
        return error_in_flag(err, "default_role");
    if (resources_check_declared(text_or(options->resources, ""), err) < 0)
        return error_in_flag(err, "resources");
    if (attributes_parse(&attributes, text_or(options->attributes, ""), &options->flags.arena,
                         err) < 0)
        return error_in_flag(err, "attributes");
    if (read_variables(options, err) < 0)
        return error_in_flag(err, "executor_environment_variables");
    if (options->checks.program && access(options->checks.program, X_OK) < 0)
        return error_about_flag(err, "health_check_program", ": %s: %s", options->checks.program,
                                strerror(errno));
    make_absolute(&options->launch.fetcher.cache_dir, &options->flags.arena);
    make_absolute(&options->launch.fetcher.frameworks_home, &options->flags.arena);
    make_absolute(&options->launch.fetcher.hadoop_home, &options->flags.arena);
    if (podman_find(&options->launch.images, options->podman, &options->flags.arena, err) < 0)
        return error_in_flag(err, "podman");
    if (podman_check_allowed(options->launch.images.allowed, err) < 0)
        return error_in_flag(err, "container_allow");
    if (options->sandbox_gc.headroom > 1)
        return error_about_flag(err, "gc_disk_headroom", " is a share of the disk, from 0 to 1");
    options->launch.disk_headroom = options->sandbox_gc.headroom;
    options->sandbox_gc.min_free_disk = options->checks.min_free_disk;
    options->launch.min_free_disk = options->checks.min_free_disk;
    if (options->launch.confinement.max_processes > MAX_PIDS)
        return error_about_flag(err, "max_task_processes", " can be at most %d", MAX_PIDS);
    return isolation_read(&options->isolation, options->launch.images.why_not,
                          &options->enforcement, &options->flags, err);
}

void agent_options_parse(struct agent_options *options, int argc, char **argv)
{
    struct error err;
    options->flags = (struct flag_set){
        .usage = "mezzo-agent --master=HOST:PORT --work_dir=DIR [--join_token=TOKEN] [options]",
        .about =
            "Offers this machine's resources to a cluster, and runs its tasks. See mezzo-agent(8).",
        .groups = { { daemon_flags, &options->daemon },
                    { agent_flags, options },
                    { listener_flags, &options->limits } },
        .unsupported = { mesos_agent_flags },
        .config_file = "/etc/mezzo/agent.conf",
        .packaged = { { "/etc/mesos-agent", "/etc/mesos-slave" }, "master" },
    };
    daemon_parse_flags(&options->flags, &options->daemon, argc, argv);
    if (check_options(options, &err) < 0)
        daemon_refuse(&options->flags, &err);
    daemon_start_log(&options->flags, &options->daemon);
}
