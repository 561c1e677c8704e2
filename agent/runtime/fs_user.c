#include "agent/runtime/fs_user.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "common/base/alloc.h"

/* Only root can read or set it. */
#define OWNERS_ATTRIBUTE "trusted.mezzo.owners"

static _Thread_local int entered_sandbox = -1;

/* The change must affect this thread alone, which is why the groups are dropped by a raw system
 * call. */
static bool act_as(uid_t uid, gid_t gid)
{
    if (geteuid() != 0)
        return true;
    syscall(SYS_setgroups, 0, NULL);
    setfsgid(gid);
    setfsuid(uid);
    errno = EPERM;
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

int fs_user_enter_sandbox(const char *path)
{
    int sandbox = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (sandbox >= 0 && (fstat(sandbox, &status) < 0 || !act_as(status.st_uid, status.st_gid)))
        fs_user_leave_sandbox(&sandbox);
    entered_sandbox = sandbox;
    return sandbox;
}

void fs_user_leave_sandbox(int *sandbox)
{
    int problem = errno;
    if (*sandbox >= 0) {
        act_as(geteuid(), getegid());
        entered_sandbox = -1;
    }
    close_if_open(sandbox);
    errno = problem;
}

int fs_user_open_file(int sandbox, const char *name, int flags)
{
    int fd = fs_user_open(sandbox, name, flags | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = ELOOP;
    return -1;
}

/* ---- Other owners */

/* The tasks of a group share a sandbox, which keeps the widest of their ranges. */
int fs_user_record_owners(int sandbox, const struct sandbox_owners *owners)
{
    AUTO_FREE char *path = descriptor_path(sandbox);
    struct sandbox_owners present;
    if (fs_user_read_owners(sandbox, &present) && present.count >= owners->count)
        return 0;
    return setxattr(path, OWNERS_ATTRIBUTE, owners, sizeof(*owners), 0);
}

bool fs_user_read_owners(int sandbox, struct sandbox_owners *owners)
{
    AUTO_FREE char *path = descriptor_path(sandbox);
    return getxattr(path, OWNERS_ATTRIBUTE, owners, sizeof(*owners)) == sizeof(*owners);
}

bool fs_user_owners_include(const struct sandbox_owners *owners, uid_t uid)
{
    return uid == owners->user || (uid >= owners->first && uid - owners->first < owners->count);
}

/* The file is opened through the descriptor that was judged, so a swap gains the user nothing. */
static int open_if_owned(const struct sandbox_owners *owners, int directory, const char *name,
                         int flags)
{
    struct stat status;
    if (fstat(directory, &status) < 0 || !fs_user_owners_include(owners, status.st_uid))
        return -1;
    int found = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0 || (flags & O_PATH))
        return found;
    AUTO_FREE char *path = descriptor_path(found);
    bool may_open = fstat(found, &status) == 0 && fs_user_owners_include(owners, status.st_uid) &&
                    (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    int fd = may_open ? open(path, (flags & ~O_CREAT) | O_CLOEXEC) : -1;
    close(found);
    errno = EACCES;
    return fd;
}

int fs_user_open(int directory, const char *name, int flags)
{
    struct sandbox_owners owners;
    int fd = openat(directory, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EACCES)
        return fd;
    if (!fs_user_read_owners(entered_sandbox, &owners)) {
        errno = EACCES;
        return -1;
    }
    uid_t user = (uid_t)setfsuid(geteuid());
    fd = open_if_owned(&owners, directory, name, flags);
    int problem = errno;
    setfsuid(user);
    errno = problem;
    return fd;
}

int fs_user_stat(int directory, const char *name, struct stat *status)
{
    int result = fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW);
    if (result == 0 || errno != EACCES)
        return result;
    AUTO_CLOSE int found = fs_user_open(directory, name, O_PATH);
    return found < 0 ? -1 : fstat(found, status);
}
