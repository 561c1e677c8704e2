#include "agent/helpers/shim/log_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "agent/runtime/fs_user.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/units.h"

/* Only a rotated file can be removed to make room, so a small disk needs small files. */
enum { FILES_PER_DISK = 16 };

static int enter_sandbox(const struct log_writer *log)
{
    AUTO_FREE char *path = xasprintf(SANDBOXES_DIRECTORY "/%s", log->run_id);
    return fs_user_enter_sandbox(path);
}

static int stat_in_sandbox(const struct log_writer *log, const char *name, struct stat *status)
{
    AUTO_FREE char *path = xasprintf(SANDBOXES_DIRECTORY "/%s/%s", log->run_id, name);
    return lstat(path, status);
}

/* ---- Repairs */

static int keep_rotation_mark(struct log_writer *log)
{
    if (!log->rotations)
        return 0;
    AUTO_FREE char *name = xasprintf(ROTATION_MARK, log->name);
    struct stat status;
    if (!log->mark_is_due && stat_in_sandbox(log, name, &status) == 0)
        return 0;
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    AUTO_CLOSE int mark = sandbox < 0 ? -1 : fs_user_open_file(sandbox, name, O_WRONLY | O_CREAT);
    log->mark_is_due =
        mark < 0 || dprintf(mark, "%" PRIu64 " %" PRId64 "\n", log->rotations, log->file_size) < 0;
    return log->mark_is_due ? -1 : 0;
}

void log_writer_mark_incomplete(struct log_writer *log)
{
    log->is_incomplete = true;
    AUTO_FREE char *name = xasprintf(INCOMPLETE_MARK, log->name);
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    int mark = sandbox < 0 ? -1 : fs_user_open_file(sandbox, name, O_WRONLY | O_CREAT);
    close_if_open(&mark);
}

/* The copy is made under another name first, so that no reader sees it half made. */
static int copy_back(struct log_writer *log, int sandbox)
{
    AUTO_FREE char *draft = xasprintf(".%s.restored", log->name);
    AUTO_CLOSE int copy = fs_user_open_file(sandbox, draft, O_WRONLY | O_CREAT | O_TRUNC);
    ssize_t sent = -1;
    off_t at = 0;
    if (copy >= 0) {
        do {
            sent = sendfile(copy, log->file, &at, INT32_MAX);
        } while (sent > 0);
    }
    if (sent == 0 && renameat(sandbox, draft, sandbox, log->name) == 0) {
        close_if_open(&log->file);
        return 0;
    }
    int problem = errno;
    unlinkat(sandbox, draft, 0);
    errno = problem;
    return -1;
}

/* A file that was moved keeps its new name too, and goes on growing there. */
static int put_back(struct log_writer *log, bool was_moved)
{
    AUTO_FREE char *self = descriptor_path(log->file);
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    if (sandbox < 0)
        return -1;
    if (was_moved && linkat(AT_FDCWD, self, sandbox, log->name, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    return copy_back(log, sandbox);
}

/* A file that the task has put in its place stays. */
static int keep_file(struct log_writer *log)
{
    struct stat own;
    struct stat named;
    if (log->file < 0 || fstat(log->file, &own) < 0)
        return 0;
    bool has_name = stat_in_sandbox(log, log->name, &named) == 0;
    bool was_removed = !has_name && errno == ENOENT;
    bool was_replaced = has_name && named.st_ino != own.st_ino;
    if ((own.st_size < log->length || was_replaced) && !log->is_incomplete)
        log_writer_mark_incomplete(log);
    log->length = own.st_size;
    if (was_replaced && !own.st_nlink) {
        errno = EEXIST;
        return -1;
    }
    return was_removed ? put_back(log, own.st_nlink > 0) : 0;
}

/* ---- Writing */

bool log_writer_remove_oldest(struct log_writer *log)
{
    if (log->removed == log->rotations)
        return false;
    log->removed++;
    AUTO_FREE char *oldest = xasprintf(ROTATED_LOG, log->name, log->removed);
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    unlinkat(sandbox, oldest, 0);
    return true;
}

bool log_writer_empty_if_over(struct log_writer *log, int64_t size)
{
    if (log->length <= size || ftruncate(log->file, 0) < 0)
        return false;
    log->length = 0;
    if (!log->is_incomplete)
        log_writer_mark_incomplete(log);
    return true;
}

static int rename_full_file(const struct log_writer *log)
{
    AUTO_FREE char *newest = xasprintf(ROTATED_LOG, log->name, log->rotations + 1);
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    return sandbox < 0 ? -1 : renameat(sandbox, log->name, sandbox, newest);
}

static int rotate(struct log_writer *log)
{
    if (rename_full_file(log) < 0)
        return -1;
    close_if_open(&log->file);
    log->length = 0;
    log->rotations++;
    log->mark_is_due = true;
    if (log->kept_files && log->rotations - log->removed > log->kept_files)
        log_writer_remove_oldest(log);
    return 0;
}

static int open_file(struct log_writer *log)
{
    int64_t part_of_disk = log->rotations ? 0 : disk_space_of(".").size / FILES_PER_DISK;
    if (part_of_disk >= KIB)
        log->file_size = MIN(log->file_size, part_of_disk);
    AUTO_LEAVE_SANDBOX int sandbox = enter_sandbox(log);
    struct stat status;
    log->file =
        sandbox < 0 ? -1 : fs_user_open_file(sandbox, log->name, O_RDWR | O_CREAT | O_APPEND);
    if (log->file < 0 || fstat(log->file, &status) < 0)
        return -1;
    log->length = status.st_size;
    return 0;
}

static int prepare(struct log_writer *log)
{
    if (keep_file(log) < 0 || (log->length == log->file_size && rotate(log) < 0) ||
        keep_rotation_mark(log) < 0)
        return -1;
    return log->file < 0 ? open_file(log) : 0;
}

ssize_t log_writer_add(struct log_writer *log, const char *data, size_t length)
{
    if (prepare(log) < 0)
        return -1;
    /* A file that the task itself has made too long is never rotated, or offsets would be off. */
    if (log->length < log->file_size)
        length = MIN(length, (size_t)(log->file_size - log->length));
    ssize_t put = write(log->file, data, length);
    log->length += MAX(put, 0);
    return put;
}

int log_writer_repair(struct log_writer *log)
{
    struct stat status;
    if (keep_file(log) < 0 || keep_rotation_mark(log) < 0)
        return -1;
    /* An empty log is put back too, so that readers can take a missing one for a loss. */
    return log->file < 0 && stat_in_sandbox(log, log->name, &status) < 0 ? open_file(log) : 0;
}
