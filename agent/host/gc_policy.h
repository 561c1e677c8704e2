/* What the parts of the sandbox GC share: its settings, which never change once it runs, the
 * lifetime of a sandbox that follows from them, and its counts. */
#pragma once

#include "common/codec/pb.h"

struct sandbox_gc_settings {
    const AgentInfo *agent;
    const char *work_dir;
    const char *cache_dir;
    const char *podman; /* NULL if there is none */
    int64_t gc_delay_ms;
    double headroom;
    int64_t min_free_disk;
    int64_t gc_interval_ms;
    bool enforces_disk;
    int64_t measure_interval_ms;
};

/* Counts since the agent started. */
struct sandbox_gc_counts {
    uint64_t removals;
    uint64_t failures;
};

/* Returns how long an unused sandbox is kept unless its room is needed, with the disk as full as it
 * is now. Blocks. */
int64_t gc_policy_lifetime_ms(const struct sandbox_gc_settings *settings);
