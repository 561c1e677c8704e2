/* Looks after the disk under the sandboxes, off the loop: removes old sandboxes and unused images,
 * and makes room as agent/core/disk_reclaim.h decides. */
#pragma once

#include "agent/core/node.h"
#include "common/base/disk.h"

struct event_base;
struct janitor;

struct janitor_settings {
    const AgentInfo *agent;
    const char *work_dir;
    const char *cache_dir;
    const char *podman; /* NULL if there is none */
    int64_t gc_delay_ms;
    double headroom;
    int64_t min_free_disk;
    int64_t gc_interval_ms;
    bool enforces_disk;
    int64_t measure_interval_ms;
};

struct janitor_handlers {
    struct node *(*feed)(void *context); /* returns the core, for an input */
    /* Names who or what takes up a disk that stays full. `holder` is NULL if the disk does not. */
    void (*on_holder)(void *context, const char *holder);
};

/* Counts since the agent started. */
struct janitor_counts {
    uint64_t removals;
    uint64_t failures;
};

/* Borrows `settings` and `handlers`. */
struct janitor *janitor_create(struct event_base *base, const struct janitor_settings *settings,
                               const struct janitor_handlers *handlers, void *context);
void janitor_destroy(struct janitor *gc); /* accepts NULL */
/* Starts to make room if that is needed and could now succeed. Call it often. */
void janitor_note_space(struct janitor *gc, struct disk_space disk);
/* Call this for the end of every run. */
void janitor_note_end(struct janitor *gc, const char *run_id, bool was_killed);
struct janitor_counts janitor_counts(const struct janitor *gc);
/* Returns how long an unused sandbox is kept unless its room is needed, with the disk as full as it
 * is now. Blocks. */
int64_t sandbox_gc_lifetime_ms(const struct janitor_settings *settings);
