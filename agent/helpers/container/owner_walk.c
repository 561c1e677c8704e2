#include "agent/helpers/container/owner_walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/helpers/container/context.h"
#include "common/base/text.h"

/* Each level costs two descriptors. What lies deeper is left as it is. */
enum { MAX_DEPTH = 256, FILES_PER_REPORT = 4096 };

struct position {
    const struct owner_walk *walk;
    uint64_t mount;
    size_t files;
    bool has_failed;
    struct error *err;
};

static int look_at(int directory, const char *name, struct statx *status)
{
    return statx(directory, name,
                 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                 STATX_BASIC_STATS | STATX_MNT_ID, status);
}

static void note_failure(struct position *position, const char *name)
{
    if (!position->has_failed)
        error_sys(position->err, errno, "change the owner of %.255s", name);
    position->has_failed = true;
}

static void visit(struct position *position, int file, const char *name, int depth);

static void visit_entry(struct position *position, int parent, const char *name, int depth)
{
    const struct owner_walk *walk = position->walk;
    struct statx status;
    position->files++;
    /* The count is not shown, since it may include files that the user cannot list. */
    if (walk->activity && position->files % FILES_PER_REPORT == 0)
        context_report_progress(false, "%s", walk->activity);
    if (text_equal(name, ".") || text_equal(name, "..") || look_at(parent, name, &status) < 0 ||
        (!S_ISDIR(status.stx_mode) && !walk->wants(&status, walk->argument)))
        return;
    AUTO_CLOSE int file = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    visit(position, file, name, depth);
}

static void visit(struct position *position, int file, const char *name, int depth)
{
    const struct owner_walk *walk = position->walk;
    struct statx status;
    if (file < 0 || look_at(file, "", &status) < 0 || status.stx_mnt_id != position->mount)
        return;
    if (walk->wants(&status, walk->argument) && walk->change(file, &status, walk->argument) < 0)
        note_failure(position, name);
    if (!S_ISDIR(status.stx_mode) || depth == MAX_DEPTH ||
        (walk->enters && !walk->enters(file, &status, walk->argument)))
        return;
    int fd = openat(file, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        close_if_open(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;)
        visit_entry(position, fd, entry->d_name, depth + 1);
    closedir(directory);
}

int owner_walk_run(const struct owner_walk *walk, int top, struct error *err)
{
    struct statx status;
    if (look_at(top, "", &status) < 0)
        return error_sys(err, errno, "look at its top");
    struct position position = { .walk = walk, .mount = status.stx_mnt_id, .err = err };
    visit(&position, top, "its top", 0);
    return position.has_failed ? -1 : 0;
}

int owner_change(int file, uint32_t uid, uint32_t gid)
{
    return fchownat(file, "", uid, gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
}
