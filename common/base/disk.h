/* Measures how full a file system is, and sets the levels at which an agent and its shims act on
 * that. It keeps no state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct disk_space {
    int64_t size;      /* bytes; 0 if the file system does not say */
    int64_t free;      /* bytes that an ordinary user may still write */
    double used_share; /* of blocks or of inodes, whichever is the larger */
    int64_t inodes;    /* 0 if the file system has no fixed number */
    int64_t free_inodes;
};

/* Blocks on the disk. Returns all zeros if `path` cannot be examined. */
struct disk_space disk_space_of(const char *path);

/* Returns the bytes to keep free. With less, writes are about to fail: shims hold bulk output back,
 * and the agent may kill a task to make room. `min_free` is the agent's --min_free_disk. */
int64_t disk_reserve(struct disk_space disk, int64_t min_free);
int64_t disk_inode_reserve(struct disk_space disk);
bool disk_is_full(struct disk_space disk, int64_t min_free);

/* The kernel stamps files from a clock that lags by up to a tick. */
enum { FILE_CLOCK_LAG_MS = 10 };

/* Converts one of a file's times to milliseconds on the wall clock. */
int64_t file_time_ms(struct timespec time);
