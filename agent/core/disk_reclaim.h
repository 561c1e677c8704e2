/* Decides what is deleted or killed when the agent's disk is short of room. It neither measures nor
 * removes.
 *
 * Caches and what is over a day old go first. Then the user who is furthest over their request
 * gives up the rotated logs of finished tasks, finished sandboxes, the rotated logs of running
 * tasks and, once writes are about to fail, running tasks. Until then no other user loses anything.
 *
 * One plan is about bytes or about inodes, and all of its amounts are in that unit. */
#pragma once

#include "common/base/arena.h"

enum { FRESH_MS = 24 * 60 * 60 * 1000 };

enum holding_kind {
    HOLDING_CACHE,    /* can be fetched again, and counts against nobody */
    HOLDING_FINISHED, /* a sandbox */
    HOLDING_RUNNING,  /* a sandbox, and the unlinked files that its task has open */
    HOLDING_KEPT      /* counts against its user, but is never deleted */
};

struct holding {
    enum holding_kind kind;
    uint32_t user;
    int64_t amount;
    int64_t logs;      /* the part of the amount that is in rotated logs */
    int64_t open_logs; /* the part that is in stdout and stderr themselves */
    int64_t request;
    int64_t age_ms;
    bool logs_are_copies; /* a client receives the same output */
    bool was_killed;      /* by an earlier plan */
};

struct room {
    int64_t size;
    int64_t free;
    int64_t reserve;  /* with less free, writes are about to fail */
    int64_t headroom; /* what should be free */
};

enum disk_reclaim_action { RECLAIM_REMOVE, RECLAIM_TRIM, RECLAIM_KILL };

struct disk_reclaim_step {
    enum disk_reclaim_action action;
    size_t holding;
    int64_t until_free; /* the step is needless once this much is free */
    int64_t user_amount;
    int64_t user_request;
};

struct disk_reclaim_plan {
    struct disk_reclaim_step *steps;
    size_t count;
};

/* Returns the least amount for which it is worth deleting a user's fresh results or killing
 * tasks. */
int64_t disk_reclaim_least_gain(struct room room);
bool disk_reclaim_is_needed(struct room room);
struct disk_reclaim_plan disk_reclaim_plan(struct room room, const struct holding *holdings,
                                           size_t count, struct arena *arena);
