/* Runs mezzo-fetch for the shim's child, in two steps: before and after that becomes the user. */
#pragma once

#include "agent/runtime/account.h"
#include "agent/runtime/cgroup.h"

/* Descriptors, because the user may not be able to reach these by their paths. */
struct fetcher {
    int program; /* -1 if there is nothing to fetch */
    int cache;   /* the user's own; -1 if there is none */
    struct cgroup_procs procs;
};

/* For the shim. The first makes the fetcher's cgroup, with the task's limits and more memory. The
 * second, after a failure, says in `failure` if that was too little. */
int fetcher_confine(const struct cgroup *cgroup, const struct packet *start, struct error *err);
bool fetcher_ran_out_of_memory(const struct cgroup *cgroup, const struct packet *start,
                               const char *doing, struct error *failure);

int fetcher_prepare(struct fetcher *fetcher, const struct packet *start,
                    const struct user_account *user, struct error *err);
int fetcher_run(const struct fetcher *fetcher, const struct packet *start, int report_fd,
                struct error *err);
/* Makes it the standard input, for a helper that is about to be executed. Sets errno. */
int pass_packet(const struct packet *start);
