#include "common/daemon/mesos_flags.h"

const struct unsupported_flag mesos_daemon_flags[] = {
    { "advertise_port", "others are told the port that the daemon listens on",
      "forward that same port, or change --port" },
    { "ip_discovery_command", "no command is run to find the address",
      "pass its output as --ip, or leave that out to listen on every address" },
    { "logbufsecs", "log lines are never buffered", "remove it" },
    { "external_log_file", "a log that another program keeps is not served",
      "read it where it is, or use --log_dir" },
    { "http_authenticators", "the ways to authenticate are built in",
      "use certificates, or the master's --credentials for Basic authentication" },
    { "authenticate_http_readonly",
      "whoever reads is always authenticated: by a certificate, a secret or, on this host, as a "
      "Unix user",
      "give each reader on another host a certificate, with `masterctl cert issue`",
      PROMISE_AUTHENTICATION },
    { "authenticate_http_readwrite",
      "whoever changes anything is always authenticated, and operators' calls need an operator",
      "make operators with the master's --operator_group or `masterctl cert issue --operator`",
      PROMISE_AUTHENTICATION },
    { "firewall_rules", "no endpoint can be turned off",
      "remove it, since endpoints show and allow only what the caller's user may", PROMISE_BROKEN },
    { "modules modules_dir", "C++ modules cannot be loaded, so their checks would not be made",
      "remove it if the cluster can do without them", PROMISE_BROKEN },
    { "hooks", "hooks are C++ modules, which cannot be loaded",
      "remove it; the agent's --executor_environment_variables sets variables for every task",
      PROMISE_BROKEN },
    { 0 },
};

#define SSL(name) "LIBPROCESS_SSL_" name " "

const struct unsupported_flag libprocess_variables[] = {
    { SSL("ENABLED"), "TLS is always on, and only this host may use plain HTTP on the same port",
      "unset it; other hosts use https:// and trust the master's tls/ca.pem",
      PROMISE_AUTHENTICATION },
    { SSL("SUPPORT_DOWNGRADE"), "plain HTTP from other hosts is allowed network by network",
      "list those in the master's --plain_http_from" },
    { SSL("KEY_FILE") SSL("CERT_FILE"),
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
    { "LIBPROCESS_SSL_*", "TLS is always 1.3, and its ciphers and checks cannot be changed",
      "unset it" },
    { "LIBPROCESS_IP", "there is no libprocess", "use --ip" },
    { "LIBPROCESS_ADVERTISE_IP", "there is no libprocess", "use --advertise_ip" },
    { 0 },
};
