/* One round of the sandbox GC: it measures, asks agent/core/disk_reclaim.h for a plan, and removes.
 * Kills are left to the caller. gc_round_expire and gc_round_make_room block. */
#pragma once

#include "agent/core/disk_reclaim.h"
#include "agent/host/disk_inventory.h"
#include "common/base/disk.h"

enum disk_unit { IN_BYTES, IN_INODES, DISK_UNITS };

struct disk_kill {
    const char *run_id;
    const char *cause;
};

/* What lasts from one round to the next. Start with `settings` and `stop`, and the rest zeroed. */
struct gc_state {
    const struct sandbox_gc_settings *settings;
    const atomic_bool *stop;
    struct disk_inventory inventory;
    struct arena stuck_arena;
    struct map stuck; /* the paths that could not be removed or trimmed */
};

/* The caller fills in `runs` and `killed`, and the round fills in the rest. */
struct gc_round {
    struct arena arena;
    struct run_disks runs;
    struct map killed; /* the ids of runs whose sandboxes go once they have ended */

    struct sandbox_gc_counts counts;
    bool has_progressed;
    struct disk_kill *kills;
    size_t kill_count;
    const char *holder;     /* NULL unless the disk stays full */
    struct disk_space disk; /* what the last decision was based on */
};

struct room gc_round_room(const struct sandbox_gc_settings *settings, struct disk_space disk,
                          enum disk_unit unit);
bool gc_round_is_needed(const struct sandbox_gc_settings *settings, struct disk_space disk);
/* Removes what has outlived gc_policy_lifetime_ms, and containers that were left behind. */
void gc_round_expire(struct gc_state *state, struct gc_round *round);
void gc_round_make_room(struct gc_state *state, struct gc_round *round);
void gc_state_free(struct gc_state *state);
