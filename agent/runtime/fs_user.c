#include "agent/runtime/fs_user.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/alloc.h"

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
    return sandbox;
}

void fs_user_leave_sandbox(int *sandbox)
{
    int problem = errno;
    if (*sandbox >= 0)
        act_as(geteuid(), getegid());
    close_if_open(sandbox);
    errno = problem;
}

int fs_user_open_file(int sandbox, const char *name, int flags)
{
    int fd = openat(sandbox, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = ELOOP;
    return -1;
}
