/* The agent's flags: their table, and the checks that need nothing but their values and a look at
 * the programs that they name. */
#pragma once

#include "agent/config/isolation.h"
#include "agent/host/gc_policy.h"
#include "agent/host/host_checks.h"
#include "agent/launch/spec.h"
#include "agent/link/master_client.h"
#include "common/daemon/daemon.h"
#include "common/net/listener.h"

struct agent_options {
    struct flag_set flags;
    struct daemon_options daemon;
    struct listener_limits limits;
    struct master_client_settings master_client;
    struct host_check_settings checks;
    struct sandbox_gc_settings sandbox_gc;
    struct launch_settings launch; /* only the members that have flags are set */
    int64_t port;
    const char *executor_environment_variables;
    const char *resources;
    const char *attributes;
    const char *default_role;
    struct isolation_names isolation;
    enum enforcement enforcement; /* what `isolation` means */
    const char *cgroups_root;
    const char *gpu_devices;
    const char *podman;
    bool switch_user;
};

/* Starts the log. Exits if the settings are wrong, or ask only for help. */
void agent_options_parse(struct agent_options *options, int argc, char **argv);
