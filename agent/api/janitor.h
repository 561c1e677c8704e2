/* Looks after the disk under the sandboxes, off the loop: removes old ones and unused images,
 * and measures those of runs that have a limit. */
#pragma once

#include "agent/core/node.h"

struct event_base;
struct janitor;

struct janitor_settings {
    const char *work_dir;
    const char *podman; /* NULL if there is none */
    int64_t gc_delay_ms;
    double headroom;
    int64_t gc_interval_ms;
    bool enforces_disk;
    int64_t measure_interval_ms;
};

/* Since the agent started. */
struct janitor_counts {
    uint64_t removals;
    uint64_t failures;
};

/* Borrows `settings`. `feed` gives the core, for an input. */
struct janitor *janitor_create(struct event_base *base, const struct janitor_settings *settings,
                               struct node *(*feed)(void *context), void *context);
void janitor_destroy(struct janitor *janitor); /* accepts NULL */
/* The disk is full: collects now. */
void janitor_hurry(struct janitor *janitor);
struct janitor_counts janitor_counts(const struct janitor *janitor);
/* How long an unused sandbox is kept, with the disk as full as it is. Blocks. */
int64_t sandbox_lifetime_ms(const struct janitor_settings *settings);
