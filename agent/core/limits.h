/* What a run's processes may use, as a value. The core works it out (run_resources.h), and
 * agent/launch passes it on to the run's shim. */
#pragma once

#include "common/base/alloc.h"

#define AUTO_LIMITS AUTO(limits_free)

/* Cpus are in thousandths, and sizes in bytes. It owns its strings. */
struct limits {
    int64_t cpus;
    int64_t cpu_cap;       /* INT64_MAX for none */
    bool asks_for_cpu_cap; /* if false, the cap merely equals `cpus` */
    int64_t mem;
    int64_t mem_cap;    /* INT64_MAX for none */
    int64_t disk;       /* 0 for no limit */
    char *gpus;         /* separated by commas; may be NULL */
    bool finds_any_gpu; /* it has no CUDA_VISIBLE_DEVICES; see run_gpus.h */
    /* Only before a task with GPUs is handed to an executor: those that other runs hold. */
    char *others_gpus;
    /* The volumes in the run's own sandbox and in its task group's, in the format of
     * agent/runtime/volumes.h. Either may be NULL. */
    char *volumes;
    char *group_volumes;
};

/* Adds only the cpus and the memory. If either side has no cap, the sum has none. */
void limits_add(struct limits *limits, const struct limits *more);
void limits_add_disk(struct limits *limits, int64_t bytes);
/* Compares what a cgroup enforces: cpus, memory and GPUs. */
bool limits_need_same_cgroup(const struct limits *a, const struct limits *b);
/* Frees the strings, and zeroes the rest. */
void limits_free(struct limits *limits);
