/* The shim's dealings with a run that is in a container.
 *
 * The shim's child becomes mezzo-container, which has podman make the container, and ends as the
 * task does. Podman's monitor is the shim's descendant as well, and beneath that is the container's
 * first process, mezzo-init. Only that one's descendants are the task. */
#pragma once

#include "agent/runtime/run_file.h"

/* In the shim's child, as root. Returns only if it fails. */
int container_exec_helper(const struct packet *start, int report_fd, struct error *err);
/* In the shim: the pid of mezzo-init while that lives; otherwise 0. */
pid_t container_init_pid(int run_fd);
/* Waits for the removal of the run's container, if it has one. The agent tries again if that fails.
 */
void container_clean_up(const char *run_id);

/* A probe's way into the container. */
struct container_entry {
    int init;        /* a pidfd */
    bool is_command; /* otherwise it needs just the network */
    int directory;
    struct buf environment; /* the image's */
};

/* In the probe's parent, before the fork. */
int container_entry_open(struct container_entry *container, const struct run_facts *facts,
                         bool is_command, struct error *err);
/* In the probe: before it becomes the user, and after. */
int container_enter_namespaces(const struct container_entry *container, struct error *err);
int container_enter_directory(const struct container_entry *container, struct error *err);
