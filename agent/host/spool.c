#include "agent/host/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/sandbox_tree.h"
#include "agent/runtime/spool_format.h"
#include "common/base/file.h"

static char *path_of(const char *work_dir, const char *run_id)
{
    return xasprintf("%s/" SPOOL_DIRECTORY "/%s", work_dir, run_id);
}

int spool_open(const char *work_dir, const char *run_id)
{
    AUTO_FREE char *path = path_of(work_dir, run_id);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Returns -1 if there is no such segment. */
static off_t segment_size(int spool, const char *name, uint64_t number)
{
    AUTO_FREE char *file = xasprintf(SPOOL_SEGMENT_NAME, name, number);
    struct stat status;
    return fstatat(spool, file, &status, 0) == 0 ? status.st_size : -1;
}

/* The oldest goes first, so that a crash leaves no gap: the shim would wait for a segment before
 * it. */
static void remove_before(int spool, const char *name, uint64_t number)
{
    uint64_t oldest = number;
    while (oldest && segment_size(spool, name, oldest - 1) >= 0)
        oldest--;
    for (; oldest < number; oldest++) {
        AUTO_FREE char *file = xasprintf(SPOOL_SEGMENT_NAME, name, oldest);
        unlinkat(spool, file, 0);
    }
}

static int consume(int spool, const char *name, size_t max_bytes, struct output_piece *piece)
{
    uint64_t number = piece->offset / SPOOL_SEGMENT;
    AUTO_FREE char *file = xasprintf(SPOOL_SEGMENT_NAME, name, number);
    remove_before(spool, name, number);
    piece->base = number * SPOOL_SEGMENT;
    piece->fd = fcntl(spool, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int segment = openat(spool, file, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (segment < 0 && errno == ENOENT && piece->offset == piece->base)
        return 0;
    if (segment < 0 || fstat(segment, &status) < 0 ||
        output_piece_read(piece, segment, status.st_size, max_bytes) < 0)
        return -1;
    piece->more |= status.st_size == SPOOL_SEGMENT;
    return 0;
}

int spool_consume(int spool, size_t max_bytes, struct output_piece pieces[OUTPUT_STREAMS],
                  struct error *err)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        if (consume(spool, output_names[i], max_bytes, &pieces[i]) < 0)
            return error_sys(err, errno, "read the spool of the task's %s", output_names[i]);
    }
    return 0;
}

bool spool_piece_is_stale(const struct output_piece *piece, const char *name)
{
    return segment_size(piece->fd, name, piece->base / SPOOL_SEGMENT) >
           (off_t)(piece->offset - piece->base);
}

void spool_remove(const char *work_dir, const char *run_id)
{
    static const atomic_bool never = false;
    AUTO_FREE char *path = path_of(work_dir, run_id);
    /* While the directory is open, its block is freed at the close and not within rmdir, which
     * locks spool/. Freeing can wait for the disk, and every starting shim needs that lock. */
    AUTO_CLOSE int spool = spool_open(work_dir, run_id);
    if (rmdir(path) == 0 || errno == ENOENT)
        return;
    sandbox_tree_empty_directory(spool, NULL, &never);
    rmdir(path);
}

int spool_prepare_all(const char *work_dir, bool (*is_wanted)(void *context, const char *run_id),
                      void *context, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" SPOOL_DIRECTORY, work_dir);
    /* On a full disk the agent must still start, and a shim makes the directory later. */
    if (make_directories(path, 0700, err) < 0)
        return err->sys == ENOSPC ? 0 : -1;
    DIR *spools = opendir(path);
    if (!spools)
        return error_sys(err, errno, "list %s", path);
    for (const struct dirent *entry; (entry = readdir(spools)) != NULL;) {
        if (*entry->d_name != '.' && !is_wanted(context, entry->d_name))
            spool_remove(work_dir, entry->d_name);
    }
    closedir(spools);
    return 0;
}
