/* The agent's flags. */
#pragma once

#include "agent/host/host_checks.h"
#include "agent/host/sandbox_gc.h"
#include "agent/launch/spec.h"
#include "agent/link/membership.h"
#include "common/daemon/daemon.h"
#include "common/net/listener.h"

enum enforcement { ENFORCE_IF_POSSIBLE, ENFORCE_NEVER, ENFORCE_ALWAYS };

struct agent_options {
    struct flag_set flags;
    struct daemon_options daemon;
    struct listener_limits limits;
    struct membership_settings membership;
    struct host_check_settings checks;
    struct janitor_settings janitor;
    struct launch_settings launch; /* the members that have flags */
    int64_t port;
    const char *executor_environment_variables;
    const char *resources;
    const char *attributes;
    const char *default_role;
    const char *isolation;
    enum enforcement enforcement; /* what that comes to */
    const char *cgroups_root;
    const char *gpu_devices;
    const char *podman;
    bool switch_user;
};

/* Exits if the settings are wrong, or ask only for help or for --check_config. */
void agent_options_parse(struct agent_options *options, int argc, char **argv);
