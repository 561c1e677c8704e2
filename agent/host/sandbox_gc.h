/* Removes sandboxes and unused images, on a worker thread. A sandbox goes when it has outlived
 * gc_policy_lifetime_ms (gc_policy.h), or earlier if the disk is short of room and
 * agent/core/disk_reclaim.h chooses it. */
#pragma once

#include "agent/core/node.h"
#include "agent/host/gc_policy.h"
#include "common/base/disk.h"

struct event_base;
struct sandbox_gc;

struct sandbox_gc_handlers {
    struct node *(*feed)(void *context); /* returns the core, for an input */
    /* Names who or what takes up a disk that stays full. `holder` is NULL if the disk does not. */
    void (*on_holder)(void *context, const char *holder);
};

/* Borrows `settings` and `handlers`. */
struct sandbox_gc *sandbox_gc_create(struct event_base *base,
                                     const struct sandbox_gc_settings *settings,
                                     const struct sandbox_gc_handlers *handlers, void *context);
void sandbox_gc_destroy(struct sandbox_gc *gc); /* accepts NULL */
/* Starts to make room if that is needed and could now succeed. Call it often. */
void sandbox_gc_note_space(struct sandbox_gc *gc, struct disk_space disk);
/* Call this for the end of every run. */
void sandbox_gc_note_end(struct sandbox_gc *gc, const char *run_id, bool was_killed);
struct sandbox_gc_counts sandbox_gc_counts(const struct sandbox_gc *gc);
