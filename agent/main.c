/* mezzo-agent: its port, its signals, and the start and end of everything else. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/api/executor_endpoint.h"
#include "agent/config/check_config.h"
#include "agent/config/host_setup.h"
#include "agent/driver.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/daemon/sd_notify.h"

struct daemon {
    struct agent_options options;
    struct event_base *base;
    struct signal_handlers signals;
    struct listener *listener;
    struct node_driver *driver;
};

static void on_stop(CALLBACK_OF(argument))
{
    struct daemon *daemon = argument;
    log_info("agent stopping effect=tasks keep running");
    node_driver_announce_stop(daemon->driver);
    event_base_loopbreak(daemon->base);
}

static void on_shut_down(CALLBACK_OF(argument))
{
    struct daemon *daemon = argument;
    log_info("agent shutting down effect=its tasks are killed, and it leaves the cluster");
    node_driver_shut_down(daemon->driver);
}

static void on_reload(CALLBACK_OF(argument))
{
    struct daemon *daemon = argument;
    node_driver_reload(daemon->driver);
}

static void on_connection(void *argument, struct connection *connection)
{
    struct daemon *daemon = argument;
    node_driver_serve(daemon->driver, connection);
}

/* Finding the leader takes no password, so tasks are not given one. */
static const char *shown_master(struct agent_options *options)
{
    return text_without_zk_password(options->master_client.master, &options->flags.arena);
}

static int start(struct daemon *daemon, struct error *err)
{
    struct agent_options *options = &daemon->options;
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    signal_handle(&daemon->signals, daemon->base, SIGTERM, on_stop, daemon);
    signal_handle(&daemon->signals, daemon->base, SIGINT, on_stop, daemon);
    signal_handle(&daemon->signals, daemon->base, SIGUSR1, on_shut_down, daemon);
    signal_handle(&daemon->signals, daemon->base, SIGHUP, on_reload, daemon);
    if (daemon_prepare(&options->daemon, &options->flags.arena, err) < 0)
        return -1;
    daemon->listener = listener_create(daemon->base, &options->limits, on_connection, daemon);
    options->port =
        listener_listen_tcp(daemon->listener, options->daemon.ip, (uint16_t)options->port, err);
    if (options->port < 0)
        return -1;
    options->launch.executor_endpoint = executor_endpoint_open(
        daemon->listener, (uint16_t)options->port, &options->flags.arena, err);
    if (!options->launch.executor_endpoint)
        return -1;

    struct address address;
    const AgentInfo *info = host_setup_detect(options, err);
    struct node_driver_settings settings = {
        .info = info,
        .typed_attributes = options->attributes,
        .sandbox_gc = options->sandbox_gc,
        .ip = daemon_advertised_address(&options->daemon, &address)
                  ? arena_strdup(&options->flags.arena, address_ip(&address).text)
                  : NULL,
        .listener = daemon->listener,
        .limits = &options->limits,
        .flags = daemon_flag_values(&options->flags, &options->flags.arena),
        .loopback = options->daemon.loopback,
        .admits_no_anonymous = options->flags.authentication_promised_by != NULL,
        .master_client = options->master_client,
        .checks = options->checks,
        .launch = options->launch,
    };
    settings.checks.work_dir = options->daemon.work_dir;
    settings.checks.cgroups = &options->launch.confinement.roots;
    settings.launch.fetcher.cache_dir =
        text_or(options->launch.fetcher.cache_dir,
                arena_printf(&options->flags.arena, "%s/cache", options->daemon.work_dir));
    settings.sandbox_gc.agent = info;
    settings.sandbox_gc.cache_dir = settings.launch.fetcher.cache_dir;
    settings.sandbox_gc.work_dir = options->daemon.work_dir;
    settings.sandbox_gc.podman = options->launch.images.podman;
    settings.launch.work_dir = options->daemon.work_dir;
    settings.launch.root_submissions = options->daemon.root_submissions;
    settings.launch.open_files = (int64_t)files.rlim_cur;
    settings.launch.master = shown_master(options);
    settings.launch.fetcher.cache_generation = random_seed();
    settings.master_client.work_dir = options->daemon.work_dir;
    settings.master_client.hostname = options->daemon.hostname;
    settings.master_client.port = (uint16_t)options->port;
    daemon->driver = settings.info ? node_driver_create(daemon->base, &settings, err) : NULL;
    return daemon->driver ? 0 : -1;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    struct error err;
    agent_options_parse(&daemon.options, argc, argv);
    if (daemon.options.daemon.check_config) {
        if (agent_check_config(&daemon.options, &err) < 0)
            daemon_refuse(&daemon.options.flags, &err);
        daemon_pass_check();
    }
    if (geteuid() != 0)
        log_info("not running as root effect=only tasks of this same user can run here");
    daemon.base = loop_create();
    bool failed = start(&daemon, &err) < 0;
    if (failed) {
        log_error("agent cannot start reason=%s", err.text);
    } else {
        log_info("agent started host=%s port=%d master=%s version=%s",
                 daemon.options.daemon.hostname, (int)daemon.options.port,
                 shown_master(&daemon.options), MEZZO_VERSION);
        sd_notify_run_loop(daemon.base);
        failed = node_driver_has_failed(daemon.driver);
    }
    listener_destroy(daemon.listener);
    node_driver_destroy(daemon.driver);
    cgroup_roots_tidy(&daemon.options.launch.confinement.roots);
    signal_handlers_free(&daemon.signals);
    event_base_free(daemon.base);
    flags_free(&daemon.options.flags);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
