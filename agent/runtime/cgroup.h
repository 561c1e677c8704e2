/* One run's cgroup, on either version. The agent chooses the paths (agent/launch/cgroup_roots.c),
 * the shim makes and removes the directories, and the run file remembers them. */
#pragma once

#include <sys/types.h>

#include "agent/runtime/packet.h"
#include "common/base/arena.h"
#include "common/base/error.h"

enum hierarchy { UNIFIED, MEMORY, CPU, CPUACCT, PIDS, DEVICES, HIERARCHIES };

extern const char *const hierarchy_names[HIERARCHIES];

/* A zeroed struct is no cgroup, with which every function does nothing. */
struct cgroup {
    const char *paths[HIERARCHIES]; /* just UNIFIED, or those of version 1 that there are */
    bool shares_limits;             /* its memory and cpu limits are those of its parent */
};

bool cgroup_exists(const struct cgroup *cgroup);
const char *cgroup_path(const struct cgroup *cgroup, enum hierarchy hierarchy); /* or NULL */
struct cgroup cgroup_from_packet(const struct packet *start);

int cgroup_create(const struct cgroup *cgroup, struct error *err);
/* From a "start" or a "resize" packet. Memory is never cut to less than is in use. */
int cgroup_set_limits(const struct cgroup *cgroup, const struct packet *limits, bool is_new,
                      struct error *err);
/* The cgroup of the run's fetcher. It lies beside the run's own or its group's, so that neither is
 * charged for it. */
struct cgroup cgroup_of_fetcher(const struct cgroup *cgroup, struct arena *arena);
int cgroup_set_devices(const struct cgroup *cgroup, const struct packet *limits, struct error *err);

/* Opened while the caller may, so that it can go in later with fewer rights. */
struct cgroup_procs {
    int fds[HIERARCHIES];
};

int cgroup_open_procs(const struct cgroup *cgroup, struct cgroup_procs *procs, struct error *err);
int cgroup_enter(struct cgroup_procs *procs, struct error *err); /* for a process of one thread */

int cgroup_add_process(const struct cgroup *cgroup, pid_t pid, struct error *err);

/* SIGKILL for everything in it, which no fork can outrun. */
void cgroup_kill(const struct cgroup *cgroup);
/* Returns once it is empty and gone. */
void cgroup_remove(const struct cgroup *cgroup);

enum cgroup_figure {
    MEMORY_LIMIT, /* these three are the parent's if it shares limits */
    LIMIT_OOMS,   /* how often that limit called the kernel's killer; version 2 only */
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

/* -1 if it is not known, and INT64_MAX for no limit. */
int64_t cgroup_figure(const struct cgroup *cgroup, enum cgroup_figure metric);

/* ---- The files. These set errno. */

int kernel_file_write(const char *directory, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
int kernel_file_read(struct buf *out, const char *directory, const char *name);
/* The number after `key`, or the whole file's if that is NULL. */
int64_t kernel_file_number(const char *directory, const char *name, const char *key);
char *cgroup_parent_path(const char *path); /* the caller frees it */
