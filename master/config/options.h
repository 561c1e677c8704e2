/* The master's flags, read from the command line, the environment and the configuration file, and
 * checked. The struct owns every string that it points to. */
#pragma once

#include "common/daemon/daemon.h"
#include "common/zk/url.h"
#include "master/api/server.h"
#include "master/auth/keyring.h"
#include "master/core/interface/acls.h"

struct master_options {
    struct flag_set flags;
    struct daemon_options daemon;
    struct listener_limits limits;
    struct server_options server;
    struct keyring_files files;
    struct master_config core;
    int64_t port;
    const char *socket;
    const char *credentials;
    const char *plain_http_from;
    const char *acls_text;
    const char *removal_rate;
    struct acls *acls;
    bool task_credentials;
    const char *zk_text;
    struct zk_url zk; /* empty for a single master */
    int64_t zk_timeout_ms;
    bool zk_import;
    bool zk_detach;
    bool zk_password;
};

/* Exits if the settings are wrong, or ask only for help or for --check_config. */
void master_options_parse(struct master_options *options, int argc, char **argv);
void master_options_free(struct master_options *options);
