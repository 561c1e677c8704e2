/* How full a file system is, and the levels at which an agent and its shims act on that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_space {
    int64_t size;      /* bytes; 0 if the file system does not say */
    int64_t free;      /* bytes that an ordinary user may still write */
    double used_share; /* of blocks or of inodes, whichever is the larger */
    bool lacks_inodes;
};

/* Blocks. All zero if `path` cannot be examined. */
struct disk_space disk_space_of(const char *path);

/* With less than this free, writes are about to fail: shims hold bulk output back, and the agent
 * may kill a task to make room. `min_free` is the agent's --min_free_disk. */
int64_t disk_reserve(struct disk_space disk, int64_t min_free);
bool disk_is_full(struct disk_space disk, int64_t min_free);
