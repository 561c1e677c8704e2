/* Looks after the disk under the sandboxes, off the loop: removes old sandboxes and unused images,
 * and makes room as agent/core/disk_reclaim.h decides. */
#pragma once

#include "agent/core/node.h"
#include "agent/host/gc_settings.h"
#include "common/base/disk.h"

struct event_base;
struct janitor;

struct janitor_handlers {
    struct node *(*feed)(void *context); /* returns the core, for an input */
    /* Names who or what takes up a disk that stays full. `holder` is NULL if the disk does not. */
    void (*on_holder)(void *context, const char *holder);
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
