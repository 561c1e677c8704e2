/* Looks after the disk under the sandboxes, off the loop: removes old ones, and measures those of
 * runs that have a limit. */
#pragma once

#include "agent/core/node.h"

struct event_base;
struct janitor;

struct janitor_settings {
    const char *work_dir;
    int64_t gc_delay_ms;
    double headroom;
    int64_t gc_interval_ms;
    bool enforces_disk;
    int64_t measure_interval_ms;
};

/* Borrows `settings`. `feed` gives the core, for an input. */
struct janitor *janitor_create(struct event_base *base, const struct janitor_settings *settings,
                               struct node *(*feed)(void *context), void *context);
void janitor_destroy(struct janitor *janitor); /* accepts NULL */
/* The disk is full: collects now. */
void janitor_hurry(struct janitor *janitor);
