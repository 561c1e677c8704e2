/* The shim's dealings with a run that is in a container.
 *
 * The shim's child becomes mezzo-container, which has podman make the container, and ends as the
 * task does. Podman's monitor is the shim's descendant as well, and beneath that is the container's
 * first process, mezzo-init. Only that one's descendants are the task. */
#pragma once

#include "agent/runtime/run_file.h"
#include "common/base/users.h"

/* Executes mezzo-container in the shim's child, which is still root. Returns only if that fails. */
int container_exec_helper(const struct packet *start, int report_fd, struct error *err);
/* Returns the pid of mezzo-init while that lives, and otherwise 0. Only the shim may call it. */
pid_t container_init_pid(int run_fd);
/* Waits for the removal of the run's container, if it has one. The agent tries again if that fails.
 */
void container_clean_up(const char *run_id);

/* What a probe needs in order to enter the container's namespaces. */
struct container_entry {
    int init;        /* a pidfd */
    bool is_command; /* otherwise it needs just the network */
    int directory;
    /* A command is root wherever the task is, and has that root's capabilities. */
    bool is_host_root;
    int user_namespace; /* -1 unless the task is root of one */
    uint64_t capabilities;
    struct buf environment; /* the image's */
};

/* The probe's parent calls this before the fork. */
int container_entry_open(struct container_entry *container, const struct run_facts *facts,
                         bool is_command, struct error *err);
/* Returns the account that the probe is to have. `container` may be NULL. */
const struct user_account *container_probe_account(const struct container_entry *container,
                                                   const struct user_account *user);
/* The probe calls this before it becomes the user. */
int container_enter_namespaces(const struct container_entry *container, struct error *err);
/* The probe calls this after it has become the user. It enters the user namespace too. */
int container_enter_directory(const struct container_entry *container, struct error *err);
