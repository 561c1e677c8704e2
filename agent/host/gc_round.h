/* One round of the janitor's work: it measures, asks agent/core/disk_reclaim.h, and removes. Kills
 * are left to the caller. These block. */
#pragma once

#include "agent/core/disk_reclaim.h"
#include "agent/host/disk_inventory.h"

enum disk_unit { IN_BYTES, IN_INODES, DISK_UNITS };

struct disk_kill {
    const char *run_id;
    const char *cause;
};

/* What lasts from one round to the next. Start with `settings` and `stop`, and the rest zeroed. */
struct clearing {
    const struct janitor_settings *settings;
    const atomic_bool *stop;
    struct inventory inventory;
    struct arena stuck_arena;
    struct map stuck; /* the paths that would not give way */
};

struct clearing_round {
    struct arena arena;
    struct run_disks runs;
    struct map killed; /* the ids of runs whose sandboxes go once they have ended */

    struct janitor_counts counts;
    bool has_progressed;
    struct disk_kill *kills;
    size_t kill_count;
    const char *holder;     /* NULL unless the disk stays full */
    struct disk_space disk; /* that the last decision rested on */
};

struct room clearing_room(const struct janitor_settings *settings, struct disk_space disk,
                          enum disk_unit unit);
bool clearing_is_needed(const struct janitor_settings *settings, struct disk_space disk);
/* Removes what has outlived sandbox_lifetime_ms. */
void clearing_expire(struct clearing *clearing, struct clearing_round *round);
void clearing_make_room(struct clearing *clearing, struct clearing_round *round);
void clearing_free(struct clearing *clearing);
