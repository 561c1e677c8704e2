#include "agent/options.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

#include "agent/launch/detect.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define OPTION(member) offsetof(struct agent_options, member)

static const struct flag agent_flags[] = {
    { "master", FLAG_TEXT, OPTION(membership.master), NULL, "The master, as HOST:PORT. Required." },
    { "join_token", FLAG_TEXT, OPTION(membership.join_token), NULL,
      "From `masterctl token create`; best given as file://PATH. Needed only to join." },
    { "port", FLAG_PORT, OPTION(port), "5051",
      "The TCP port. With the hostname, it names this agent. 0 picks a free one." },
    { "resources", FLAG_TEXT, OPTION(resources), NULL,
      "Such as 'cpus:8;mem:16384;gpus:2;ports:[31000-32000]'. Whichever of cpus, mem, disk and "
      "ports it leaves out is detected." },
    { "attributes", FLAG_TEXT, OPTION(attributes), NULL, "Such as 'rack:a;level:2'." },
    { "default_role", FLAG_TEXT, OPTION(default_role), "*",
      "Reserve for this role the resources that name none." },
    { "isolation", FLAG_TEXT, OPTION(isolation), NULL,
      "Only 'none', or Mesos's 'posix/cpu,posix/mem': limits are not enforced." },
    { "switch_user", FLAG_BOOL, OPTION(switch_user), "true",
      "Run each task as its own user. It cannot be turned off." },
    { "max_reconnect_backoff", FLAG_DURATION, OPTION(membership.max_backoff_ms), "5s",
      "The longest pause between attempts to reach the master.", .minimum = 20 },
    { "health_check_program", FLAG_PATH, OPTION(checks.program), NULL,
      "Run this from time to time. While it fails, the master keeps this host on its blacklist." },
    { "host_check_interval", FLAG_DURATION, OPTION(checks.interval_ms), "10s",
      "The pause between its runs, and between checks of the disk.", .minimum = 10 },
    { "host_check_timeout", FLAG_DURATION, OPTION(checks.timeout_ms), "30s",
      "How long it may take. A write to the disk may take four times as long.", .minimum = 10 },
    { "min_free_disk", FLAG_SIZE, OPTION(checks.min_free_disk), "16M",
      "Offers pause while the work directory has less than this free." },
    { "executor_environment_variables", FLAG_TEXT, OPTION(executor_environment_variables), NULL,
      "A JSON object of variables for every task and executor, such as '{\"PATH\": \"/bin\"}'." },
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
      "Fail a task when fetching a URI makes no progress for this long.", .minimum = SECOND_MS },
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

static const char *const ignored_flags[] = {
    COMMON_IGNORED_FLAGS,
    "authenticate_http_executors",
    "cgroups_hierarchy",
    "cgroups_root",
    "container_disk_watch_interval",
    "container_logger",
    "containerizers",
    "credential",
    "disk_watch_interval",
    "docker",
    "docker_config",
    "docker_kill_orphans",
    "docker_registry",
    "docker_remove_delay",
    "docker_socket",
    "docker_stop_timeout",
    "docker_store_dir",
    "gc_delay",
    "gc_disk_headroom",
    "http_command_executor",
    "http_credentials",
    "http_executor_domain_sockets",
    "image_providers",
    "image_provisioner_backend",
    "jwt_secret_key",
    "launcher",
    "launcher_dir",
    "max_completed_executors_per_framework",
    "network_cni_config_dir",
    "network_cni_plugins_dir",
    "reconfiguration_policy",
    "recover",
    "registration_backoff_factor",
    "runtime_dir",
    "sandbox_directory",
    "strict",
    "systemd_enable_support",
    NULL,
};

static const char *const unsafe_flags[] = { COMMON_UNSAFE_FLAGS,
                                            "cgroups_enable_cfs",
                                            "cgroups_limit_swap",
                                            "default_container_info",
                                            "enforce_container_disk_quota",
                                            "nvidia_gpu_devices",
                                            NULL };

static int check_isolation(const char *isolation, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(isolation);
    for (char *rest = copy; rest;) {
        const char *name = text_trim(strsep(&rest, ","));
        if (!text_equal(name, "none") && !text_equal(name, "posix/cpu") &&
            !text_equal(name, "posix/mem") && !text_equal(name, "filesystem/posix"))
            return error_set(err,
                             "--isolation: '%s' promises limits that Mezzo does not enforce; use "
                             "--isolation=none",
                             name);
    }
    return 0;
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
        if (!*name || strchr(name, '='))
            return error_set(err, "'%s' is not the name of a variable", name);
        if (!value)
            return error_set(err, "the value of %s must be a string, in quotes", name);
        ARENA_APPEND(arena, list->items, list->count, arena_printf(arena, "%s=%s", name, value));
    }
    return 0;
}

static int read_variables(struct agent_options *options, struct error *err)
{
    json_error_t problem;
    json_t *object = json_loads(text_or(options->executor_environment_variables, "{}"),
                                JSON_REJECT_DUPLICATES, &problem);
    if (!object)
        return error_set(err, "not a JSON object: at line %d, column %d: %s", problem.line,
                         problem.column, problem.text);
    int result = add_variables(options, object, err);
    json_decref(object);
    return result;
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
    AUTO_RESOURCES struct resources resources = { 0 };
    struct attribute_list attributes = { 0 };
    if (!options->membership.master)
        return error_set(err, "--master is required: it names the master as HOST:PORT");
    if (!options->switch_user)
        return error_set(err, "--no-switch_user would run every task with the agent's own rights; "
                              "Mezzo always runs a task as its user");
    if (check_role(options->default_role, err) < 0)
        return error_wrap(err, "--default_role");
    if (resources_parse(&resources, text_or(options->resources, ""), err) < 0)
        return error_wrap(err, "--resources");
    if (attributes_parse(&attributes, text_or(options->attributes, ""), &options->flags.arena,
                         err) < 0)
        return error_wrap(err, "--attributes");
    if (read_variables(options, err) < 0)
        return error_wrap(err, "--executor_environment_variables");
    if (options->checks.program && access(options->checks.program, X_OK) < 0)
        return error_sys(err, errno, "--health_check_program: %s", options->checks.program);
    make_absolute(&options->launch.fetcher.cache_dir, &options->flags.arena);
    make_absolute(&options->launch.fetcher.frameworks_home, &options->flags.arena);
    make_absolute(&options->launch.fetcher.hadoop_home, &options->flags.arena);
    return check_isolation(options->isolation, err);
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
                    { gate_flags, &options->limits } },
        .foreign = { ignored_flags, unsafe_flags },
        .config_file = "/etc/mezzo/agent.conf",
    };
    daemon_parse_flags(&options->flags, &options->daemon, argc, argv);
    if (check_options(options, &err) < 0) {
        say("%s", err.text);
        exit(EXIT_USAGE);
    }
    if (!options->isolation)
        log_warn("limits are not enforced effect=a task can use more than it asked for; "
                 "--isolation=none silences this");
    if (geteuid() != 0)
        log_info("not running as root effect=only tasks of this same user can run here");
}

AgentInfo *agent_options_describe(struct agent_options *options, struct error *err)
{
    struct arena *arena = &options->flags.arena;
    struct resource_list listed = { 0 };
    struct attribute_list attributes = { 0 };
    AUTO_RESOURCES struct resources total = { 0 };
    if (resource_list_parse(&listed, text_or(options->resources, ""), options->default_role, arena,
                            err) < 0 ||
        attributes_parse(&attributes, text_or(options->attributes, ""), arena, err) < 0)
        return NULL;
    detect_resources(&listed, options->daemon.work_dir, options->default_role, arena);
    if (resources_from_list(&total, listed, err) < 0)
        return NULL;
    struct resource_list resources =
        resources_to_list(&total, (struct resource_format){ .refined = true }, arena);
    return ARENA_MSG(arena, AgentInfo, .hostname = options->daemon.hostname,
                     SET(port, (int32_t)options->port), LIST(resources, resources),
                     LIST(attributes, attributes));
}
