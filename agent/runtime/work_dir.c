#include "agent/runtime/work_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/image_store.h"
#include "agent/runtime/spool_format.h"

enum { PRIVATE = 0700, PASSABLE = 0711 };

static const struct directory {
    const char *name;
    mode_t mode;
    bool is_required; /* the others are made by whatever first uses them */
} directories[] = {
    { RUNS_DIRECTORY, PRIVATE, true },
    { SANDBOXES_DIRECTORY, PASSABLE, true },
    { SPOOL_DIRECTORY, PRIVATE, true },
    { CREDENTIALS_DIRECTORY, PASSABLE, true },
    { "tls", PRIVATE, false },
    { CONTAINERS_DIRECTORY, PRIVATE, false },
    { IMAGES_DIRECTORY, PRIVATE, false },
    { LOANS_DIRECTORY, PRIVATE, false },
    { "cache", PASSABLE, false },
    { "volumes", PASSABLE, false },
    { "volumes/roles", PASSABLE, false },
    { NAMED_VOLUMES_DIRECTORY, PASSABLE, false },
};

/* This is `chattr +T`, a hint that only ext2 to ext4 take. Each task creates and deletes an inode
 * in runs/, spool/ and credentials/. Without a journal, ext4 searches past all the recently deleted
 * inodes of a block group whenever it creates one there, so these must not share a group with each
 * other or with the sandboxes. */
void work_dir_spread_out(const char *work_dir)
{
    AUTO_CLOSE int fd = open(work_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags = 0;
    if (fd < 0 || ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 || (flags & FS_TOPDIR_FL))
        return;
    flags |= FS_TOPDIR_FL;
    ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

/* An operator may let users list a directory that they pass through. */
static int correct(const char *path, const struct stat *status, mode_t mode)
{
    mode_t optional = mode == PASSABLE ? S_IRGRP | S_IROTH : 0;
    if (status->st_uid != geteuid() && chown(path, geteuid(), getegid()) < 0)
        return -1;
    return (status->st_mode & ACCESSPERMS & ~optional) == mode ? 0 : chmod(path, mode);
}

static int provide(const char *path, mode_t mode)
{
    struct stat status;
    bool is_there = stat(path, &status) == 0;
    if (is_there && !S_ISDIR(status.st_mode)) {
        AUTO_FREE char *aside = xasprintf("%s.misplaced", path);
        if (rename(path, aside) < 0)
            return -1;
        is_there = false;
    }
    if (!is_there && ((mkdir(path, mode) < 0 && errno != EEXIST) || stat(path, &status) < 0))
        return -1;
    return correct(path, &status, mode) < 0 ? -1 : access(path, W_OK);
}

int work_dir_repair(const char *work_dir, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        const struct directory *directory = &directories[i];
        AUTO_FREE char *path = xasprintf("%s/%s", work_dir, directory->name);
        struct stat status;
        if (!directory->is_required) {
            if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
                correct(path, &status, directory->mode);
        } else if (provide(path, directory->mode) < 0 && errno != ENOSPC && result == 0) {
            result = error_sys(err, errno, "use the directory %s", path);
        }
    }
    return result;
}

/* The entry is in a directory of ours, so its user cannot swap it for a link. */
int work_dir_make_sandbox_private(int directory, const char *path)
{
    struct stat status;
    if (fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    if (!(status.st_mode & (S_IRWXG | S_IRWXO)))
        return 0;
    return fchmodat(directory, path, status.st_mode & S_IRWXU, 0);
}

void work_dir_make_sandboxes_private(const char *work_dir)
{
    AUTO_FREE char *path = xasprintf("%s/%s", work_dir, SANDBOXES_DIRECTORY);
    DIR *sandboxes = opendir(path);
    if (!sandboxes)
        return;
    for (const struct dirent *entry; (entry = readdir(sandboxes)) != NULL;) {
        if (*entry->d_name != '.')
            work_dir_make_sandbox_private(dirfd(sandboxes), entry->d_name);
    }
    closedir(sandboxes);
}
