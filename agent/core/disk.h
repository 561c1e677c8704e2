/* The core's inputs and queries about disks, for the sandbox GC and the disk quota. The rules of
 * node.h apply. */
#pragma once

#include "agent/core/node.h"

struct volume_use {
    const char *id;
    const char *path;
    int64_t size;
    bool can_overfill; /* false if it is read-only, or a MOUNT disk, which has its own limit */
};

struct run_disk {
    const char *run_id;
    int64_t request; /* for its sandbox */
    int64_t limit;   /* the request, with its tasks' for a default executor; 0 for none */
    int64_t began_ms;
    bool is_attached;
    struct volume_use *volumes;
    size_t volume_count;
};

struct run_disks {
    struct run_disk *items;
    size_t count;
    int64_t listed_ms; /* this and `began_ms` are on the wall clock */
};

/* Lists every run that has not ended. The sandbox of one that has ended may be deleted before its
 * end is stored, because on a full disk that is the only way to store it. */
struct run_disks node_list_disks(const struct node *node, const char *work_dir, struct instant now,
                                 struct arena *arena);
/* Returns a zeroed struct if the run has ended. */
struct run_disk node_disk_of_run(const struct node *node, const char *run_id, const char *work_dir,
                                 struct instant now, struct arena *arena);
/* Reports how many bytes the run's sandbox holds. The core kills a run that is over its limit. */
void node_run_uses_disk(struct node *node, const char *run_id, int64_t used, struct instant now);
/* Kills the run at once or, for a task in a custom executor, that executor. `cause` begins with
 * "because". */
void node_kill_for_disk(struct node *node, const char *run_id, const char *cause,
                        struct instant now);
/* Asks the supervisor again about a run that it has put off starting. */
void node_retry_start(struct node *node, const char *run_id);
