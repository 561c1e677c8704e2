/* Runs mezzo-fetch for the shim's child, in two steps: before and after that becomes the user. */
#pragma once

#include "agent/runtime/account.h"
#include "agent/runtime/cgroup.h"

/* These are descriptors, because the user may not be able to reach the files by their paths. */
struct fetcher {
    int program; /* -1 if there is nothing to fetch */
    int cache;   /* the user's own; -1 if there is none */
    struct cgroup_procs procs;
};

/* Makes the fetcher's cgroup, with the task's limits and more memory. The shim calls it. */
int fetcher_confine(const struct cgroup *cgroup, const struct packet *start, struct error *err);
/* Returns whether the fetcher was killed for memory, and if so says that in `failure`. The shim
 * calls it after a failed start. */
bool fetcher_ran_out_of_memory(const struct cgroup *cgroup, const struct packet *start,
                               const char *doing, struct error *failure);

/* Opens the program and the cache, before the child becomes the user. */
int fetcher_prepare(struct fetcher *fetcher, const struct packet *start,
                    const struct user_account *user, struct error *err);
/* Runs the fetcher and waits for it, after the child has become the user. */
int fetcher_run(const struct fetcher *fetcher, const struct packet *start, int report_fd,
                struct error *err);
/* Makes the packet the standard input, for a helper that is about to be executed. Sets errno. */
int fetcher_pass_packet(const struct packet *start);
