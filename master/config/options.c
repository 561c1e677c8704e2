#include "master/config/options.h"

#include <unistd.h>

#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/destination.h"
#include "master/config/blacklist_flags.h"
#include "master/config/check_config.h"
#include "master/config/mesos_flags.h"

#define OPTION(member) offsetof(struct master_options, member)

static const struct flag master_flags[] = {
    { "port", FLAG_PORT, OPTION(port), "5050", "The TCP port. 0 picks a free one." },
    { "socket", FLAG_PATH, OPTION(socket), NULL,
      "The Unix socket. By default " SYSTEM_SOCKET " or, if that cannot be made, " SOCKET_NAME
      " in the work directory." },
    { "cluster", FLAG_TEXT, OPTION(core.cluster), NULL,
      "A name for people to know the cluster by." },
    { "zk", FLAG_TEXT, OPTION(zk_text), NULL,
      "Elect a leader among several masters, through zk://[USER:PASSWORD@]HOST[:PORT],.../PATH." },
    { "zk_session_timeout", FLAG_DURATION, OPTION(zk_timeout_ms), "10s",
      "A leader that is silent for this long is replaced.", .minimum = SECOND_MS },
    { "zk_import", FLAG_BOOL, OPTION(zk_import), NULL,
      "Move the state in master.db into ZooKeeper, and exit." },
    { "zk_detach", FLAG_BOOL, OPTION(zk_detach), NULL,
      "Go on as a single master, from this master's copy of the state in ZooKeeper." },
    { "zk_password", FLAG_BOOL, OPTION(zk_password), NULL,
      "Print the USER:PASSWORD that is used if --zk has none, and exit." },
    { "operator_group", FLAG_TEXT, OPTION(server.operator_group), NULL,
      "Members of this Unix group are operators on the socket." },
    { "private", FLAG_BOOL, OPTION(server.private_cluster), NULL,
      "Of this host's users, admit only the one that the master runs as." },
    { "credentials", FLAG_PATH, OPTION(credentials), NULL,
      "A file of principals and secrets, with which frameworks can authenticate." },
    { "plain_http_from", FLAG_TEXT, OPTION(plain_http_from), NULL,
      "Networks, as CIDR,CIDR..., from which anyone may run a framework as any ordinary user." },
    { "ca_file", FLAG_PATH, OPTION(files.ca_file), NULL,
      "Use this CA certificate rather than make one." },
    { "ca_key_file", FLAG_PATH, OPTION(files.ca_key_file), NULL,
      "Its key, with which the master signs agents' and users' certificates." },
    { "cert_file", FLAG_PATH, OPTION(files.cert_file), NULL,
      "Use this server certificate, signed by the CA, rather than make one." },
    { "key_file", FLAG_PATH, OPTION(files.key_file), NULL, "Its key." },
    { "agent_certificate_lifetime", FLAG_DURATION, OPTION(core.agent_certificate_lifetime_ms),
      "90d", "An agent renews its certificate when half of this is over.",
      .minimum = 2LL * SECOND_MS },
    { "offer_timeout", FLAG_DURATION, OPTION(core.offer_timeout_ms), "10s",
      "Rescind an offer that is this old, if another framework could use it. 0 is never." },
    { "min_allocatable_resources", FLAG_TEXT, OPTION(core.min_allocatable_resources),
      "cpus:0.01|mem:32", "The least that is offered: ';' means and, '|' means or." },
    { "roles", FLAG_TEXT, OPTION(core.roles), NULL,
      "The roles that may be used beside '*', separated by commas. By default any." },
    { "weights", FLAG_TEXT, OPTION(core.weights), NULL,
      "The first weights, as ROLE=WEIGHT,... Once any is stored, use `masterctl weight`." },
    { "acls", FLAG_TEXT, OPTION(acls_text), NULL,
      "Mesos's access rules, as JSON or file://PATH. They are read at the start.", .minimum = 1,
      .is_json = true },
    { "filter_gpu_resources", FLAG_BOOL, OPTION(core.keeps_gpu_agents), "true",
      "While there are agents without GPUs, keep those with GPUs for frameworks that declare "
      "GPU_RESOURCES." },
    { "fair_sharing_excluded_resource_names", FLAG_TEXT, OPTION(core.unshared_resources), NULL,
      "Resources that count for nobody's share, separated by commas." },
    { "task_credentials", FLAG_BOOL, OPTION(task_credentials), "true",
      "Let a task's processes call the master as its user, until it ends." },
    { "agent_ping_timeout", FLAG_DURATION, OPTION(core.agent_ping_timeout_ms), "15s",
      "The time between pings to an agent.", .minimum = 100, .alias = "slave_ping_timeout" },
    { "max_agent_ping_timeouts", FLAG_INTEGER, OPTION(core.max_agent_ping_timeouts), "5",
      "So many unanswered pings in a row make an agent unreachable.", .minimum = 1,
      .alias = "max_slave_ping_timeouts" },
    { "agent_reregister_timeout", FLAG_DURATION, OPTION(core.agent_reregister_timeout_ms), "10mins",
      "How long agents have to return after the master starts.", .minimum = 100,
      .alias = "slave_reregister_timeout" },
    { "agent_removal_rate_limit", FLAG_TEXT, OPTION(removal_rate), NULL,
      "Give silent agents up no faster than AGENTS/DURATION, such as 1/10mins.",
      .alias = "slave_removal_rate_limit" },
    { "registry_max_agent_age", FLAG_DURATION, OPTION(core.registry_max_agent_age_ms), "2weeks",
      "Forget an agent that has been unreachable for this long." },
    { "max_completed_frameworks", FLAG_INTEGER, OPTION(core.max_completed_frameworks), "1000",
      "How many removed frameworks are remembered." },
    { "max_completed_tasks", FLAG_INTEGER, OPTION(core.max_completed_tasks), "10000",
      "How many finished tasks are remembered, over all frameworks.", .minimum = 1 },
    { "max_events", FLAG_INTEGER, OPTION(core.max_events), "10000",
      "How many events are kept: of operators, of other users, and of the cluster.", .minimum = 1 },
    { "max_operator_event_stream_subscribers", FLAG_INTEGER, OPTION(server.max_subscribers), "1000",
      "Streams of the operator API's events at one time." },
    { "max_frame_size", FLAG_SIZE, OPTION(server.max_frame_size), "128M",
      "The largest frame taken from an authenticated caller.",
      .minimum = 2 * MAX_EXECUTOR_PAYLOAD },
    { 0 },
};

static int read_acls(struct master_options *options, struct error *err)
{
    options->core.acls = options->acls = acls_parse(options->acls_text, err);
    return options->acls ? 0 : error_in_flag(err, "acls");
}

static void discard(void *context UNUSED, const void *record UNUSED)
{
}

/* Only the core can validate roles, weights and minimums, so one is started and thrown away. */
static int try_core(struct master_config config, struct error *err)
{
    config.hostname = config.ip = "127.0.0.1";
    struct master_io io = { .store.write = discard };
    struct master *master = master_create(&config, &io, clock_now(), err);
    int result = master ? master_finish_restore(master, err) : -1;
    master_destroy(master);
    return result;
}

static int check_access(struct master_options *options, struct error *err)
{
    const struct keyring_files *files = &options->files;
    if (cidr_list_parse(&options->server.plain_http_from, text_or(options->plain_http_from, ""),
                        &options->flags.arena, err) < 0)
        return error_in_flag(err, "plain_http_from");
    if (options->plain_http_from && options->flags.authentication_promised_by)
        return error_about_flag(err, "plain_http_from",
                                " admits anonymous callers in clear text, which %s "
                                "promises not to; remove one of the two",
                                options->flags.authentication_promised_by);
    if (!files->ca_file != !files->ca_key_file || !files->cert_file != !files->key_file)
        return error_about_flag(err, "ca_file",
                                " goes with --ca_key_file, and --cert_file with --key_file");
    /* The value may be "principal secret", so it must not be shown as a path that cannot be
     * opened. */
    if (options->credentials && strpbrk(options->credentials, " \t") &&
        access(options->credentials, F_OK) < 0)
        return error_about_flag(err, "credentials",
                                ": there is no such file; expected its path, not its "
                                "content");
    return options->acls_text ? read_acls(options, err) : 0;
}

static int check_zookeeper(struct master_options *options, struct error *err)
{
    if (!text_is_set(options->zk_text))
        return options->zk_import ? error_about_flag(err, "zk_import", " needs --zk") : 0;
    if (options->zk_detach)
        return error_about_flag(err, "zk_detach", " is for a master without --zk");
    if (options->zk_timeout_ms > HOUR_MS)
        return error_about_flag(err, "zk_session_timeout", " cannot be more than an hour");
    if (zk_url_parse(&options->zk, options->zk_text, err) < 0)
        return error_in_flag(err, "zk");
    AUTO_FREE char *database = xasprintf("%s/master.db", options->daemon.work_dir);
    if (options->zk_import && access(database, F_OK) < 0)
        return error_about_flag(err, "zk_import", ": there is no %s to import", database);
    return 0;
}

/* As in Mesos, removals are spread evenly: 10/1mins is one every 6 seconds. */
static int parse_rate(const char *text, int64_t *interval_ms, struct error *err)
{
    const char *slash = strchr(text, '/');
    AUTO_FREE char *count = slash ? xstrndup(text, (size_t)(slash - text)) : NULL;
    int64_t agents = 0;
    int64_t period_ms = 0;
    if (!slash)
        return error_set(err, "expected AGENTS/DURATION, such as 1/10mins, not '%s'", text);
    if (parse_integer(count, &agents, err) < 0 || parse_duration(slash + 1, &period_ms, err) < 0)
        return -1;
    if (agents < 1 || period_ms < 1)
        return error_set(err, "both parts of '%s' must be more than 0", text);
    *interval_ms = (period_ms - 1) / agents + 1;
    return 0;
}

static int check_options(struct master_options *options, struct error *err)
{
    const struct blacklist_policy *policy = &options->core.blacklist;
    if (policy->max_percent > 100)
        return error_about_flag(err, "blacklist_max_percent", " cannot be more than 100");
    if (policy->max_timeout_ms < policy->timeout_ms)
        return error_about_flag(err, "blacklist_max_timeout",
                                " cannot be less than --blacklist_timeout");
    if (text_is_set(options->removal_rate) &&
        parse_rate(options->removal_rate, &options->core.agent_removal_interval_ms, err) < 0)
        return error_in_flag(err, "agent_removal_rate_limit");
    options->core.domain = options->daemon.domain;
    if (check_access(options, err) < 0 || check_zookeeper(options, err) < 0)
        return -1;
    return try_core(options->core, err);
}

static _Noreturn void print_zk_password(struct master_options *options)
{
    struct error err;
    options->files.work_dir = options->daemon.work_dir;
    if (keyring_print_zk_credentials(&options->files, &err) < 0) {
        error_in_flag(&err, "zk_password");
        daemon_refuse(&options->flags, &err);
    }
    exit(EXIT_SUCCESS);
}

void master_options_parse(struct master_options *options, int argc, char **argv)
{
    options->flags = (struct flag_set){
        .usage = "mezzo-master --work_dir=DIR [options]",
        .about = "Tracks a cluster's agents, and offers their resources to frameworks. See "
                 "mezzo-master(8).",
        .groups = { { daemon_flags, &options->daemon },
                    { master_flags, options },
                    { blacklist_flags, &options->core.blacklist },
                    { listener_flags, &options->limits } },
        .unsupported = { mesos_master_flags },
        .config_file = "/etc/mezzo/master.conf",
        .packaged = { { "/etc/mesos-master" }, "zk" },
    };
    daemon_parse_flags(&options->flags, &options->daemon, argc, argv);
    struct error err;
    if (check_options(options, &err) < 0)
        daemon_refuse(&options->flags, &err);
    if (options->zk_password)
        print_zk_password(options);
    daemon_start_log(&options->flags, &options->daemon);
    if (options->acls && !acls_are_permissive(options->acls))
        log_warn(
            "ACLs are not permissive effect=that denies only the actions that a rule can name; "
            "who may look at what, and manage agents, is as mezzo-master(8) says");
    if (!options->daemon.check_config)
        return;
    if (master_check_config(options, &err) < 0)
        daemon_refuse(&options->flags, &err);
    daemon_pass_check();
}

void master_options_free(struct master_options *options)
{
    acls_destroy(options->acls);
    zk_url_free(&options->zk);
    flags_free(&options->flags);
}
