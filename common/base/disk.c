#include "common/base/disk.h"

#include <sys/statvfs.h>

#include "common/base/units.h"

enum { RESERVED_PART = 50, MAX_RESERVED_INODES = 10000 };

struct disk_space disk_space_of(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || !disk.f_blocks)
        return (struct disk_space){ 0 };
    double used = (double)(disk.f_blocks - disk.f_bfree);
    double inode_share = disk.f_files ? 1 - (double)disk.f_favail / (double)disk.f_files : 0;
    return (struct disk_space){
        .size = (int64_t)(disk.f_blocks * disk.f_frsize),
        .free = (int64_t)(disk.f_bavail * disk.f_frsize),
        .used_share = MAX(used / MAX(used + (double)disk.f_bavail, 1.0), inode_share),
        .inodes = (int64_t)MIN(disk.f_files, (fsfilcnt_t)INT64_MAX / 2),
        .free_inodes = (int64_t)MIN(disk.f_favail, (fsfilcnt_t)INT64_MAX / 2),
    };
}

int64_t disk_reserve(struct disk_space disk, int64_t min_free)
{
    return MAX(MIN(disk.size / RESERVED_PART, (int64_t)GIB), min_free);
}

int64_t disk_inode_reserve(struct disk_space disk)
{
    return MIN((disk.inodes + RESERVED_PART - 1) / RESERVED_PART, (int64_t)MAX_RESERVED_INODES);
}

bool disk_is_full(struct disk_space disk, int64_t min_free)
{
    return disk.size && (disk.free < disk_reserve(disk, min_free) ||
                         disk.free_inodes < disk_inode_reserve(disk));
}

int64_t file_time_ms(struct timespec time)
{
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}
