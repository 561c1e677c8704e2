#include "agent/host/task_logs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "agent/runtime/fs_user.h"
#include "agent/runtime/log_format.h"
#include "common/base/text.h"

/* A task that writes fast rotates its files while they are being looked for. */
enum { MAX_TRIES = 100 };

struct log {
    int sandbox;
    const char *name;
    uint64_t rotations;
    uint64_t file_size; /* 0 if it is not known */
};

/* Returns -1 if there is no such file. */
static int64_t size_of_rotated(const struct log *log, uint64_t number)
{
    AUTO_FREE char *file = xasprintf(ROTATED_LOG, log->name, number);
    struct stat status;
    return fstatat(log->sandbox, file, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : -1;
}

/* A task may have files of its own called stdout.1, so only the mark is believed. */
static struct log read_mark(int sandbox, const char *name)
{
    AUTO_FREE char *mark_name = xasprintf(ROTATION_MARK, name);
    AUTO_CLOSE int mark = fs_user_open_file(sandbox, mark_name, O_RDONLY);
    struct log log = { .sandbox = sandbox, .name = name };
    char text[2 * sizeof("18446744073709551615")] = "";
    char *rest = text;
    if (mark < 0 || read(mark, text, sizeof(text) - 1) <= 0)
        return log;
    uint64_t rotations = strtoull(rest, &rest, 10);
    log.rotations = MIN(rotations, (uint64_t)INT64_MAX);
    log.file_size = strtoull(rest, NULL, 10);
    int64_t size = log.file_size ? 0 : size_of_rotated(&log, log.rotations);
    if (size > 0)
        log.file_size = (uint64_t)size;
    return log;
}

/* Returns the number of the oldest rotated file from `first` on, or one more than the last. It
 * bisects, because the task can put any number in the mark. */
static uint64_t oldest_rotated(const struct log *log, uint64_t first)
{
    uint64_t last = size_of_rotated(log, first) >= 0 ? first : log->rotations + 1;
    while (first < last) {
        uint64_t middle = first + (last - first) / 2;
        if (size_of_rotated(log, middle) >= 0)
            last = middle;
        else
            first = middle + 1;
    }
    return last;
}

/* Opens the file that holds the offset, or else the oldest after it. Returns whether that is a
 * rotated one. */
static bool open_file(const struct log *log, struct output_piece *piece)
{
    uint64_t number = log->rotations + 1;
    if (log->file_size && piece->offset / log->file_size < log->rotations)
        number = oldest_rotated(log, piece->offset / log->file_size + 1);
    bool is_rotated = number <= log->rotations;
    AUTO_FREE char *rotated = xasprintf(ROTATED_LOG, log->name, number);
    piece->base = (number - 1) * log->file_size;
    piece->fd = fs_user_open_file(log->sandbox, is_rotated ? rotated : log->name, O_RDONLY);
    return is_rotated;
}

static bool is_marked_incomplete(const struct log *log)
{
    AUTO_FREE char *mark = xasprintf(INCOMPLETE_MARK, log->name);
    struct stat status;
    return (log->rotations && !log->file_size) ||
           fstatat(log->sandbox, mark, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void skip_to(struct output_piece *piece, uint64_t offset)
{
    piece->skipped += offset - MIN(piece->offset, offset);
    piece->offset = MAX(piece->offset, offset);
}

static int read_file(const struct log *log, bool is_rotated, size_t max_bytes,
                     struct output_piece *piece)
{
    struct stat status;
    if (fstat(piece->fd, &status) < 0)
        return -1;
    skip_to(piece, piece->base);
    if (!is_rotated && piece->offset - piece->base > (uint64_t)status.st_size) {
        piece->offset = piece->base;
        piece->is_incomplete = true;
    }
    off_t size = is_rotated ? (off_t)MIN((uint64_t)status.st_size, log->file_size) : status.st_size;
    if (output_piece_read(piece, piece->fd, size, max_bytes) < 0)
        return -1;
    /* The task may have cut a rotated file short. */
    if (is_rotated && !piece->data.length)
        skip_to(piece, piece->base + log->file_size);
    piece->more |= is_rotated;
    return 0;
}

static int read_piece(int sandbox, const char *name, size_t max_bytes, struct output_piece *piece,
                      struct error *err)
{
    struct log log = read_mark(sandbox, name);
    bool is_rotated = false;
    int problem = 0;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        uint64_t rotations = log.rotations;
        close_if_open(&piece->fd);
        is_rotated = open_file(&log, piece);
        problem = piece->fd < 0 ? errno : 0;
        log = read_mark(sandbox, name);
        if (problem != ENOENT && (is_rotated || log.rotations == rotations))
            break;
        /* The shim may be between renaming the file and making the next. */
        if (problem == ENOENT && !is_rotated && size_of_rotated(&log, log.rotations + 1) < 0 &&
            size_of_rotated(&log, log.rotations) < 0)
            break;
        sched_yield();
    }
    piece->is_incomplete = is_marked_incomplete(&log);
    piece->is_absent = problem == ENOENT;
    if (piece->is_absent)
        return 0;
    if (problem == ELOOP)
        return error_set(
            err, "the task's %s has been replaced by something that is not a plain file", name);
    if (problem)
        return error_sys(err, problem, "open the task's %s", name);
    return read_file(&log, is_rotated, max_bytes, piece) < 0
               ? error_sys(err, errno, "read the task's %s", name)
               : 0;
}

int task_logs_read(const char *sandbox_path, size_t max_bytes,
                   struct output_piece pieces[OUTPUT_STREAMS], struct error *err)
{
    AUTO_LEAVE_SANDBOX int sandbox = fs_user_enter_sandbox(sandbox_path);
    if (sandbox < 0)
        return error_sys(err, errno, "open the sandbox %s", sandbox_path);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        if (read_piece(sandbox, output_names[i], max_bytes, &pieces[i], err) < 0)
            return -1;
    }
    return 0;
}

bool task_logs_piece_is_stale(const struct output_piece *piece)
{
    struct stat status;
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = descriptor_path(piece->fd);
    if (piece->fd < 0 || fstat(piece->fd, &status) < 0 ||
        readlink(link, target, sizeof(target) - 1) < 0)
        return false;
    const char *name = text_or(strrchr(target, '/'), "/") + 1;
    return piece->base + (uint64_t)status.st_size != piece->offset ||
           !(text_equal(name, output_names[0]) || text_equal(name, output_names[1]));
}

bool task_logs_remove_oldest(const char *sandbox_path)
{
    AUTO_LEAVE_SANDBOX int sandbox = fs_user_enter_sandbox(sandbox_path);
    AUTO_FREE char *chosen = NULL;
    uint64_t most = 0;
    for (size_t i = 0; sandbox >= 0 && i < OUTPUT_STREAMS; i++) {
        struct log log = read_mark(sandbox, output_names[i]);
        uint64_t oldest = oldest_rotated(&log, 1);
        if (log.rotations + 1 - oldest <= most)
            continue;
        most = log.rotations + 1 - oldest;
        free(chosen);
        chosen = xasprintf(ROTATED_LOG, log.name, oldest);
    }
    return chosen && unlinkat(sandbox, chosen, 0) == 0;
}
