#include "agent/api/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/shim/packet.h"

static const char *const names[OUTPUT_STREAMS] = { "stdout", "stderr" };

/* For this thread alone, which is why the groups are dropped by a raw system call. */
static bool act_as(uid_t uid, gid_t gid)
{
    if (geteuid() != 0)
        return true;
    syscall(SYS_setgroups, 0, NULL);
    setfsgid(gid);
    setfsuid(uid);
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

static int read_piece(int sandbox, const char *name, size_t max_bytes, struct output_piece *piece,
                      struct error *err)
{
    struct stat status;
    piece->fd = openat(sandbox, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (piece->fd < 0 && errno == ENOENT)
        return 0;
    if (piece->fd < 0 && errno != ELOOP)
        return error_sys(err, errno, "open the task's %s", name);
    if (piece->fd < 0 || fstat(piece->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(
            err, "the task's %s has been replaced by something that is not a plain file", name);
    uint64_t size = (uint64_t)status.st_size;
    if (piece->offset > size)
        piece->offset = 0;
    size_t wanted = (size_t)MIN(size - piece->offset, (uint64_t)max_bytes);
    ssize_t got =
        wanted ? pread(piece->fd, buf_extend(&piece->data, wanted), wanted, (off_t)piece->offset)
               : 0;
    if (got < 0)
        return error_sys(err, errno, "read the task's %s", name);
    buf_truncate(&piece->data, (size_t)got);
    piece->offset += (uint64_t)got;
    piece->more = piece->offset < size;
    return 0;
}

int sandbox_read_output(const char *work_dir, const char *run_id, size_t max_bytes,
                        struct output_piece pieces[OUTPUT_STREAMS], struct error *err)
{
    /* The sandbox's own entry is in a directory of ours, so its owner can be believed. */
    AUTO_FREE char *path = xasprintf("%s/%s/%s", work_dir, SANDBOXES_DIRECTORY, run_id);
    AUTO_CLOSE int sandbox = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (sandbox < 0 || fstat(sandbox, &status) < 0)
        return error_sys(err, errno, "open the sandbox %s", path);
    int result = act_as(status.st_uid, status.st_gid)
                     ? 0
                     : error_set(err, "cannot take on the rights of uid %u", status.st_uid);
    for (size_t i = 0; result == 0 && i < OUTPUT_STREAMS; i++)
        result = read_piece(sandbox, names[i], max_bytes, &pieces[i], err);
    act_as(geteuid(), getegid());
    return result;
}
