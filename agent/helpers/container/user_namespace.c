#include "agent/helpers/container/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/container/owner_walk.h"
#include "agent/runtime/descriptor.h"
#include "agent/runtime/kernel_file.h"
#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"

/* The kernel takes a map of less than a page. */
enum { MAX_MAP_LENGTH = 4000, MAX_ACCOUNT_LINE = 256 };

/* ---- The namespace */

/* The process keeps root's capabilities, since a host may deny namespaces to ordinary users. It
 * sends 0 or an errno, and lives until its parent closes the link. */
static _Noreturn void hold_namespace(const struct container_context *context, int link)
{
    bool is_made = prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 &&
                   setegid(context->user.gid) == 0 && seteuid(context->user.uid) == 0 &&
                   prctl(PR_SET_DUMPABLE, 0) == 0 && unshare(CLONE_NEWUSER) == 0;
    int problem = is_made ? 0 : errno;
    write_all(link, &problem, sizeof(problem));
    _exit(read(link, &problem, sizeof(problem)) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool is_mapped_already(const struct container_context *context, size_t index)
{
    const gid_t *groups = context->user.groups;
    for (size_t i = 0; i < index; i++) {
        if (groups[i] == groups[index])
            return true;
    }
    return groups[index] == context->user.gid ||
           id_is_subordinate(&context->ids.groups, groups[index]);
}

/* The user's other groups follow the subordinate ones, so that root can chown files in a team's
 * directory. A group that does not fit still gives its access. */
static int write_maps(const struct container_context *context, const char *process)
{
    const struct id_map *users = &context->ids.users;
    const struct id_map *groups = &context->ids.groups;
    AUTO_BUF struct buf others = { 0 };
    for (size_t i = 0; i < context->user.group_count && others.length < MAX_MAP_LENGTH; i++) {
        if (!is_mapped_already(context, i))
            buf_printf(&others, "%zu %u 1\n", groups->count + 1 + i, context->user.groups[i]);
    }
    if (kernel_file_write(process, "uid_map", "0 %u 1\n1 %u %u\n", users->own, users->first,
                          users->count) < 0)
        return -1;
    return kernel_file_write(process, "gid_map", "0 %u 1\n1 %u %u\n%s", groups->own, groups->first,
                             groups->count, buf_text(&others));
}

static int open_namespace(const struct container_context *context, pid_t holder, int link,
                          struct error *err)
{
    AUTO_FREE char *process = xasprintf("/proc/%d", holder);
    int problem = ESRCH;
    if (read(link, &problem, sizeof(problem)) < 0)
        problem = errno;
    if (problem == ENOSPC)
        return error_set(err, "root in an image needs a user namespace, and this node allows no "
                              "more; the operator can raise the sysctl user.max_user_namespaces");
    if (problem)
        return error_sys(err, problem, "make a user namespace");
    int fd = write_maps(context, process) < 0 ? -1 : kernel_file_open(process, "ns/user", O_RDONLY);
    return fd < 0 ? error_sys(err, errno, "give its user namespace the subordinate ids") : fd;
}

int user_namespace_make(const struct container_context *context, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_sys(err, errno, "create a socket");
    pid_t holder = fork();
    if (holder == 0) {
        close(ends[0]);
        hold_namespace(context, ends[1]);
    }
    close(ends[1]);
    int fd = holder < 0 ? error_sys(err, errno, "create a process")
                        : open_namespace(context, holder, ends[0], err);
    close(ends[0]);
    if (holder > 0)
        waitpid(holder, NULL, 0);
    return fd;
}

/* ---- The image's files */

/* Podman has added an entry for the user's id on the host, and named it by that number. In the
 * namespace the id is free, and a job may want it for an account of its own. */
static void remove_podman_entry(const char *path, unsigned id)
{
    AUTO_CLOSE int fd = descriptor_open(AT_FDCWD, path, O_RDWR | O_NONBLOCK,
                                        RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS);
    AUTO_FREE char *name = xasprintf("%u:", id);
    char tail[MAX_ACCOUNT_LINE] = "";
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    off_t from = MAX(size - MAX_ACCOUNT_LINE, 0);
    /* The last byte is left out, since it ends the line. */
    if (size <= 1 || pread(fd, tail, (size_t)(size - from - 1), from) < 0)
        return;
    const char *newline = strrchr(tail, '\n');
    const char *line = newline ? newline + 1 : tail;
    if (text_starts_with(line, name) && ftruncate(fd, from + (line - tail)) < 0)
        context_report_progress(false, "leaving podman's entry in %s", path);
}

struct shift {
    const struct id_maps *ids;
    struct arena arena;
    struct map done; /* the files with several names, which must be shifted only once */
};

static char *identity(struct shift *shift, const struct stat *status)
{
    return arena_printf(&shift->arena, "%ju:%ju", (uintmax_t)status->st_dev,
                        (uintmax_t)status->st_ino);
}

static bool wants_all(const struct statx *status, void *argument)
{
    (void)status;
    (void)argument;
    return true;
}

static int shift_owner(int file, const struct statx *status, void *argument)
{
    struct shift *shift = argument;
    struct stat linked;
    bool has_other_names = !S_ISDIR(status->stx_mode) && status->stx_nlink > 1;
    if (has_other_names && fstat(file, &linked) == 0 &&
        map_get(&shift->done, identity(shift, &linked)))
        return 0;
    if (owner_change(file, id_on_host(&shift->ids->users, status->stx_uid, status->stx_uid),
                     id_on_host(&shift->ids->groups, status->stx_gid, status->stx_gid)) < 0)
        return -1;
    /* An overlay has now copied the file, and the copy is another inode. */
    if (has_other_names && fstat(file, &linked) == 0)
        map_put(&shift->done, identity(shift, &linked), shift);
    return 0;
}

int user_namespace_adapt_image(const struct container_context *context, struct error *err)
{
    struct shift shift = { .ids = &context->ids };
    struct owner_walk walk = { .wants = wants_all,
                               .change = shift_owner,
                               .argument = &shift,
                               .activity = "giving the image's files to its root" };
    AUTO_CLOSE int top = open("/", O_PATH | O_CLOEXEC);
    remove_podman_entry("/etc/passwd", context->user.uid);
    remove_podman_entry("/etc/group", context->user.gid);
    int result = owner_walk_run(&walk, top, err);
    map_free(&shift.done);
    arena_free(&shift.arena);
    return result < 0 ? error_wrap(err, "give the image's files to its root") : 0;
}
