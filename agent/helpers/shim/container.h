/* The shim's dealings with a run that is in a container.
 *
 * The shim's child becomes mezzo-container, which has podman make the container, and ends as the
 * task does. Podman's monitor is the shim's descendant as well, and beneath that is the container's
 * first process, mezzo-init. Only that one's descendants are the task. */
#pragma once

#include "agent/runtime/run_file.h"

/* In the shim's child, as root. Returns only if it fails. */
int contained_hand_over(const struct packet *start, int report_fd, struct error *err);
/* In the shim: the pid of mezzo-init while that lives; otherwise 0. */
pid_t contained_init(int run_fd);
/* Waits for the removal of the run's container, if it has one. The agent tries again if that fails.
 */
void contained_remove(const char *run_id);

/* A probe's way into the container. */
struct visit {
    int init;        /* a pidfd */
    bool is_command; /* otherwise it needs just the network */
    int directory;
    struct buf environment; /* the image's */
};

/* In the probe's parent, before the fork. */
int visit_begin(struct visit *visit, const struct run_facts *facts, bool is_command,
                struct error *err);
/* In the probe: before it becomes the user, and after. */
int visit_enter(const struct visit *visit, struct error *err);
int visit_settle(const struct visit *visit, struct error *err);
