#include "common/daemon/mesos_flags.h"

#include <dirent.h>
#include <jansson.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/codec/json_config.h"

static const char *path_in(const char *value)
{
    return text_starts_with(value, "file://") ? value + strlen("file://") : value;
}

static bool is_hollow(json_t *json)
{
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        if (!is_hollow(json_object_iter_value(at)))
            return false;
    }
    return json_is_object(json) || (json_is_array(json) && json_array_size(json) == 0);
}

bool mesos_json_is_empty(const char *value)
{
    struct error ignored;
    bool is_path = *value == '/' || path_in(value) != value;
    AUTO_FREE char *text = is_path ? file_read_text(path_in(value), &ignored) : xstrdup(value);
    json_t *json = text ? json_config_load(text, &ignored) : NULL;
    /* These two only repeat what holds without any ACLs, or any ContainerInfo. */
    if (json_is_true(json_object_get(json, "permissive")))
        json_object_del(json, "permissive");
    if (text_equal(json_string_value(json_object_get(json, "type")), "MESOS"))
        json_object_del(json, "type");
    bool is_empty = is_hollow(json);
    json_decref(json);
    return is_empty;
}

static bool is_empty_directory(const char *value)
{
    DIR *directory = opendir(path_in(value));
    if (!directory)
        return false;
    const struct dirent *entry = readdir(directory);
    while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")))
        entry = readdir(directory);
    bool is_empty = entry == NULL;
    closedir(directory);
    return is_empty;
}

const struct unsupported_flag mesos_daemon_flags[] = {
    { "advertise_port", "others are told the port that the daemon listens on",
      "forward that same port, or change --port" },
    { "ip_discovery_command", "no command is run to find the address",
      "pass its output as --ip, or leave that out to listen on every address" },
    { "ip6 ip6_discovery_command", "there is no separate address for IPv6",
      "use --ip or --advertise_ip, which take either kind" },
    { "require_peer_address_ip_match",
      "a caller is known by its certificate, secret or Unix user, not by an address that it claims",
      "remove it", .taken = "false" },
    { "help version", "only the command line can ask for that, and without a value", "remove it",
      .taken = "false" },
    { "logbufsecs", "log lines are never buffered", "remove it", .taken = "0" },
    { "initialize_driver_logging", "the daemons run no scheduler or executor driver", "remove it" },
    { "memory_profiling", "there is no memory profiler", "remove it", .taken = "false" },
    { "master_contender master_detector",
      "a leader is elected and found through ZooKeeper, not by a module",
      "give the masters --zk, and the agents that URL as --master" },
    { "external_log_file", "a log that another program keeps is not served",
      "read it where it is, or use --log_dir" },
    { "http_authenticators", "the ways to authenticate are built in, and no module can be loaded",
      "remove it, and use certificates or the master's --credentials", PROMISE_BROKEN,
      .taken = "basic" },
    { "authenticate_http_readonly",
      "whoever reads is always authenticated: by a certificate, a secret or, on this host, as a "
      "Unix user",
      "give each reader on another host a certificate, with `masterctl cert issue`",
      PROMISE_AUTHENTICATION },
    { "authenticate_http_readwrite authenticate_http",
      "whoever changes anything is always authenticated, and operators' calls need an operator",
      "make operators with the master's --operator_group or `masterctl cert issue --operator`",
      PROMISE_AUTHENTICATION },
    { "firewall_rules", "no endpoint can be turned off",
      "remove it, since endpoints show and allow only what the caller's user may", PROMISE_BROKEN,
      .is_harmless = mesos_json_is_empty },
    { "modules", "C++ modules cannot be loaded, so their checks would not be made",
      "remove it if the cluster can do without them", PROMISE_BROKEN,
      .is_harmless = mesos_json_is_empty },
    { "modules_dir",
      "the C++ modules that it lists cannot be loaded, so their checks would not be made",
      "remove it if the cluster can do without them", PROMISE_BROKEN,
      .is_harmless = is_empty_directory },
    { "hooks", "hooks are C++ modules, which cannot be loaded",
      "remove it; the agent's --executor_environment_variables sets variables for every task",
      PROMISE_BROKEN },
    { 0 },
};

/* Mesos still reads the names without LIBPROCESS_. */
#define SSL(name) "LIBPROCESS_SSL_" name " SSL_" name " "

const struct unsupported_flag libprocess_variables[] = {
    { SSL("ENABLED"), "TLS is always on, and only this host may use plain HTTP on the same port",
      "unset it; other hosts use https:// and trust the master's tls/ca.pem",
      PROMISE_AUTHENTICATION },
    { SSL("SUPPORT_DOWNGRADE"), "plain HTTP from other hosts is allowed network by network",
      "list those in the master's --plain_http_from" },
    /* SSL_CERT_FILE is left out, since it is also OpenSSL's, and the fetcher uses it. */
    { SSL("KEY_FILE") "LIBPROCESS_SSL_CERT_FILE",
      "the master makes its own key and certificate, and an agent gets its by joining",
      "to use the site's, give the master --key_file and --cert_file" },
    { SSL("CA_FILE") SSL("CA_DIR"), "only the cluster's own CA is trusted",
      "to make that the site's, give the master --ca_file and --ca_key_file" },
    { SSL("VERIFY_CERT") SSL("VERIFY_SERVER_CERT"),
      "agents and clients always verify the master's certificate", "unset it" },
    { SSL("REQUIRE_CERT") SSL("REQUIRE_CLIENT_CERT"),
      "users of this host, and callers with a secret, are admitted without a certificate",
      "unset it; other hosts need one unless the master has --credentials, --plain_http_from or "
      "--task_credentials",
      PROMISE_BROKEN },
    { SSL("ENABLE_TLS_V1_3"), "TLS is always 1.3", "unset it", .taken = "true" },
    { SSL("ENABLE_SSL_V3") SSL("ENABLE_TLS_V1_0") SSL("ENABLE_TLS_V1_1") SSL("ENABLE_TLS_V1_2"),
      "TLS is always 1.3", "unset it, and upgrade clients that lack TLS 1.3", .taken = "false" },
    { SSL("CIPHERS") SSL("ECDH_CURVES") SSL("VERIFY_IPADD") SSL("VERIFICATION_DEPTH")
          SSL("HOSTNAME_VALIDATION_SCHEME"),
      "TLS is always 1.3, and its ciphers and checks cannot be changed", "unset it" },
    { "LIBPROCESS_IP LIBPROCESS_IP6", "there is no libprocess", "use --ip" },
    { "LIBPROCESS_ADVERTISE_IP", "there is no libprocess", "use --advertise_ip" },
    /* Every task has LIBPROCESS_PORT=0, so a daemon that a task starts has it too. */
    { "LIBPROCESS_PORT LIBPROCESS_ADVERTISE_PORT", "there is no libprocess", "use --port",
      .taken = "0" },
    { "LIBPROCESS_REQUIRE_PEER_ADDRESS_IP_MATCH",
      "a caller is known by its certificate, secret or Unix user, not by an address that it claims",
      "unset it", .taken = "false" },
    { "LIBPROCESS_*", "there is no libprocess", "unset it" },
    { "GLOG_*", "the log is not written by glog", "use --logging_level and --log_dir" },
    { 0 },
};
