#include "agent/shim/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shim/owner.h"
#include "common/base/file.h"

enum { PIECE = 64 << 10 };

int capture_open(struct capture *capture, const char *name, const struct packet *start)
{
    *capture = (struct capture){ name,
                                 start->run_id,
                                 (uint64_t)packet_number(start, "output_size"),
                                 (uint64_t)packet_number(start, "output_files"),
                                 { -1, -1 },
                                 .file = -1,
                                 .ends_line = true };
    return pipe2(capture->pipe, O_CLOEXEC) < 0 ? -1 : fcntl(capture->pipe[0], F_SETFL, O_NONBLOCK);
}

static int rotate(struct capture *capture, int sandbox)
{
    uint64_t number = capture->rotations + 1;
    AUTO_FREE char *newest = xasprintf("%s.%" PRIu64, capture->name, number);
    AUTO_FREE char *oldest = xasprintf("%s.%" PRIu64, capture->name, number - capture->kept_files);
    AUTO_FREE char *mark_name = xasprintf(ROTATION_MARK, capture->name);
    if (renameat(sandbox, capture->name, sandbox, newest) < 0 && errno != ENOENT)
        return -1;
    capture->rotations = number;
    AUTO_CLOSE int mark = sandbox_open(sandbox, mark_name, O_WRONLY | O_CREAT);
    if (mark >= 0)
        dprintf(mark, "%" PRIu64 "\n", number);
    if (number > capture->kept_files)
        unlinkat(sandbox, oldest, 0);
    return 0;
}

static uint64_t room(const struct capture *capture)
{
    return (capture->rotations + 1) * capture->file_size - capture->written;
}

static int visit(const struct capture *capture)
{
    AUTO_FREE char *path = xasprintf("%s/%s", SANDBOXES_DIRECTORY, capture->run_id);
    return sandbox_visit(path);
}

static int open_next(struct capture *capture)
{
    AUTO_LEAVE int sandbox = visit(capture);
    close_if_open(&capture->file);
    if (sandbox >= 0 && (room(capture) || rotate(capture, sandbox) == 0))
        capture->file = sandbox_open(sandbox, capture->name, O_RDWR | O_CREAT | O_APPEND);
    return capture->file;
}

/* Under another name first, so that no reader sees it half made. A file that the task has put in
 * its place stays. */
static int put_back(const struct capture *capture)
{
    AUTO_LEAVE int sandbox = visit(capture);
    AUTO_FREE char *draft = xasprintf(".%s.restored", capture->name);
    if (sandbox < 0 || faccessat(sandbox, capture->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = sandbox < 0 ? errno : EEXIST;
        return -1;
    }
    AUTO_CLOSE int copy = sandbox_open(sandbox, draft, O_WRONLY | O_CREAT | O_TRUNC);
    ssize_t sent = copy;
    for (off_t at = 0; sent >= 0 && (sent = sendfile(copy, capture->file, &at, INT32_MAX)) > 0;)
        continue;
    return sent < 0 ? -1 : renameat(sandbox, draft, sandbox, capture->name);
}

int capture_keep(struct capture *capture)
{
    struct stat status;
    if (capture->file < 0 || fstat(capture->file, &status) < 0 || status.st_nlink)
        return 0;
    if (put_back(capture) < 0)
        return -1;
    close_if_open(&capture->file);
    return 0;
}

/* What cannot be written is dropped, so that a full disk does not stop the task. */
static void store(struct capture *capture, const char *data, size_t length)
{
    while (length) {
        bool is_ready = capture_keep(capture) == 0 &&
                        ((capture->file >= 0 && room(capture)) || open_next(capture) >= 0);
        ssize_t put = is_ready ? write(capture->file, data, MIN(length, room(capture))) : -1;
        if (put <= 0) {
            capture->lost += length;
            capture->problem = errno;
            return;
        }
        capture->ends_line = data[put - 1] == '\n';
        capture->written += (uint64_t)put;
        data += put;
        length -= (size_t)put;
    }
}

bool capture_pump(struct capture *capture)
{
    /* Static, so that only the pages that output has reached cost memory. */
    static char piece[PIECE];
    ssize_t got = capture->pipe[0] < 0 ? -1 : read(capture->pipe[0], piece, sizeof(piece));
    if (got == 0)
        close_if_open(&capture->pipe[0]);
    if (got > 0)
        store(capture, piece, (size_t)got);
    return got > 0;
}

void capture_remark(struct capture *capture, const char *lines)
{
    AUTO_FREE char *text = xasprintf("%s%s\n", capture->ends_line ? "" : "\n", lines);
    store(capture, text, strlen(text));
}
