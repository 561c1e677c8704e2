/* Starts the master and agent processes of a local cluster. The caller reaps them. */
#pragma once

#include <sys/types.h>

#include "common/flags/flags.h"

struct local_options {
    const char *work_dir;
    int64_t port;
    int64_t agents;
    const char *resources;
    const char *attributes;
    const char *isolation;
    const char *logging_level;
};

/* Each returns a pid. The child is told to stop if this process dies. */
pid_t children_start_master(const struct local_options *options, struct error *err);
pid_t children_start_agent(const struct local_options *options, int64_t index, int64_t master_port,
                           const char *token_file, struct error *err);
