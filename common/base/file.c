#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

enum { MAX_TEXT_FILE = 16 << 20 };

int write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)data + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int read_whole(const char *path, struct buf *out, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_sys(err, errno, "open %s", path);
    while (out->length <= MAX_TEXT_FILE) {
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got == 0)
            return 0;
        if (got > 0)
            buf_add(out, chunk, (size_t)got);
        else if (errno != EINTR)
            return error_sys(err, errno, "read %s", path);
    }
    return error_set(err, "%s is larger than %d MiB", path, MAX_TEXT_FILE >> 20);
}

static bool convert_from_utf16(struct buf *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    struct buf converted = { 0 };
    size_t in_left = text->length;
    size_t out_left = 2 * text->length;
    char *in = text->data;
    char *out = buf_extend(&converted, out_left);
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    buf_truncate(&converted, converted.length - out_left);
    buf_free(text);
    *text = converted;
    return in_left == 0;
}

static void unify_line_ends(struct buf *text)
{
    size_t kept = 0;
    for (size_t at = 0; at < text->length; at++) {
        if (text->data[at] != '\r')
            text->data[kept++] = text->data[at];
        else if (text->data[at + 1] != '\n')
            text->data[kept++] = '\n';
    }
    buf_truncate(text, kept);
}

char *file_read_text(const char *path, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (read_whole(path, &text, err) < 0)
        return NULL;
    bool utf16 = text_starts_with(buf_text(&text), "\xff\xfe") ||
                 text_starts_with(buf_text(&text), "\xfe\xff");
    if ((utf16 && !convert_from_utf16(&text)) || strlen(buf_text(&text)) != text.length) {
        error_set(err, "%s is not a text file; save it as UTF-8", path);
        return NULL;
    }
    if (text_starts_with(buf_text(&text), "\xef\xbb\xbf"))
        buf_drop_front(&text, 3);
    unify_line_ends(&text);
    return buf_take(&text);
}

static void sync_parent(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

int file_draft_begin(struct file_draft *draft, const char *path, struct error *err)
{
    draft->path = xasprintf("%s.XXXXXX", path);
    draft->fd = mkostemp(draft->path, O_CLOEXEC);
    return draft->fd < 0 ? error_sys(err, errno, "create %s", path) : 0;
}

int file_draft_finish(struct file_draft *draft, const char *path, struct error *err)
{
    if (fsync(draft->fd) < 0 || rename(draft->path, path) < 0)
        return error_sys(err, errno, "write %s", path);
    close_if_open(&draft->fd);
    sync_parent(path);
    return 0;
}

void file_draft_discard(struct file_draft *draft)
{
    if (draft->fd >= 0)
        unlink(draft->path);
    close_if_open(&draft->fd);
    free(draft->path);
}

int file_replace(const char *path, const char *text, mode_t mode, struct error *err)
{
    AUTO_DRAFT struct file_draft draft = { .fd = -1 };
    if (file_draft_begin(&draft, path, err) < 0)
        return -1;
    if (fchmod(draft.fd, mode) < 0 || write_all(draft.fd, text, strlen(text)) < 0)
        return error_sys(err, errno, "write %s", path);
    return file_draft_finish(&draft, path, err);
}

int make_directories(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    int made = mkdir(path, mode);
    if (made < 0 && errno == ENOENT && *path) {
        if (make_directories(dirname(copy), 0755, err) < 0)
            return -1;
        made = mkdir(path, mode);
    }
    if (made == 0)
        made = chmod(path, mode);
    if (made < 0 && errno != EEXIST)
        return error_sys(err, errno, "create the directory %s", path);
    struct stat status;
    if (stat(path, &status) < 0)
        return error_sys(err, errno, "use the directory %s", path);
    if (!S_ISDIR(status.st_mode))
        return error_sys(err, ENOTDIR, "use the directory %s", path);
    return 0;
}

int check_directory_usable(const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno == ENOENT && !text_equal(path, "."))
            return check_directory_usable(dirname(copy), err);
        return error_sys(err, errno, "use the directory %s", path);
    }
    if (!S_ISDIR(status.st_mode))
        return error_sys(err, ENOTDIR, "use the directory %s", path);
    return access(path, W_OK | X_OK) < 0 ? error_sys(err, errno, "write to %s", path) : 0;
}

int lock_directory(const char *directory, struct error *err)
{
    /* The lock is on a file that only we can open, since anyone may lock a directory that they can
     * read. */
    AUTO_FREE char *path = xasprintf("%s/lock", directory);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_sys(err, errno, "open %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    if (errno == EWOULDBLOCK)
        error_set(err,
                  "%s is in use by another Mezzo daemon; stop it, or choose another --work_dir",
                  directory);
    else
        error_sys(err, errno, "lock %s", path);
    close(fd);
    return -1;
}

char *path_beside_program(const char *relative)
{
    char self[4096] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return xstrdup(relative);
    return xasprintf("%s/%s", dirname(self), relative);
}
