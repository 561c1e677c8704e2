/* The shim's child, from the fork until it has become the task; and a probe's child, until it has
 * become the probe. It sets up the sandbox, the cgroup and the user. It refuses uid 0 unless both
 * master and agent have --root_submissions. */
#pragma once

#include <sys/types.h>

#include "agent/helpers/shim/container.h"
#include "agent/runtime/cgroup.h"

/* What a child is given besides its packet. It borrows all of it. */
struct child_setup {
    pid_t parent;
    int run_fd;
    int report_fd; /* see report.h */
    const struct cgroup *cgroup;
    const struct cgroup *fetcher_cgroup;
    int outputs[2];                          /* pipes */
    const struct container_entry *container; /* for a probe of a task in an image; otherwise NULL */
    int input;                               /* a pipe, if the packet says `has_input` */
    bool only_fills_sandbox;                 /* it ends after the fetch, and mounts no volumes */
};

/* A failure goes to `report_fd`. */
_Noreturn void child_become_task(const struct packet *start, const struct child_setup *setup);
/* Runs in the sandbox of a task that is running. A failure goes to the output, with status 126 or
 * 127. */
_Noreturn void child_become_probe(const struct packet *probe, const struct child_setup *setup);
/* Looks, as a probe would, for what has made a task fail, and writes any remark to the output.
 * `exec_has_failed` says that the task's exit code is a shell's for that. */
_Noreturn void child_explain_failure(const struct packet *start, const struct child_setup *setup,
                                     bool exec_has_failed);
