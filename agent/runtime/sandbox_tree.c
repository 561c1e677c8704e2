#include "agent/runtime/sandbox_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "agent/runtime/fs_user.h"
#include "common/base/text.h"

/* Each level costs a descriptor. What lies deeper is moved to the top, and removed from there. */
enum { MAX_DEPTH = 64 };

struct walk {
    int top;
    dev_t device;
    const atomic_bool *stop;
    const char *kept;                    /* an entry of the top directory that stays; may be NULL */
    const struct sandbox_owners *owners; /* whose directories may be entered; NULL for anyone's */
    bool has_moved;
    int problem;
};

static void walk_directory(struct walk *walk, int parent, const char *name, int depth);

static void enter(struct walk *walk, int parent, const char *name, const struct stat *status,
                  int depth)
{
    /* Some tools leave directories that even their owner cannot write to. Root needs no such help.
     */
    if (!walk->owners && (status->st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 && !walk->problem)
        walk->problem = errno;
    if (depth < MAX_DEPTH) {
        walk_directory(walk, parent, name, depth + 1);
    } else {
        AUTO_FREE char *lifted = xasprintf(".deep-%ju", (uintmax_t)status->st_ino);
        if (renameat(parent, name, walk->top, lifted) == 0)
            walk->has_moved = true;
    }
}

static void remove_entry(struct walk *walk, int parent, const char *name, int depth)
{
    struct stat status;
    if (text_equal(name, ".") || text_equal(name, "..") ||
        (!depth && text_equal(name, walk->kept)) ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool is_directory = S_ISDIR(status.st_mode);
    if (is_directory && status.st_dev == walk->device)
        enter(walk, parent, name, &status, depth);
    if (unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT &&
        !walk->problem)
        walk->problem = errno;
}

static bool may_enter(const struct walk *walk, int directory)
{
    struct stat status;
    return !walk->owners ||
           (fstat(directory, &status) == 0 && fs_user_owners_include(walk->owners, status.st_uid));
}

static void walk_directory(struct walk *walk, int parent, const char *name, int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 || !may_enter(walk, fd) ? NULL : fdopendir(fd);
    if (!directory) {
        close_if_open(&fd);
        return;
    }
    for (const struct dirent *entry; !*walk->stop && (entry = readdir(directory)) != NULL;)
        remove_entry(walk, fd, entry->d_name, depth);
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

static void walk_as_user(struct walk *walk, const char *path)
{
    struct stat status;
    AUTO_LEAVE_SANDBOX int sandbox = fs_user_enter_sandbox(path);
    AUTO_FREE char *self = descriptor_path(sandbox);
    if (sandbox >= 0 && fstat(sandbox, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(self, S_IRWXU);
    walk->problem = sandbox < 0 ? errno : 0;
    walk_tree(walk, sandbox);
}

/* What a container's root gave to other owners takes the agent's rights. */
static void walk_sandbox(struct walk *walk, const char *path)
{
    struct sandbox_owners owners;
    walk_as_user(walk, path);
    AUTO_CLOSE int sandbox =
        walk->problem ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (sandbox < 0 || !fs_user_read_owners(sandbox, &owners))
        return;
    walk->owners = &owners;
    walk_tree(walk, sandbox);
    walk->owners = NULL;
}

bool sandbox_tree_empty(const char *path, const atomic_bool *stop)
{
    struct walk walk = { .stop = stop };
    walk_sandbox(&walk, path);
    return !walk.problem && !*stop;
}

int sandbox_tree_remove(const char *path, const atomic_bool *stop, struct error *err)
{
    struct walk walk = { .stop = stop };
    walk_sandbox(&walk, path);
    if (remove(path) == 0 || errno == ENOENT)
        return 0;
    return error_sys(err, walk.problem ? walk.problem : errno, "remove %s", path);
}

int sandbox_tree_empty_directory(int top, const char *kept, const atomic_bool *stop)
{
    struct walk walk = { .stop = stop, .kept = kept };
    walk_tree(&walk, top);
    errno = *stop ? EINTR : walk.problem;
    return errno ? -1 : 0;
}
