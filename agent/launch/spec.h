/* Turns a launch into what the shim needs: the user, the program, its arguments and environment,
 * and what to fetch. */
#pragma once

#include "agent/launch/confinement.h"
#include "common/flags/flags.h"

struct fetcher_settings {
    int64_t stall_timeout_ms;
    int64_t memory; /* beyond the task's own */
    int64_t cache_size;
    const char *cache_dir;
    uint64_t cache_generation;   /* differs at each start of the agent, which empties the cache */
    const char *frameworks_home; /* these two may be NULL */
    const char *hadoop_home;
};

struct image_settings {
    const char *podman;  /* NULL if images cannot be run */
    const char *why_not; /* the reason, if `podman` is NULL */
    const char *allowed; /* --container_allow; may be NULL */
};

struct launch_settings {
    const char *work_dir;
    const char *endpoint; /* the agent's, as ip:port */
    const char *executor_endpoint;
    const char *master;
    const char *java_library; /* NULL if it was not built */
    bool root_submissions;
    int64_t open_files;           /* the soft limit that the agent was started with */
    struct flag_list environment; /* NAME=value */
    struct executor_timeouts executor_timeouts;
    int64_t recovery_timeout_ms;
    struct fetcher_settings fetcher;
    struct image_settings images;
    struct confinement confinement;
    int64_t output_size;
    int64_t output_files; /* 0 for all */
    int64_t min_free_disk;
    double disk_headroom;
};

/* Adds the whole launch to a "start" packet, but for the user's account. */
void spec_describe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                   const struct launch_settings *settings);
/* Adds the check's command and the task's environment to a "probe" packet. */
void spec_describe_probe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                         enum probe_kind kind, const struct launch_settings *settings);
/* Adds the persistent volumes to a "start" or a "resize" packet. */
void spec_describe_volumes(struct buf *packet, const struct limits *limits,
                           const struct launch_settings *settings);
