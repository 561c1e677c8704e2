#include "agent/helpers/shim/host_volumes.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "agent/runtime/kernel_file.h"
#include "agent/runtime/report.h"
#include "common/base/text.h"

struct host_volume {
    const char *from;
    const char *at;
    const char *how;
    int tree; /* a copy of the source's mounts, attached nowhere yet */
    bool is_directory;
};

struct mounting {
    const struct user_account *user;
    bool is_root; /* otherwise the agent is the user's own */
    struct host_volume *volumes;
    size_t count;
};

static int act_as_user(const struct mounting *mounting, struct error *err)
{
    const struct user_account *user = mounting->user;
    if (mounting->is_root && (setgroups(user->group_count, user->groups) < 0 ||
                              setegid(user->gid) < 0 || seteuid(user->uid) < 0))
        return error_sys(err, errno, "act as '%s'", user->name);
    return 0;
}

static int act_as_agent(const struct mounting *mounting, struct error *err)
{
    return mounting->is_root && seteuid(0) < 0 ? error_sys(err, errno, "act as root") : 0;
}

/* An agent that is not root may mount only in a user namespace, where it keeps its own ids. */
static int enter_user_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER) < 0 || kernel_file_write("/proc/self", "setgroups", "deny") < 0 ||
        kernel_file_write("/proc/self", "uid_map", "%u %u 1", uid, uid) < 0)
        return -1;
    return kernel_file_write("/proc/self", "gid_map", "%u %u 1", gid, gid);
}

static int enter_namespace(const struct mounting *mounting, struct error *err)
{
    if (!mounting->is_root && enter_user_namespace() < 0)
        return error_sys(err, errno,
                         "mount its volumes, which takes an agent run by root, or a kernel that "
                         "lets users make user namespaces");
    if (unshare(CLONE_NEWNS) < 0 ||
        syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_sys(err, errno, "make a mount namespace for its volumes");
    return 0;
}

/* Follows no link such as /proc/self/fd/N, which here would be the shim's. Only the try as a
 * directory makes an automounter act. */
static int open_place(const char *path)
{
    int fd = descriptor_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
    if (fd >= 0 || errno != ENOTDIR)
        return fd;
    return descriptor_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
}

/* Works like mkdir -p for a relative path. Returns -1 with errno set. */
static int open_or_make_place(const char *path, bool as_directory)
{
    int fd = open_place(path);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash = strchr(above, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(above, 0755) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    int result = as_directory ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
    return result < 0 && errno != EEXIST ? -1 : open_place(path);
}

static int blame(struct error *err)
{
    return err->sys == ENOSPC || err->sys == EIO ? -1 : report_task_fault(err);
}

static int copy_source(const struct mounting *mounting, struct host_volume *volume,
                       struct error *err)
{
    struct stat status;
    if (act_as_user(mounting, err) < 0)
        return -1;
    AUTO_CLOSE int source = strstr(volume->how, MOUNT_CREATE)
                                ? open_or_make_place(volume->from, true)
                                : open_place(volume->from);
    if (source < 0 || fstat(source, &status) < 0) {
        error_sys(err, errno, "open the volume %.400s as '%s'", volume->from, mounting->user->name);
        return blame(err);
    }
    if (act_as_agent(mounting, err) < 0)
        return -1;
    volume->is_directory = S_ISDIR(status.st_mode);
    unsigned whole = AT_RECURSIVE | AT_EMPTY_PATH;
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    volume->tree =
        (int)syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    if (volume->tree < 0 ||
        (strstr(volume->how, MOUNT_READ_ONLY) &&
         syscall(SYS_mount_setattr, volume->tree, "", whole, &read_only, sizeof(read_only)) < 0))
        return error_sys(err, errno, "prepare the volume %.400s%s", volume->from,
                         errno == ENOSYS ? ", which takes Linux 5.12" : "");
    return 0;
}

/* As in Mesos, nothing is made at an absolute path, since that would be on the host for all. */
static int open_mount_point(const struct mounting *mounting, const struct host_volume *volume,
                            struct error *err)
{
    bool is_absolute = *volume->at == '/';
    struct stat status;
    int point =
        is_absolute ? open_place(volume->at) : open_or_make_place(volume->at, volume->is_directory);
    if (point < 0 && is_absolute && errno == ENOENT)
        error_set(err,
                  "the mount point %.400s does not exist; without an image, an absolute "
                  "container_path must exist on the host, so create it or use a relative one",
                  volume->at);
    else if (point < 0 || fstat(point, &status) < 0)
        error_sys(err, errno, "make the mount point %.400s as '%s'", volume->at,
                  mounting->user->name);
    else if (S_ISDIR(status.st_mode) != volume->is_directory)
        error_set(err, "mount at %.400s: only one of it and its volume is a directory", volume->at);
    else
        return point;
    close_if_open(&point);
    return blame(err);
}

static int attach(const struct mounting *mounting, struct host_volume *volume, struct error *err)
{
    if (act_as_user(mounting, err) < 0)
        return -1;
    AUTO_CLOSE int point = open_mount_point(mounting, volume, err);
    if (point < 0 || act_as_agent(mounting, err) < 0)
        return -1;
    if (syscall(SYS_move_mount, volume->tree, "", point, "",
                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0) {
        error_sys(err, errno, "mount at %.400s", volume->at);
        return blame(err);
    }
    close_if_open(&volume->tree);
    return 0;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (const char *c = path; *c; c++) {
        if (*c != '/' && (c == path || c[-1] == '/'))
            depth++;
    }
    return depth;
}

/* Otherwise the order is the packet's, in which the texts lie. */
static int outermost_first(const void *a, const void *b)
{
    const char *x = ((const struct host_volume *)a)->at;
    const char *y = ((const struct host_volume *)b)->at;
    if (depth_of(x) != depth_of(y))
        return depth_of(x) < depth_of(y) ? -1 : 1;
    return (x > y) - (x < y);
}

int host_volumes_mount(const struct packet *start, const struct user_account *user,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mounting mounting = { .user = user, .is_root = geteuid() == 0 };
    for (const char *from = packet_first(start, KEY_MOUNT); from;
         from = packet_next(start, KEY_MOUNT, from)) {
        struct host_volume volume = { .from = from,
                                      .at = packet_next(start, KEY_MOUNT_AT, from),
                                      .how = packet_next(start, KEY_MOUNT_HOW, from) };
        ARENA_APPEND(&arena, mounting.volumes, mounting.count, volume);
    }
    if (!mounting.count)
        return 0;
    if (enter_namespace(&mounting, err) < 0)
        return -1;
    qsort(mounting.volumes, mounting.count, sizeof(struct host_volume), outermost_first);
    /* Every source is taken before any mount can hide it. */
    for (size_t i = 0; i < mounting.count; i++) {
        if (copy_source(&mounting, &mounting.volumes[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < mounting.count; i++) {
        if (attach(&mounting, &mounting.volumes[i], err) < 0)
            return -1;
    }
    return 0;
}
