/* One run's cgroup, on either version. The agent chooses the paths (agent/launch/cgroup_roots.c),
 * the shim makes and removes the directories, and the run file remembers them. */
#pragma once

#include <sys/types.h>

#include "agent/runtime/packet.h"
#include "common/base/arena.h"
#include "common/base/error.h"

enum hierarchy { UNIFIED, MEMORY, CPU, CPUACCT, PIDS, DEVICES, HIERARCHIES };

extern const char *const hierarchy_names[HIERARCHIES];
extern const struct text_key *const hierarchy_keys[HIERARCHIES]; /* for the paths in a packet */

/* A zeroed struct is no cgroup, with which every function does nothing. The paths are borrowed. */
struct cgroup {
    const char *paths[HIERARCHIES]; /* just UNIFIED, or those of version 1 that are mounted */
    bool shares_limits;             /* its memory and cpu limits are those of its parent */
};

bool cgroup_exists(const struct cgroup *cgroup);
const char *cgroup_path(const struct cgroup *cgroup, enum hierarchy hierarchy); /* or NULL */
/* Returns NULL for NULL. The caller frees the result. */
char *cgroup_parent_path(const char *path);
struct cgroup cgroup_from_packet(const struct packet *start);
/* Returns the cgroup of the run's fetcher. It lies beside the run's own or its group's, so that
 * neither is charged for it. */
struct cgroup cgroup_of_fetcher(const struct cgroup *cgroup, struct arena *arena);

int cgroup_create(const struct cgroup *cgroup, struct error *err);

/* A cgroup's cgroup.procs or `tasks` files. A process opens them while it has the rights, so that
 * it can enter the cgroup after it has given those up. */
struct cgroup_procs {
    int fds[HIERARCHIES];
};

int cgroup_open_procs(const struct cgroup *cgroup, struct cgroup_procs *procs, struct error *err);
/* Moves the calling process, which must have one thread, and closes the files. */
int cgroup_enter(struct cgroup_procs *procs, struct error *err);
int cgroup_add_process(const struct cgroup *cgroup, pid_t pid, struct error *err);

bool cgroup_has_processes(const struct cgroup *cgroup);
/* Sends SIGKILL to everything in the cgroup, in a way that no fork can outrun. */
void cgroup_kill(const struct cgroup *cgroup);
/* Kills what is left, and returns once the cgroup is empty and gone. */
void cgroup_remove(const struct cgroup *cgroup);

enum cgroup_metric {
    /* These seven are read from the parent if the cgroup shares its limits. */
    MEMORY_LIMIT,
    LIMIT_OOMS,  /* how often that limit called the OOM killer; version 2 only */
    CPU_PERIODS, /* of the cap on its cpus, in which it has run */
    THROTTLED_PERIODS,
    THROTTLED_MS,
    SHARED_MEMORY, /* files in tmpfs, and shared memory of any kind */
    LIMITED_PEAK,

    MEMORY_PEAK,
    OOM_KILLS,
    PROCESS_LIMIT,
    REFUSED_FORKS,
    CPU_MS,
    USER_CPU_MS,
    SYSTEM_CPU_MS,
    ANONYMOUS_MEMORY,
    WORKING_SET /* memory in use, less the cache that has not been touched lately */
};

/* Returns -1 if the value is not known, and INT64_MAX for no limit. */
int64_t cgroup_metric(const struct cgroup *cgroup, enum cgroup_metric metric);
