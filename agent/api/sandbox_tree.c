#include "agent/api/sandbox_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shim/owner.h"
#include "common/base/text.h"

/* Each level costs a descriptor. What lies deeper is moved to the top, and removed from there. */
enum { MAX_DEPTH = 64, BLOCK_SIZE = 512 };

struct walk {
    int top;
    dev_t device;
    const atomic_bool *stop;
    bool removes;
    const char *kept; /* at the top; may be NULL */
    int64_t bytes;
    bool has_moved;
    int problem;
};

static void walk_directory(struct walk *walk, int parent, const char *name, int depth);

static void enter(struct walk *walk, int parent, const char *name, const struct stat *status,
                  int depth)
{
    /* Some tools leave directories that even their owner cannot write to. */
    if (walk->removes && (status->st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 && !walk->problem)
        walk->problem = errno;
    if (depth < MAX_DEPTH) {
        walk_directory(walk, parent, name, depth + 1);
    } else if (walk->removes) {
        AUTO_FREE char *lifted = xasprintf(".deep-%ju", (uintmax_t)status->st_ino);
        walk->has_moved |= renameat(parent, name, walk->top, lifted) == 0;
    }
}

static void visit(struct walk *walk, int parent, const char *name, int depth)
{
    struct stat status;
    if (text_equal(name, ".") || text_equal(name, "..") ||
        (!depth && text_equal(name, walk->kept)) ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool is_directory = S_ISDIR(status.st_mode);
    /* A file with several names is counted once in all. */
    walk->bytes +=
        status.st_blocks * BLOCK_SIZE / (is_directory ? 1 : MAX((int64_t)status.st_nlink, 1));
    if (is_directory && status.st_dev == walk->device)
        enter(walk, parent, name, &status, depth);
    if (walk->removes && unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) < 0 &&
        errno != ENOENT && !walk->problem)
        walk->problem = errno;
}

static void walk_directory(struct walk *walk, int parent, const char *name, int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        close_if_open(&fd);
        return;
    }
    for (const struct dirent *entry; !*walk->stop && (entry = readdir(directory)) != NULL;)
        visit(walk, fd, entry->d_name, depth);
    closedir(directory);
}

static void walk_tree(struct walk *walk, int top)
{
    struct stat status;
    if (top < 0 || fstat(top, &status) < 0)
        return;
    walk->top = top;
    walk->device = status.st_dev;
    do {
        walk->has_moved = false;
        walk->problem = 0;
        walk_directory(walk, top, ".", 0);
    } while (walk->has_moved && !*walk->stop);
}

static void walk_sandbox(struct walk *walk, const char *path)
{
    AUTO_LEAVE int sandbox = sandbox_visit(path);
    walk_tree(walk, sandbox);
}

int64_t sandbox_measure(const char *path, const atomic_bool *stop)
{
    struct walk walk = { .stop = stop };
    walk_sandbox(&walk, path);
    return walk.bytes;
}

int sandbox_remove(const char *path, const atomic_bool *stop, struct error *err)
{
    struct walk walk = { .stop = stop, .removes = true };
    struct stat status;
    /* The entry itself is in a directory of ours. */
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    walk_sandbox(&walk, path);
    return remove(path) == 0 || errno == ENOENT
               ? 0
               : error_sys(err, walk.problem ? walk.problem : errno, "remove %s", path);
}

int tree_empty(int top, const char *kept, const atomic_bool *stop)
{
    struct walk walk = { .stop = stop, .removes = true, .kept = kept };
    walk_tree(&walk, top);
    errno = *stop ? EINTR : walk.problem;
    return errno ? -1 : 0;
}
