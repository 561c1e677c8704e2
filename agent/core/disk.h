/* The part of the agent's core that those who watch the disk use. See node.h. */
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
    int64_t limit;   /* the same, with its group's for a pod; 0 for none */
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

/* Every run that has not ended. One that has may go before its end is stored, which on a full disk
 * is the only way to store it. */
struct run_disks node_list_disks(const struct node *node, const char *work_dir, struct instant now,
                                 struct arena *arena);
/* Zeroed if it has ended. */
struct run_disk node_disk_of_run(const struct node *node, const char *run_id, const char *work_dir,
                                 struct instant now, struct arena *arena);
/* Its sandbox has been found to hold so many bytes. */
void node_run_uses_disk(struct node *node, const char *run_id, int64_t used, struct instant now);
/* Kills it at once or, for a task in a custom executor, that. `cause` begins with "because". */
void node_kill_for_disk(struct node *node, const char *run_id, const char *cause,
                        struct instant now);
/* Asks the supervisor again about a run that it has put off starting. */
void node_retry_start(struct node *node, const char *run_id);
