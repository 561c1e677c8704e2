/* Measures what a task keeps on disk, with the agent's rights, so that no mode and no depth hides
 * any of it. These functions block. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct disk_usage {
    int64_t bytes; /* on disk */
    int64_t inodes;
    int64_t log_bytes;      /* in rotated logs at the top */
    int64_t open_log_bytes; /* in stdout and stderr at the top */
    int64_t changed_bytes;  /* in files that have changed since the given time */
};

/* Follows no link, and enters no other file system. Gives up once *stop is set. */
struct disk_usage disk_usage_measure(const char *path, int64_t since_ms, const atomic_bool *stop);
/* Returns whether everything in the tree belongs to one of `users`. A directory of the agent's own
 * counts as nobody's, though what it holds may be somebody's. */
bool disk_usage_belongs_to(const char *path, const uid_t *users, size_t count,
                           const atomic_bool *stop);
/* Adds the files without a name that the run's processes have open or mapped on `device`. With
 * `only_sandbox`, it adds just those that were in the run's sandbox. */
void disk_usage_add_unlinked(struct disk_usage *size, const char *work_dir, const char *run_id,
                             dev_t device, bool only_sandbox);
