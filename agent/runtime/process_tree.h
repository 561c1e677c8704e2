/* Finds and signals all the processes of a task, through /proc. */
#pragma once

#include <sys/types.h>

#include "common/base/buf.h"

/* Every task has its run's id in this environment variable. */
#define RUN_ID_VARIABLE "MEZZO_RUN_ID"

struct process {
    pid_t pid;
    char name[32];
    int64_t memory;        /* resident bytes */
    int64_t shared_memory; /* the part of that which is shared; 0 if it is not known */
    int64_t cpu_ms;        /* with that of the children that it has reaped */
    int64_t system_ms;     /* the part of that in the kernel */
    bool is_dying;
};

struct process_list {
    struct process *items;
    size_t count;
};

/* Lists the descendants of `ancestor`, with those that use most memory first. */
struct process_list process_list_of(pid_t ancestor);
void process_list_free(struct process_list *list);

/* Signals each descendant once, except those in the process group `except_group`. An ancestor that
 * is a subreaper keeps even those that daemonise. Returns false if the kernel does not list
 * children. */
bool process_signal_descendants(pid_t ancestor, int signal, pid_t except_group);
bool process_descends_from(pid_t pid, pid_t ancestor);
/* Adds the file /proc/PID/NAME. Returns false if it cannot be opened. */
bool process_read(struct buf *out, pid_t pid, const char *name);

/* Kills every process that has the run's id in its environment, or is in `session` (0 for none). It
 * is for a run whose shim has died or cannot reach them all. Returns whether there were any. */
bool process_kill_orphans(const char *run_id, pid_t session);
