#include "agent/api/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shim/capture.h"
#include "agent/shim/owner.h"
#include "common/base/text.h"

/* A task that writes fast rotates its files while they are being looked for. */
enum { MAX_TRIES = 100 };

static const char *const names[OUTPUT_STREAMS] = { "stdout", "stderr" };

/* -1 if there is no such file. */
static int64_t size_of_rotated(int sandbox, const char *name, uint64_t number)
{
    AUTO_FREE char *file = xasprintf("%s.%" PRIu64, name, number);
    struct stat status;
    return fstatat(sandbox, file, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : -1;
}

/* A task may have files of its own called stdout.1, so only the mark is believed. */
static uint64_t count_rotations(int sandbox, const char *name)
{
    AUTO_FREE char *mark_name = xasprintf(ROTATION_MARK, name);
    AUTO_CLOSE int mark = sandbox_open(sandbox, mark_name, O_RDONLY);
    char text[sizeof("18446744073709551615")] = "";
    return mark >= 0 && read(mark, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
}

/* The one that holds the offset, or else the oldest after it. */
static void open_rotated(int sandbox, const char *name, uint64_t rotations, uint64_t file_size,
                         struct output_piece *piece)
{
    uint64_t oldest = rotations - MIN(rotations - 1, (uint64_t)MAX_OUTPUT_FILES);
    for (uint64_t number = MAX(piece->offset / file_size + 1, oldest);
         number && number <= rotations; number++) {
        AUTO_FREE char *file = xasprintf("%s.%" PRIu64, name, number);
        piece->fd = sandbox_open(sandbox, file, O_RDONLY);
        piece->base = (number - 1) * file_size;
        piece->is_rotated = piece->fd >= 0;
        if (piece->is_rotated)
            return;
    }
}

/* Returns false if a rotation came in between. */
static bool open_file(int sandbox, const char *name, struct output_piece *piece)
{
    uint64_t rotations = count_rotations(sandbox, name);
    int64_t file_size = rotations ? size_of_rotated(sandbox, name, rotations) : 0;
    if (file_size > 0 && piece->offset / (uint64_t)file_size < rotations)
        open_rotated(sandbox, name, rotations, (uint64_t)file_size, piece);
    if (piece->fd >= 0)
        return true;
    piece->fd = sandbox_open(sandbox, name, O_RDONLY);
    int problem = errno;
    /* If the task has removed the rotated files, what is left counts from 0. */
    piece->base = rotations * (uint64_t)MAX(file_size, 0);
    bool is_settled = count_rotations(sandbox, name) == rotations;
    errno = problem;
    return is_settled;
}

static int read_piece(int sandbox, const char *name, size_t max_bytes, struct output_piece *piece,
                      struct error *err)
{
    struct stat status;
    piece->is_rotated = false;
    for (int tries = 1; !open_file(sandbox, name, piece) && tries < MAX_TRIES; tries++)
        close_if_open(&piece->fd);
    if (piece->fd < 0 && errno == ENOENT)
        return 0;
    if (piece->fd < 0 && errno != ELOOP)
        return error_sys(err, errno, "open the task's %s", name);
    if (piece->fd < 0 || fstat(piece->fd, &status) < 0)
        return error_set(
            err, "the task's %s has been replaced by something that is not a plain file", name);
    uint64_t end = piece->base + (uint64_t)status.st_size;
    piece->skipped += piece->base - MIN(piece->offset, piece->base);
    if (piece->offset < piece->base || piece->offset > end)
        piece->offset = piece->base;
    size_t wanted = (size_t)MIN(end - piece->offset, (uint64_t)max_bytes);
    ssize_t got = wanted ? pread(piece->fd, buf_extend(&piece->data, wanted), wanted,
                                 (off_t)(piece->offset - piece->base))
                         : 0;
    if (got < 0)
        return error_sys(err, errno, "read the task's %s", name);
    buf_truncate(&piece->data, (size_t)got);
    piece->offset += (uint64_t)got;
    /* A rotated file that the task has cut short must not be read for ever. */
    piece->more = (piece->is_rotated && got) || piece->offset < end;
    return 0;
}

int sandbox_read_output(const char *work_dir, const char *run_id, size_t max_bytes,
                        struct output_piece pieces[OUTPUT_STREAMS], struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", work_dir, SANDBOXES_DIRECTORY, run_id);
    AUTO_LEAVE int sandbox = sandbox_visit(path);
    if (sandbox < 0)
        return error_sys(err, errno, "open the sandbox %s", path);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        if (read_piece(sandbox, names[i], max_bytes, &pieces[i], err) < 0)
            return -1;
    }
    return 0;
}

bool output_piece_is_stale(const struct output_piece *piece)
{
    struct stat status;
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", piece->fd);
    if (piece->fd < 0 || piece->is_rotated || fstat(piece->fd, &status) < 0 ||
        readlink(link, target, sizeof(target) - 1) < 0)
        return false;
    const char *name = text_or(strrchr(target, '/'), "/") + 1;
    return piece->base + (uint64_t)status.st_size != piece->offset ||
           !(text_equal(name, names[0]) || text_equal(name, names[1]));
}
