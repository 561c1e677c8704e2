/* Reads the limits of a process (setrlimit) that a task asks for, as Mesos's `rlimit_info` or as
 * Docker's `ulimit`, and holds them against the agent's own hard limits. A task may have anything
 * up to those, so the operator sets the ceiling where the agent is started. */
#pragma once

#include <sys/resource.h>

#include "common/base/error.h"
#include "common/codec/pb.h"

struct task_rlimit {
    const char *name;    /* as Docker and podman spell it: "nofile" */
    int resource;        /* RLIMIT_NOFILE */
    struct rlimit value; /* RLIM_INFINITY is -1 as an int64_t, which is how podman takes it */
};

/* Both functions fail if the limit is malformed or above the agent's. The error is fit for
 * KEY_REFUSAL. */
int rlimits_read_info(const RLimitInfoRLimit *info, struct task_rlimit *limit, struct error *err);
/* Reads NAME=SOFT[:HARD], or the two in the other order. -1 or "unlimited" is the agent's own hard
 * limit. */
int rlimits_read_ulimit(const char *text, struct task_rlimit *limit, struct error *err);
